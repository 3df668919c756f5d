#ifndef SAMPLER_CLOCK_H
#define SAMPLER_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

/* What another clock showed at a time of CLOCK_MONOTONIC. */
static inline uint64_t clock_convert(clockid_t clock, uint64_t time)
{
    const uint64_t now = clock_read(CLOCK_MONOTONIC);

    return clock_read(clock) - (now - time);
}

#endif
