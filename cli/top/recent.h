/* Sums over the last few seconds of a trace, and the course of a value. */
#ifndef CLI_TOP_RECENT_H
#define CLI_TOP_RECENT_H

#include <stdint.h>

#define RECENT_SECOND_NS INT64_C(1000000000)
#define RECENT_SECONDS 5
#define TREND_POINTS 24

/* One sum for each whole second, and one for the second under way. All zeros is empty. */
struct recent {
    int64_t seconds[RECENT_SECONDS + 1];
    double sums[RECENT_SECONDS + 1];
};

/* Where the sums at now_ns begin. */
int64_t recent_start(int64_t now_ns);

void recent_add(struct recent *recent, int64_t time_ns, double amount);
void recent_spread(struct recent *recent, int64_t from_ns, int64_t to_ns, double amount);
void recent_add_time(struct recent *recent, int64_t from_ns, int64_t to_ns);
double recent_sum(const struct recent *recent, int64_t now_ns);

/* The points move apart as time goes by, up to a second; then the oldest fall off. */
struct trend {
    int64_t start_ns;
    int64_t step_ns;
    int count;
    double points[TREND_POINTS];
};

void trend_set(struct trend *trend, int64_t time_ns, double value);

#endif
