#include "analysis/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libtrace/include/arrays.h"

enum {
    MAX_PINS = 32,
    TICKS_PER_OCTAVE = 16, /* Of age: at least so many are kept, and fewer than twice as many. */
    TICKS_OVERALL = 128,   /* Likewise. */
    OVERLAP = 32,          /* These newest are never thinned. */
    SHORTEST_KEPT_NS = 20 * 1000,
    SHORTEST_STALL_NS = 5 * 1000 * 1000,
    STALL_FACTOR = 3,
};
#define PINNED_RISE 1.15

/* Hoare's selection: it sorts only as far as it must to put one value in its place. */
static double select_at(double *values, ptrdiff_t count, ptrdiff_t place)
{
    for (ptrdiff_t first = 0, last = count - 1; first < last;) {
        const double pivot = values[place];
        ptrdiff_t low = first, high = last;

        while (low <= high) {
            while (low < last && values[low] < pivot)
                low++;
            while (high > first && pivot < values[high])
                high--;
            if (low <= high) {
                const double moved = values[low];

                values[low++] = values[high];
                values[high--] = moved;
            }
        }
        first = high < place ? low : first;
        last = place < low ? high : last;
    }
    return values[place];
}

double quantile_of(const double *values, size_t count, double share)
{
    SCRATCH(double, copy, count);

    memcpy(copy, values, count * sizeof(double));
    return select_at(copy, (ptrdiff_t)count,
                     (ptrdiff_t)MIN((size_t)(share * (double)count), count - 1));
}

static double ns_per_tick(const struct series *series, guint from, guint to)
{
    struct tick first = series_tick(series, from), last = series_tick(series, to);

    return ((double)last.ns - (double)first.ns) / (double)MAX(last.number - first.number, 1);
}

double series_number_at(const struct series *series, int64_t ns)
{
    guint low = 0, high = series->ticks->len - 1;

    if (ns <= series_tick(series, low).ns)
        return (double)series_tick(series, low).number;
    if (ns >= series_tick(series, high).ns)
        return (double)series_tick(series, high).number;
    while (high - low > 1) {
        guint middle = (low + high) / 2;

        *(series_tick(series, middle).ns <= ns ? &low : &high) = middle;
    }
    return (double)series_tick(series, low).number +
           (double)(ns - series_tick(series, low).ns) / MAX(ns_per_tick(series, low, high), 1e-3);
}

guint series_locate(const struct series *series, guint first, guint last, int64_t window,
                    double before_ns, double after_ns)
{
    double middle_ns = (before_ns + after_ns) / 2, sum = 0, least = 0;
    guint found = first, end = first;

    /* No time counts for more than the change itself, and a step that was held up says nothing. */
    for (guint i = first; i < last; i++) {
        int64_t number = series_tick(series, i).number;

        while (end + 1 < series->ticks->len && series_tick(series, end).number < number + window)
            end++;

        double ns = ns_per_tick(series, i, end);
        if (ns > 2 * after_ns - before_ns && window == 1 &&
            series_tick(series, end).number == number + 1)
            continue;
        sum += (CLAMP(ns, before_ns, after_ns) - middle_ns) *
               (double)(series_tick(series, i + 1).number - number);
        if (sum < least) {
            least = sum;
            found = i + 1;
        }
    }
    int64_t centre = series_tick(series, found).number + window / 2;
    while (found < last && series_tick(series, found + 1).number <= centre)
        found++;
    return found;
}

/* Where a step has several ticks, most of its time lies between two of them, and those long gaps
 * come back at a fixed distance. Returns that distance, or 1. */
static unsigned find_cycle(const struct series *series, guint first, guint count)
{
    SCRATCH(double, gaps, count);
    double mean_ns = ns_per_tick(series, first, first + count), long_ns = 0;

    for (guint i = 0; i < count; i++) {
        gaps[i] = ns_per_tick(series, first + i, first + i + 1);
        long_ns += gaps[i] > mean_ns / 2 ? gaps[i] : 0;
    }
    for (unsigned lag = 1; lag <= series->longest_cycle && 12 * lag < count; lag++) {
        guint longs = 0, repeated = 0, repeated_shorts = 0;

        for (guint i = 0; i + lag < count; i++) {
            longs += gaps[i] > mean_ns / 2;
            repeated += gaps[i] > mean_ns / 2 && gaps[i + lag] > mean_ns / 2;
            repeated_shorts += gaps[i] <= mean_ns / 2 && gaps[i + lag] <= mean_ns / 2;
        }
        /* Where most are long, they come back at any distance. So the short ones must too. */
        if (4 * repeated >= 3 * longs &&
            (lag == 1 || 3 * repeated_shorts >= 2 * (count - lag - longs)))
            return long_ns > 0.8 * mean_ns * count ? lag : 1;
    }
    return 1;
}

unsigned series_cycle(const struct series *series)
{
    const uint32_t *votes = series->digest->cycle_votes;
    unsigned best = 1;

    for (unsigned cycle = 2; cycle <= SERIES_MAX_CYCLE; cycle++)
        best = votes[cycle] > votes[best] ? cycle : best;
    return best;
}

/* The median time for a tick, over at most OVERLAP whole steps. */
static double usual_ns(const struct series *series, guint first, guint last, unsigned cycle)
{
    double times[OVERLAP];
    ptrdiff_t count = 0;

    for (guint i = first; i + cycle <= last && count < OVERLAP; i += cycle)
        times[count++] = ns_per_tick(series, i, i + cycle);
    return count ? select_at(times, count, count / 2) : ns_per_tick(series, first, last);
}

static bool has_long_gap(const struct series *series, guint first, guint last)
{
    while (first < last &&
           series_tick(series, first + 1).ns - series_tick(series, first).ns <= SHORTEST_STALL_NS)
        first++;
    return first < last;
}

static void note_stalls(struct series *series, unsigned cycle)
{
    GArray *stalls = series->digest->stalls;
    guint last = series->ticks->len - 1;

    for (guint first = series->digested; first < last; first += OVERLAP * cycle) {
        guint end = MIN(first + OVERLAP * cycle, last);

        if (!has_long_gap(series, first, end))
            continue;

        double tick_ns = usual_ns(series, end - MIN(end, OVERLAP * cycle), end, cycle);
        for (guint i = first; i < end; i++) {
            struct tick from = series_tick(series, i), to = series_tick(series, i + 1);
            double expected_ns = tick_ns * (double)MAX(to.number - from.number, cycle);
            struct stall stall = {from.number, from.ns, to.ns, (int64_t)MIN(expected_ns, 0x1p62)};

            if ((double)(to.ns - from.ns) >
                MAX(STALL_FACTOR * expected_ns, expected_ns + SHORTEST_STALL_NS))
                g_array_append_val(stalls, stall);
        }
    }
    if (stalls->len > SERIES_MAX_STALLS)
        g_array_remove_range(stalls, 0, stalls->len - SERIES_MAX_STALLS);
}

/* How much slower the ticks after this one are than those before it, in the long run. */
static double lasting_rise(const struct series *series, int64_t number)
{
    guint at = 0, last = series->ticks->len - 1;

    while (at < last && series_tick(series, at).number < number)
        at++;
    return ns_per_tick(series, at, MIN(at + TICKS_PER_OCTAVE, last)) /
           MAX(ns_per_tick(series, at - MIN(at, TICKS_PER_OCTAVE), at), 1e-3);
}

static void unpin_weakest(struct series *series)
{
    GArray *pins = series->digest->pins;
    guint weakest = 0;
    double least = INFINITY;

    for (guint i = 0; i < pins->len; i++) {
        double rise = lasting_rise(series, g_array_index(pins, int64_t, i));

        weakest = rise < least ? i : weakest;
        least = MIN(least, rise);
    }
    g_array_remove_index(pins, weakest);
}

static void pin_change(struct series *series, unsigned cycle)
{
    guint first = series->digested - MIN(series->digested, OVERLAP), last = series->ticks->len - 1;
    double before_ns = usual_ns(series, first, first + OVERLAP, cycle);
    double after_ns = usual_ns(series, last - OVERLAP, last, cycle);

    if (after_ns < PINNED_RISE * before_ns)
        return;
    if (series->digest->pins->len == MAX_PINS)
        unpin_weakest(series);

    struct tick tick =
        series_tick(series, series_locate(series, first, last, cycle, before_ns, after_ns));
    g_array_append_val(series->digest->pins, tick.number);
}

/* Returns the cycle of the new ticks. */
static unsigned digest_new_ticks(struct series *series)
{
    if (!series->digest) {
        series->digest = g_new0(struct digest, 1);
        series->digest->stalls = ZEROED_ARRAY(struct stall);
        series->digest->pins = ZEROED_ARRAY(int64_t);
    }

    /* In parts, so that a change of pace does not hide the cycle. */
    guint length = series->ticks->len, part = 8 * SERIES_MAX_CYCLE;
    for (guint first = series->digested; first + 1 < length; first += part) {
        guint count = MIN(part, length - 1 - first);

        series->digest->cycle_votes[series->skip_mask ? 1 : find_cycle(series, first, count)] +=
            count;
    }
    note_stalls(series, series_cycle(series));
    return series_cycle(series);
}

static int64_t power_of_two_below(int64_t number)
{
    return INT64_C(1) << (g_bit_storage((gulong)MAX(number, 1)) - 1);
}

static void thin(struct series *series)
{
    const GArray *pins = series->digest->pins;
    int64_t unit = series_cycle(series), newest = series->count / unit, kept_step = 0;
    guint kept = 0, pin = 0;

    for (guint i = 0; i < series->ticks->len; i++) {
        struct tick tick = series_tick(series, i);
        int64_t step = tick.number / unit;
        int64_t stride =
            power_of_two_below(MIN((newest - step) / TICKS_PER_OCTAVE, newest / TICKS_OVERALL + 1));

        while (pin < pins->len && g_array_index(pins, int64_t, pin) < tick.number)
            pin++;
        if (kept == 0 || i + OVERLAP >= series->ticks->len - 1 || (step & -stride) > kept_step ||
            (pin < pins->len && g_array_index(pins, int64_t, pin) == tick.number)) {
            g_array_index(series->ticks, struct tick, kept++) = tick;
            kept_step = step;
        }
    }
    g_array_set_size(series->ticks, kept);
    series->digested = kept - 1;
}

void series_keep(struct series *series, int64_t ns)
{
    struct tick tick = {series->count, ns};

    if (!series->ticks)
        series->ticks = g_array_new(false, false, sizeof(struct tick));
    g_array_append_val(series->ticks, tick);

    guint last = series->ticks->len - 1;
    if (series->skip_mask && ns - series_tick(series, last - 1).ns > SHORTEST_STALL_NS)
        series->skip_mask /= 2;
    if (last + 1 < MAX(SERIES_MAX_TICKS, series->digested + SERIES_MAX_TICKS / 4))
        return;

    double tick_ns = MAX(ns_per_tick(series, series->digested, last), 1);
    pin_change(series, digest_new_ticks(series));
    thin(series);
    series->skip_mask = power_of_two_below((int64_t)(SHORTEST_KEPT_NS / tick_ns)) - 1;
}

struct series series_snapshot(const struct series *series)
{
    struct series copy = *series;

    copy.ticks = g_array_new(false, false, sizeof(struct tick));
    g_array_append_vals(copy.ticks, series->ticks->data, series->ticks->len);
    if (series->digest) {
        copy.digest = g_memdup2(series->digest, sizeof(struct digest));
        copy.digest->pins = ZEROED_ARRAY(int64_t);
        copy.digest->stalls = ZEROED_ARRAY(struct stall);
        g_array_append_vals(copy.digest->stalls, series->digest->stalls->data,
                            series->digest->stalls->len);
    }
    digest_new_ticks(&copy);
    return copy;
}

void series_carry(struct partial *partial, struct series *series)
{
    partial_array(partial, &series->ticks, sizeof(struct tick));
    if (!series->digest)
        return;
    if (partial->is_merging)
        series->digest = g_new(struct digest, 1);
    PARTIAL_COPY(partial, *series->digest);
    partial_array(partial, &series->digest->stalls, sizeof(struct stall));
    partial_array(partial, &series->digest->pins, sizeof(int64_t));
}

void series_clear(struct series *series)
{
    if (series->digest) {
        g_array_unref(series->digest->stalls);
        g_array_unref(series->digest->pins);
        g_free(series->digest);
    }
    if (series->ticks)
        g_array_unref(series->ticks);
    *series = (struct series){0};
}
