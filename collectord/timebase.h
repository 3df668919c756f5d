/* Steers the mapping from ticks to a stream's nanoseconds, so that it follows CLOCK_MONOTONIC. */
#ifndef COLLECTORD_TIMEBASE_H
#define COLLECTORD_TIMEBASE_H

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

/* 32.32 fixed point. Takes 10 ms for the CPU's counter. */
uint64_t timebase_calibrate(const struct shm_segment *segment);

void timebase_init(struct timebase *timebase, const struct shm_segment *segment);
void timebase_sample(struct timebase *timebase);
uint64_t timebase_ticks_in(const struct timebase *timebase, uint64_t ns);

/* CLOCK_MONOTONIC at some time past. */
int64_t timebase_monotonic_at(const struct timebase *timebase, uint64_t ticks);

/* The rate, in 32.32 fixed point, for a chunk that starts at this point. */
uint64_t timebase_rate_from(const struct timebase *timebase, uint64_t ticks, int64_t stream_ns);

#endif
