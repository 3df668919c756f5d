#include "collectord/segment/clock.h"

#include "shm-layout/clock.h"

#define CALIBRATION_NS 4000000

static struct clock_sample sample_counter(int tries)
{
    struct clock_sample best = {0};

    for (uint64_t narrowest = UINT64_MAX; tries > 0; tries--) {
        uint64_t before = shm_read_counter(), ns = shm_read_ns(CLOCK_MONOTONIC);
        shm_order_clock();
        uint64_t width = shm_read_counter() - before;

        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_sample){before + width / 2, (int64_t)ns};
        }
    }
    return best;
}

struct clock_sample clock_take_sample(const struct shm_segment *segment, int tries)
{
    if (segment->geometry.clock != SHM_CLOCK_MONOTONIC)
        return sample_counter(tries);
    uint64_t ticks = shm_unadjusted_ticks(segment);
    return (struct clock_sample){ticks, (int64_t)ticks + segment->time_offset_ns};
}

/* Counters advance in steps of up to tens of nanoseconds, which a mean evens out. */
static struct clock_sample mean_sample(void)
{
    enum { SAMPLES = 64, TRIES = 5 };
    const struct clock_sample first = sample_counter(TRIES);
    int64_t ticks = 0, ns = 0;

    for (int i = 0; i < SAMPLES; i++) {
        const struct clock_sample sample = sample_counter(TRIES);

        ticks += (int64_t)(sample.ticks - first.ticks);
        ns += sample.ns - first.ns;
    }
    return (struct clock_sample){first.ticks + ticks / SAMPLES, first.ns + ns / SAMPLES};
}

struct clock_sample clock_begin_calibration(void)
{
    return mean_sample();
}

uint64_t clock_calibrate(enum shm_clock clock, struct clock_sample first)
{
    int64_t elapsed_ns = (int64_t)shm_read_ns(CLOCK_MONOTONIC) - first.ns;

    if (clock == SHM_CLOCK_MONOTONIC)
        return CLOCK_RATE_ONE;
    if (elapsed_ns < CALIBRATION_NS)
        shm_sleep(CALIBRATION_NS - elapsed_ns);
    return (uint64_t)(clock_rate_between(first, mean_sample()) * CLOCK_RATE_ONE);
}
