#include "libproducer/patience.h"

#include "libproducer/process.h"
#include "shm-layout/clock.h"

#define MAX_SLEEP_NS 500000000ull
#define MAX_TIMEOUT_NS 3600000000000ull
/* Beyond wait_timeout, for a thread that a moving collector never gets round to. */
#define MAX_STARVATION_NS 60000000000ull
#define SLOT_NAP_NS 1000000ull

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t timeout_ns(void)
{
    return least(SHM_ONCE(session.header->settings.wait_timeout_ns), MAX_TIMEOUT_NS);
}

uint64_t patience_left(struct patience *patience)
{
    struct shm_header *header = session.header;
    uint64_t released = atomic_load(&header->released), timeout = timeout_ns();

    if (header->settings.drop_when_full || atomic_load(&header->stalled_at) == released + 1 ||
        atomic_load(&header->retired))
        return 0;
    uint64_t now = shm_read_ns(CLOCK_MONOTONIC);
    if (!patience->began_ns)
        *patience = (struct patience){now, now, released, now};
    /* We were suspended, and most likely so was the collector: that time does not count. */
    if (now - patience->asked_ns > 2 * MAX_SLEEP_NS) {
        patience->began_ns += now - patience->asked_ns - MAX_SLEEP_NS;
        patience->progress_ns = now;
    }
    patience->asked_ns = now;
    if (released != patience->released)
        *patience = (struct patience){patience->began_ns, now, released, now};
    if (now - patience->progress_ns >= timeout) {
        atomic_store(&header->stalled_at, released + 1);
        return 0;
    }
    if (now - patience->began_ns > timeout + MAX_STARVATION_NS)
        return 0;
    return least(patience->progress_ns + timeout - now, MAX_SLEEP_NS);
}

bool patience_wait_for_slot(struct patience *patience)
{
    /* When every slot is alive the collector moves on and frees none. One wait shows that. */
    static _Atomic uint64_t gave_up_ns;
    uint64_t now = shm_read_ns(CLOCK_MONOTONIC), gave_up = atomic_load(&gave_up_ns);

    if (gave_up && now - gave_up < MAX_STARVATION_NS)
        return false;
    shm_ring_doorbell(session.header, SHM_CHIME_FLUSH);
    if (!patience_left(patience))
        return false;
    if (now > patience->began_ns + timeout_ns()) {
        atomic_store(&gave_up_ns, now);
        return false;
    }
    shm_sleep(SLOT_NAP_NS);
    return true;
}
