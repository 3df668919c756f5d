#include "libproducer/patience.h"

#include <sys/param.h>

#include "libproducer/thread.h"
#include "shm-layout/stopwatch.h"

#define MAX_TIMEOUT_NS 3600000000000ull
/* Beyond wait_timeout, for a thread that a moving collector never gets round to. */
#define MAX_STARVATION_NS 60000000000ull
#define SLOT_NAP_NS 1000000ull

/* A suspension counts as one sleep, so that must be a small part of the time-out. */
enum { SLEEPS_PER_TIMEOUT = 16 };

static uint64_t timeout_ns(void)
{
    uint64_t configured = SHM_ONCE(session()->header->settings.wait_timeout_ns);

    return MIN(configured, MAX_TIMEOUT_NS);
}

static bool is_pointless(uint64_t released)
{
    const struct shm_header *header = session()->header;

    return header->settings.drop_when_full || atomic_load(&header->stalled_at) == released + 1 ||
           atomic_load(&header->retired) || self.attachment->is_left;
}

static uint64_t longest_sleep_ns(uint64_t timeout)
{
    return MIN(timeout / SLEEPS_PER_TIMEOUT + 1, SHM_STOPWATCH_STEP_NS);
}

uint64_t patience_left(struct patience *patience)
{
    attachment_look();

    struct shm_header *header = session()->header;
    uint64_t released = atomic_load(&header->released), timeout = timeout_ns();

    if (is_pointless(released))
        return 0;
    /* One timer for the session, or a thread that moves to another core's ring would wait anew. */
    if (atomic_load(&header->awaited) != released + 1) {
        shm_stopwatch_reset(&header->awaited_for);
        atomic_store(&header->awaited, released + 1);
    }
    uint64_t now = shm_now_ns(session()), sleep = longest_sleep_ns(timeout);
    uint64_t waited = shm_stopwatch_advance(&header->awaited_for, now, sleep);
    if (waited >= timeout) {
        atomic_store(&header->stalled_at, released + 1);
        return 0;
    }
    if (shm_stopwatch_advance(&patience->waited, now, SHM_STOPWATCH_STEP_NS) >
        timeout + MAX_STARVATION_NS)
        return 0;
    return MIN(MIN(timeout - waited, sleep), ATTACHMENT_LOOK_EVERY_NS);
}

bool patience_wait_for_slot(struct patience *patience)
{
    /* When every slot is alive the collector moves on and frees none. One wait shows that. */
    static _Atomic uint64_t gave_up_ns;
    uint64_t now = shm_now_ns(session()), gave_up = atomic_load(&gave_up_ns),
             timeout = timeout_ns();
    uint64_t released = atomic_load(&session()->header->released);

    if (gave_up && now - gave_up < MAX_STARVATION_NS)
        return false;
    shm_ring_doorbell(session()->header, SHM_CHIME_FLUSH);
    if (is_pointless(released))
        return false;
    if (!atomic_load(&patience->waited.read_at_ns))
        patience->released = released;
    /* Slots can come free with no chunk written, so this wait keeps its own time. */
    if (shm_stopwatch_advance(&patience->waited, now, SLOT_NAP_NS + longest_sleep_ns(timeout)) >
        timeout) {
        atomic_store(&gave_up_ns, now);
        /* Or each new process would wait as long for a collector that is gone. */
        if (patience->released == released)
            atomic_store(&session()->header->stalled_at, released + 1);
        return false;
    }
    shm_sleep(SLOT_NAP_NS);
    return true;
}
