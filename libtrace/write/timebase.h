/* Steers the mapping from ticks to a stream's nanoseconds, so that it follows CLOCK_MONOTONIC. */
#ifndef COLLECTORD_DRAIN_TIMEBASE_H
#define COLLECTORD_DRAIN_TIMEBASE_H

#include "shm-layout/segment.h"

struct clock_sample {
    uint64_t ticks;
    int64_t ns; /* CLOCK_MONOTONIC */
};

struct timebase {
    const struct shm_segment *segment;
    struct clock_sample first, latest;
    int64_t offset_ns; /* The stream's time less CLOCK_MONOTONIC. */
    double ns_per_tick;
};

bool timebase_counter_is_trusted(void);

/* The counter's rate in 32.32 fixed point, measured over 10 ms or more since a first sample. */
struct clock_sample timebase_begin_calibration(void);
uint64_t timebase_calibrate(enum shm_clock clock, struct clock_sample first);

void timebase_init(struct timebase *timebase, const struct shm_segment *segment);
void timebase_sample(struct timebase *timebase);
uint64_t timebase_ticks_in(const struct timebase *timebase, uint64_t ns);

/* CLOCK_MONOTONIC at some time past. */
int64_t timebase_monotonic_at(const struct timebase *timebase, uint64_t ticks);

/* The rate, in 32.32 fixed point, for a chunk that starts at this point. */
uint64_t timebase_rate_from(const struct timebase *timebase, uint64_t ticks, int64_t stream_ns);

#endif
