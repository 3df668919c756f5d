/*
 * Times a wait without the time that the waiter was suspended. No clock leaves that out, so a gap
 * between two readings counts only up to the longest that the waiter sleeps.
 */
#ifndef SHM_LAYOUT_STOPWATCH_H
#define SHM_LAYOUT_STOPWATCH_H

#include <sys/param.h>

#include "shm-layout/clock.h"

#define SHM_STOPWATCH_STEP_NS 250000000ull

/* Returns the time since the first reading. Any number of threads may share the stopwatch. */
static inline uint64_t shm_stopwatch_advance(struct shm_stopwatch *watch, uint64_t now_ns,
                                             uint64_t longest_step_ns)
{
    uint64_t before = atomic_load(&watch->read_at_ns);

    if (now_ns > before && atomic_compare_exchange_strong(&watch->read_at_ns, &before, now_ns) &&
        before)
        atomic_fetch_add(&watch->elapsed_ns, MIN(now_ns - before, longest_step_ns));
    return atomic_load(&watch->elapsed_ns);
}

/* For a waiter that asks at least every SHM_STOPWATCH_STEP_NS. */
static inline bool shm_stopwatch_has_passed(struct shm_stopwatch *watch, unsigned seconds)
{
    return shm_stopwatch_advance(watch, shm_read_ns(CLOCK_MONOTONIC), SHM_STOPWATCH_STEP_NS) >
           seconds * 1000000000ull;
}

static inline void shm_stopwatch_reset(struct shm_stopwatch *watch)
{
    atomic_store(&watch->read_at_ns, 0);
    atomic_store(&watch->elapsed_ns, 0);
}

#endif
