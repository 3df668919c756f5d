#include "libtrace/write/timebase.h"

/* An error is worked off over about this long, so that a noisy sample hardly bends the rate. */
#define HORIZON_NS 1e9
#define MAX_CORRECTION 0.05

uint64_t timebase_now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void timebase_init(struct timebase *timebase, struct clock_sample now, uint64_t nominal_rate,
                   bool drifts)
{
    *timebase = (struct timebase){nominal_rate, drifts, now, now,
                                  .ns_per_tick = (double)nominal_rate / CLOCK_RATE_ONE};
}

static double within_reason(double rate, double expected)
{
    double low = expected * (1 - MAX_CORRECTION), high = expected * (1 + MAX_CORRECTION);

    return rate > high ? high : rate >= low ? rate : low;
}

void timebase_update(struct timebase *timebase, struct clock_sample now)
{
    timebase->latest = now;
    if ((double)(timebase->latest.ns - timebase->first.ns) > HORIZON_NS)
        timebase->ns_per_tick = within_reason(clock_rate_between(timebase->first, timebase->latest),
                                              (double)timebase->nominal_rate / CLOCK_RATE_ONE);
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

    if (!timebase->drifts)
        return timebase->nominal_rate;
    return (uint64_t)(within_reason(rate, timebase->ns_per_tick) * CLOCK_RATE_ONE);
}
