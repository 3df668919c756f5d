/*
 * When a span that repeats began, in fixed memory. Each begin is a tick. The newest ticks are all
 * kept, and older ones more and more thinly, except where the pace changed.
 */
#ifndef ANALYSIS_SERIES_H
#define ANALYSIS_SERIES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "libtrace/include/arrays.h"
#include "libtrace/include/partial.h"

enum { SERIES_MAX_TICKS = 1024, SERIES_MAX_STALLS = 64, SERIES_MAX_CYCLE = 32 };

struct tick {
    int64_t number, ns;
};

/* A step that took several times as long as those around it. */
struct stall {
    int64_t number, from_ns, to_ns, usual_ns;
};

/* What was learnt from ticks before they were thinned. */
struct digest {
    uint32_t cycle_votes[SERIES_MAX_CYCLE + 1];
    GArray *stalls; /* The newest. */
    GArray *pins;   /* The numbers of the ticks that are kept for good. */
};

/* All zeros is empty. */
struct series {
    int64_t count;
    int64_t skip_mask; /* Of very frequent ticks, only those without these bits are kept. */
    int64_t last_ns;
    GArray *ticks;
    guint digested;         /* So many of them. */
    unsigned longest_cycle; /* How many ticks one step may have. */
    struct digest *digest;
};

void series_keep(struct series *series, int64_t ns);
void series_clear(struct series *series);
/* Completes one that was copied from a host. */
void series_carry(struct partial *partial, struct series *series);

static inline void series_add(struct series *series, int64_t ns)
{
    if (ns < series->last_ns) /* The outer span of a recursion. */
        return;
    series->last_ns = ns;
    if (!(series->count & series->skip_mask))
        series_keep(series, ns);
    series->count++;
}

/* A copy whose digest covers all its ticks, to series_clear(). It needs at least one tick. */
struct series series_snapshot(const struct series *series);

/* Of a snapshot: the number of ticks in one step, as when a step exchanges several messages. */
unsigned series_cycle(const struct series *series);

/* How many ticks there had been by then, with fractions. */
double series_number_at(const struct series *series, int64_t ns);

static inline struct tick series_tick(const struct series *series, guint index)
{
    return g_array_index(series->ticks, struct tick, index);
}

/* The tick from `first` to `last` at which the time for a tick rises from before_ns to after_ns,
 * judged by the means of `window` ticks. Returns its index. */
guint series_locate(const struct series *series, guint first, guint last, int64_t window,
                    double before_ns, double after_ns);

/* The value that has this share of the others below it. `count` is not 0. */
double quantile_of(const double *values, size_t count, double share);

#endif
