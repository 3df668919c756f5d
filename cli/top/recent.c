#include "cli/top/recent.h"

#include <glib.h>
#include <string.h>

enum { SLOTS = RECENT_SECONDS + 1 };

int64_t recent_start(int64_t now_ns)
{
    return MAX(now_ns / RECENT_SECOND_NS - RECENT_SECONDS, 0) * RECENT_SECOND_NS;
}

void recent_add(struct recent *recent, int64_t time_ns, double amount)
{
    int64_t second = MAX(time_ns, 0) / RECENT_SECOND_NS;
    int slot = (int)(second % SLOTS);

    if (recent->seconds[slot] != second)
        recent->sums[slot] = 0;
    recent->seconds[slot] = second;
    recent->sums[slot] += amount;
}

void recent_spread(struct recent *recent, int64_t from_ns, int64_t to_ns, double amount)
{
    for (int64_t at_ns = MAX(from_ns, recent_start(to_ns)), next_ns; at_ns < to_ns;
         at_ns = next_ns) {
        next_ns = at_ns + MIN(to_ns - at_ns, RECENT_SECOND_NS - at_ns % RECENT_SECOND_NS);
        recent_add(recent, at_ns, amount / (double)(to_ns - from_ns) * (double)(next_ns - at_ns));
    }
}

void recent_add_time(struct recent *recent, int64_t from_ns, int64_t to_ns)
{
    recent_spread(recent, from_ns, to_ns, (double)(to_ns - from_ns));
}

double recent_sum(const struct recent *recent, int64_t now_ns)
{
    double sum = 0;

    for (int slot = 0; slot < SLOTS; slot++) {
        if (recent->seconds[slot] * RECENT_SECOND_NS >= recent_start(now_ns))
            sum += recent->sums[slot];
    }
    return sum;
}

static void widen(struct trend *trend)
{
    for (int i = 0; i < trend->count; i++)
        trend->points[i / 2] = trend->points[i];
    trend->count = (trend->count + 1) / 2;
    trend->step_ns *= 2;
}

void trend_set(struct trend *trend, int64_t time_ns, double value)
{
    if (trend->count == 0)
        *trend = (struct trend){.start_ns = time_ns, .step_ns = 1, .count = 1, .points = {value}};
    while (time_ns - trend->start_ns >= TREND_POINTS * trend->step_ns &&
           trend->step_ns < RECENT_SECOND_NS)
        widen(trend);

    int64_t point = MAX(time_ns - trend->start_ns, 0) / trend->step_ns;
    int64_t excess = point - (TREND_POINTS - 1);
    if (excess > 0) {
        int dropped = (int)MIN(excess, trend->count - 1);

        trend->count -= dropped;
        memmove(trend->points, trend->points + dropped, trend->count * sizeof(double));
        trend->start_ns += excess * trend->step_ns;
        point -= excess;
    }
    for (; trend->count <= point; trend->count++)
        trend->points[trend->count] = trend->points[trend->count - 1];
    trend->points[trend->count - 1] = value;
}
