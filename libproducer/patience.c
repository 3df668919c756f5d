#include "libproducer/patience.h"

#include <sys/param.h>

#include "libproducer/process.h"
#include "shm-layout/clock.h"

#define MAX_SLEEP_NS 500000000ull
#define MAX_TIMEOUT_NS 3600000000000ull
/* Beyond wait_timeout, for a thread that a moving collector never gets round to. */
#define MAX_STARVATION_NS 60000000000ull
#define SLOT_NAP_NS 1000000ull

static uint64_t timeout_ns(void)
{
    uint64_t configured = SHM_ONCE(session.header->settings.wait_timeout_ns);

    return MIN(configured, MAX_TIMEOUT_NS);
}

static bool is_pointless(uint64_t released)
{
    const struct shm_header *header = session.header;

    return header->settings.drop_when_full || atomic_load(&header->stalled_at) == released + 1 ||
           atomic_load(&header->retired);
}

uint64_t patience_left(struct patience *patience)
{
    struct shm_header *header = session.header;
    uint64_t released = atomic_load(&header->released), timeout = timeout_ns();

    if (is_pointless(released))
        return 0;
    uint64_t now = shm_read_ns(CLOCK_MONOTONIC);
    if (!patience->began_ns)
        *patience = (struct patience){now, now, released};
    /* We were suspended, and most likely so was the collector: that time does not count. */
    bool was_suspended = now - patience->asked_ns > 2 * MAX_SLEEP_NS;
    if (was_suspended)
        patience->began_ns += now - patience->asked_ns - MAX_SLEEP_NS;
    patience->asked_ns = now;
    /* One timer for the session, or a thread that moves to another core's ring would wait anew. */
    if (was_suspended || atomic_load(&header->awaited) != released + 1) {
        atomic_store(&header->awaited_since_ns, now);
        atomic_store(&header->awaited, released + 1);
    }
    uint64_t since = atomic_load(&header->awaited_since_ns), waited = now - MIN(since, now);
    if (waited >= timeout) {
        atomic_store(&header->stalled_at, released + 1);
        return 0;
    }
    if (now - patience->began_ns > timeout + MAX_STARVATION_NS)
        return 0;
    return MIN(timeout - waited, MAX_SLEEP_NS);
}

bool patience_wait_for_slot(struct patience *patience)
{
    /* When every slot is alive the collector moves on and frees none. One wait shows that. */
    static _Atomic uint64_t gave_up_ns;
    uint64_t now = shm_read_ns(CLOCK_MONOTONIC), gave_up = atomic_load(&gave_up_ns);

    if (gave_up && now - gave_up < MAX_STARVATION_NS)
        return false;
    shm_ring_doorbell(session.header, SHM_CHIME_FLUSH);
    /* Slots can come free with no chunk written, so this wait keeps its own time. */
    if (!patience->began_ns)
        *patience = (struct patience){now, now, atomic_load(&session.header->released)};
    if (is_pointless(atomic_load(&session.header->released)))
        return false;
    if (now > patience->began_ns + timeout_ns()) {
        atomic_store(&gave_up_ns, now);
        /* Or each new process would wait as long for a collector that is gone. */
        if (patience->released == atomic_load(&session.header->released))
            atomic_store(&session.header->stalled_at, patience->released + 1);
        return false;
    }
    shm_sleep(SLOT_NAP_NS);
    return true;
}
