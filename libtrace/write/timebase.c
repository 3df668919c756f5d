#include "libtrace/write/timebase.h"

#include <stdio.h>

#include "shm-layout/clock.h"

#define FIXED_POINT_ONE 4294967296.0
#define CALIBRATION_NS 10000000
/* An error is worked off over about this long, so that a noisy sample hardly bends the rate. */
#define HORIZON_NS 1e9
#define MAX_CORRECTION 0.05

bool timebase_counter_is_trusted(void)
{
    char name[64] = "";
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");

    if (!file)
        return false;
    bool trusted =
        fgets(name, sizeof name, file) && strcmp(name, SHM_COUNTER_CLOCKSOURCE "\n") == 0;
    fclose(file);
    return trusted;
}

/* The best of a few tries, since any one may be interrupted. */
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

static struct clock_sample take_sample(const struct shm_segment *segment, int tries)
{
    if (segment->geometry.clock != SHM_CLOCK_MONOTONIC)
        return sample_counter(tries);
    uint64_t ticks = shm_unadjusted_ticks(segment);
    return (struct clock_sample){ticks, (int64_t)ticks + segment->time_offset_ns};
}

static double rate_between(struct clock_sample first, struct clock_sample second)
{
    return (double)(second.ns - first.ns) / (double)(int64_t)(second.ticks - first.ticks);
}

struct clock_sample timebase_begin_calibration(void)
{
    return sample_counter(50);
}

uint64_t timebase_calibrate(enum shm_clock clock, struct clock_sample first)
{
    int64_t elapsed_ns = (int64_t)shm_read_ns(CLOCK_MONOTONIC) - first.ns;

    if (clock == SHM_CLOCK_MONOTONIC)
        return (uint64_t)FIXED_POINT_ONE;
    if (elapsed_ns < CALIBRATION_NS)
        shm_sleep(CALIBRATION_NS - elapsed_ns);
    return (uint64_t)(rate_between(first, sample_counter(50)) * FIXED_POINT_ONE);
}

void timebase_init(struct timebase *timebase, const struct shm_segment *segment)
{
    *timebase = (struct timebase){.segment = segment,
                                  .ns_per_tick = (double)segment->ns_per_tick / FIXED_POINT_ONE};
    timebase->first = timebase->latest = take_sample(segment, 10);
}

static double within_reason(double rate, double expected)
{
    double low = expected * (1 - MAX_CORRECTION), high = expected * (1 + MAX_CORRECTION);

    return rate > high ? high : rate >= low ? rate : low;
}

void timebase_sample(struct timebase *timebase)
{
    timebase->latest = take_sample(timebase->segment, 3);
    if ((double)(timebase->latest.ns - timebase->first.ns) > HORIZON_NS)
        timebase->ns_per_tick =
            within_reason(rate_between(timebase->first, timebase->latest),
                          (double)timebase->segment->ns_per_tick / FIXED_POINT_ONE);
}

uint64_t timebase_ticks_in(const struct timebase *timebase, uint64_t ns)
{
    return (uint64_t)((double)ns / timebase->ns_per_tick);
}

int64_t timebase_monotonic_at(const struct timebase *timebase, uint64_t ticks)
{
    return timebase->latest.ns -
           (int64_t)((double)(int64_t)(timebase->latest.ticks - ticks) * timebase->ns_per_tick);
}

uint64_t timebase_rate_from(const struct timebase *timebase, uint64_t ticks, int64_t stream_ns)
{
    double ns = (double)timebase->latest.ns + (double)timebase->offset_ns - (double)stream_ns;
    double span = (double)(int64_t)(timebase->latest.ticks - ticks);
    double rate = (ns + HORIZON_NS) / (span + HORIZON_NS / timebase->ns_per_tick);

    if (timebase->segment->geometry.clock == SHM_CLOCK_MONOTONIC)
        return (uint64_t)FIXED_POINT_ONE;
    return (uint64_t)(within_reason(rate, timebase->ns_per_tick) * FIXED_POINT_ONE);
}
