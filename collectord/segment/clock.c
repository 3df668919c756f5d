#include "collectord/segment/clock.h"

#include "shm-layout/clock.h"

#define CALIBRATION_NS 10000000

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

struct clock_sample clock_begin_calibration(void)
{
    return sample_counter(50);
}

uint64_t clock_calibrate(enum shm_clock clock, struct clock_sample first)
{
    int64_t elapsed_ns = (int64_t)shm_read_ns(CLOCK_MONOTONIC) - first.ns;

    if (clock == SHM_CLOCK_MONOTONIC)
        return CLOCK_RATE_ONE;
    if (elapsed_ns < CALIBRATION_NS)
        shm_sleep(CALIBRATION_NS - elapsed_ns);
    return (uint64_t)(clock_rate_between(first, sample_counter(50)) * CLOCK_RATE_ONE);
}
