/* Steers the mapping from ticks to a stream's nanoseconds, so that it follows CLOCK_MONOTONIC. */
#ifndef LIBTRACE_WRITE_TIMEBASE_H
#define LIBTRACE_WRITE_TIMEBASE_H

#include <time.h>

#include "libtrace/format/meta.h"

struct timebase {
    uint64_t nominal_rate; /* Nanoseconds a tick, in 32.32 fixed point. */
    bool drifts;           /* Otherwise the nominal rate is exact. */
    struct clock_sample first, latest;
    int64_t offset_ns; /* The stream's time less CLOCK_MONOTONIC. */
    double ns_per_tick;
};

uint64_t timebase_now_ns(clockid_t clock);

void timebase_init(struct timebase *timebase, struct clock_sample now, uint64_t nominal_rate,
                   bool drifts);
void timebase_update(struct timebase *timebase, struct clock_sample now);
uint64_t timebase_ticks_in(const struct timebase *timebase, uint64_t ns);

/* CLOCK_MONOTONIC at some time past. */
int64_t timebase_monotonic_at(const struct timebase *timebase, uint64_t ticks);

/* The rate, in 32.32 fixed point, for a chunk that starts at this point. */
uint64_t timebase_rate_from(const struct timebase *timebase, uint64_t ticks, int64_t stream_ns);

#endif
