/*
 * Cores that disagree about the time. Whoever knows that some time has passed already, and finds
 * its core's clock short of it, sets that clock forward, for its own process. A clock is only ever
 * set to a time that another has shown, so all close in on the foremost and none overtakes it.
 */
#include "shm-layout/clock.h"

#include <sched.h>
#include <sys/param.h>

/* Less comes from the ticks that are added to break ties, and more from damage. */
#define MIN_SKEW_NS 1000
#define MAX_SKEW_TICKS (1ull << 50)

enum { MAX_READINGS = 16 }; /* A debugger's single steps may move the thread at each. */

_Atomic bool shm_clocks_are_adjusted;
static _Atomic uint64_t leads[SHM_MAX_CORES];

/* Returns the lead of the core whose clock it has read. */
static _Atomic uint64_t *read_on_one_core(const struct shm_segment *segment, uint64_t *ticks)
{
    int cpu = sched_getcpu(), cpu_before, readings = 0;

    do {
        cpu_before = cpu;
        shm_order_clock();
        *ticks = shm_unadjusted_ticks(segment);
        cpu = sched_getcpu();
    } while (cpu != cpu_before && ++readings < MAX_READINGS);
    return &leads[(unsigned)cpu % SHM_MAX_CORES];
}

uint64_t shm_adjusted_ticks(const struct shm_segment *segment, uint64_t passed)
{
    uint64_t unadjusted;
    _Atomic uint64_t *lead = read_on_one_core(segment, &unadjusted);
    uint64_t ticks = unadjusted + atomic_load(lead);

    if (ticks >= passed || passed - unadjusted > MAX_SKEW_TICKS)
        return ticks;
    if (shm_ticks_to_ns(segment, passed - ticks) >= MIN_SKEW_NS) {
        atomic_store(lead, passed - unadjusted);
        atomic_store(&shm_clocks_are_adjusted, true);
        shm_distrust_clock(segment, passed - unadjusted);
    }
    return passed;
}

void shm_distrust_clock(const struct shm_segment *segment, uint64_t skew_ticks)
{
    if (skew_ticks > atomic_load(&segment->header->skew_ticks))
        atomic_store(&segment->header->skew_ticks, skew_ticks);
}

uint64_t shm_session_ticks(const struct shm_segment *segment)
{
    uint64_t passed = atomic_load(&segment->header->looked_ticks);

    if (shm_clock_is_checked(segment))
        for (uint32_t i = 0; i < segment->ring_count; i++) {
            uint64_t last = atomic_load(&segment->rings[i].ring->last_ticks);

            passed = MAX(passed, last);
        }
    return shm_ticks_since(segment, passed);
}
