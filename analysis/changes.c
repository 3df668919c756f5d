#include "analysis/changes.h"

#include <math.h>

#include "libtrace/include/arrays.h"

enum { MAX_SEGMENTS = 24, MIN_BLOCKS = 4, SMOOTHING = 5, NEAR_BLOCKS = 8 };
enum { DRIFT_PARTS = 8, DRIFT_BLOCKS = 96, MIN_STALLS = 4 };

#define SLOWER 1.2          /* A smaller change is none. */
#define ALIKE 1.12          /* Levels within this are one. */
#define SPLIT_EVIDENCE 0.25 /* In the logarithm of a time, for one block. */
#define SHORTEST_LEVEL_NS 2e8
#define LASTING_NS 5e9 /* A slowdown that passes must have lasted this long. */
#define SIGMAS 6
#define STALLED_SHARE 0.05

/* The series in blocks of several ticks, which evens out steps that alternate. */
struct blocks {
    const struct series *series;
    int64_t width;
    unsigned cycle;
    guint count;
    guint *starts;   /* The index of each one's first tick, and of the last one's end. */
    double *step_ns; /* The mean of each. */
};

/* Blocks at one level. */
struct segment {
    guint from, to;
    double step_ns;
};

static void blocks_clear(struct blocks *blocks)
{
    g_free(blocks->starts);
    g_free(blocks->step_ns);
}

static struct tick start_of(const struct blocks *blocks, guint block)
{
    return series_tick(blocks->series, blocks->starts[block]);
}

static struct blocks make_blocks(const struct series *series, int64_t steps)
{
    unsigned cycle = series_cycle(series);
    struct blocks blocks = {series,
                            steps * cycle,
                            cycle,
                            0,
                            g_new0(guint, series->ticks->len),
                            g_new(double, series->ticks->len)};

    for (guint i = 1; i < series->ticks->len; i++) {
        struct tick from = start_of(&blocks, blocks.count), to = series_tick(series, i);

        if (to.number - from.number < blocks.width)
            continue;
        blocks.step_ns[blocks.count] =
            MAX((double)(to.ns - from.ns) * cycle / (double)(to.number - from.number), 1);
        blocks.starts[++blocks.count] = i;
    }
    return blocks;
}

static double quantile(const struct blocks *blocks, guint from, guint to, double share)
{
    return quantile_of(blocks->step_ns + from, to - from, share);
}

static struct segment segment_of(const struct blocks *blocks, guint from, guint to)
{
    return (struct segment){from, to, quantile(blocks, from, to, 0.5)};
}

static struct period period_of(const struct blocks *blocks, struct segment segment)
{
    return (struct period){start_of(blocks, segment.from).ns, start_of(blocks, segment.to).ns};
}

static double length_ns(const struct blocks *blocks, struct segment segment)
{
    return (double)(start_of(blocks, segment.to).ns - start_of(blocks, segment.from).ns);
}

static double steps_in(const struct blocks *blocks, struct segment segment)
{
    return (double)(start_of(blocks, segment.to).number - start_of(blocks, segment.from).number) /
           blocks->cycle;
}

static bool is_brief(const struct blocks *blocks, struct segment segment)
{
    return length_ns(blocks, segment) < SHORTEST_LEVEL_NS ||
           steps_in(blocks, segment) < CHANGES_MIN_STEPS;
}

/* Running sums of the logarithms of running medians, which single slow steps do not move. */
static void smooth_sums(const struct blocks *blocks, double *sums)
{
    for (guint i = 0; i < blocks->count; i++) {
        guint from = MIN(i - MIN(i, SMOOTHING / 2), blocks->count - SMOOTHING);

        sums[i + 1] = sums[i] + log(quantile(blocks, from, from + SMOOTHING, 0.5));
    }
}

/* Splits the segment in which two means differ most clearly. Returns whether there was one. */
static bool split_once(GArray *segments, const double *sums)
{
    double best = SPLIT_EVIDENCE;
    guint best_index = 0, best_at = 0;

    for (guint i = 0; i < segments->len; i++) {
        struct segment segment = g_array_index(segments, struct segment, i);

        for (guint at = segment.from + MIN_BLOCKS; at + MIN_BLOCKS <= segment.to; at++) {
            double left = at - segment.from, right = segment.to - at;
            double evidence = fabs((sums[segment.to] - sums[at]) / right -
                                   (sums[at] - sums[segment.from]) / left) *
                              sqrt(left * right / (left + right));

            if (evidence > best) {
                best = evidence;
                best_index = i;
                best_at = at;
            }
        }
    }
    if (!best_at)
        return false;

    struct segment first = {g_array_index(segments, struct segment, best_index).from, best_at, 0};
    g_array_index(segments, struct segment, best_index).from = best_at;
    g_array_insert_val(segments, best_index, first);
    return true;
}

/* Joins the two neighbours that are most alike, if they hardly differ or one is brief. */
static bool join_once(GArray *segments, const struct blocks *blocks)
{
    struct segment *all = (struct segment *)(void *)segments->data;
    double least = INFINITY;
    guint best = 0;

    for (guint i = 1; i < segments->len; i++) {
        double difference = fabs(log(all[i].step_ns / all[i - 1].step_ns));

        if (difference < least &&
            (difference < log(ALIKE) || is_brief(blocks, all[i]) || is_brief(blocks, all[i - 1]))) {
            least = difference;
            best = i;
        }
    }
    if (!best)
        return false;
    all[best - 1] = segment_of(blocks, all[best - 1].from, all[best].to);
    g_array_remove_index(segments, best);
    return true;
}

static GArray *find_levels(const struct blocks *blocks)
{
    GArray *segments = ZEROED_ARRAY(struct segment);
    SCRATCH(double, sums, blocks->count + 1);

    smooth_sums(blocks, sums);
    ELEMENT(segments, struct segment, 0)->to = blocks->count;
    while (segments->len < MAX_SEGMENTS && split_once(segments, sums))
        continue;
    for (guint i = 0; i < segments->len; i++) {
        struct segment *segment = &g_array_index(segments, struct segment, i);

        *segment = segment_of(blocks, segment->from, segment->to);
    }
    while (join_once(segments, blocks))
        continue;
    return segments;
}

/* Whether steps have been as slow for a like time before, and recovered. Warm-up does not count. */
static bool has_happened_before(const struct blocks *blocks, const struct segment *all, guint count,
                                struct segment slow)
{
    double slow_ns = 0;

    for (guint i = 1; i < count; i++)
        slow_ns += ALIKE * all[i].step_ns > slow.step_ns ? length_ns(blocks, all[i]) : 0;
    return 2 * slow_ns > length_ns(blocks, slow);
}

static bool is_clean(const struct blocks *blocks, struct segment before, struct segment after)
{
    double spread[2];

    for (int i = 0; i < 2; i++) {
        struct segment segment = i ? after : before;

        spread[i] = quantile(blocks, segment.from, segment.to, 0.75) /
                        quantile(blocks, segment.from, segment.to, 0.25) -
                    1;
    }
    return quantile(blocks, after.from, after.to, 0.05) > ALIKE * before.step_ns &&
           spread[1] < MAX(0.15, 1.5 * spread[0]);
}

static void describe(struct change *change, const struct blocks *blocks, struct segment before,
                     struct segment after)
{
    change->before_ns = before.step_ns;
    change->after_ns = after.step_ns;
    change->before = period_of(blocks, before);
    change->after = period_of(blocks, after);
    change->until_ns = change->after.to_ns;
    change->goes_on = after.to == blocks->count;
    change->is_clean = is_clean(blocks, before, after);
}

static void add_sudden(GArray *changes, const struct blocks *blocks, struct segment before,
                       struct segment after)
{
    guint at =
        series_locate(blocks->series, blocks->starts[before.from], blocks->starts[after.to],
                      blocks->width, before.step_ns / blocks->cycle, after.step_ns / blocks->cycle);
    struct change change = {CHANGE_SUDDEN, .at_ns = series_tick(blocks->series, at).ns};

    describe(&change, blocks, before, after);
    change.before.to_ns = change.after.from_ns = change.at_ns;
    change.lost_ns = (after.step_ns - before.step_ns) * steps_in(blocks, after);
    g_array_prepend_val(changes, change);
}

/* How much the logarithm varies from one block to the next. */
static double noise_of(const struct blocks *blocks, struct segment segment)
{
    guint count = segment.to - segment.from - 1;
    SCRATCH(double, jumps, count);

    for (guint i = 0; i < count; i++)
        jumps[i] =
            fabs(log(blocks->step_ns[segment.from + i + 1] / blocks->step_ns[segment.from + i]));
    return quantile_of(jumps, count, 0.55);
}

static bool is_beyond_chance(const struct blocks *blocks, struct segment before,
                             struct segment after)
{
    double left = before.to - before.from, right = after.to - after.from;

    return log(after.step_ns / before.step_ns) * sqrt(left * right / (left + right)) >
           SIGMAS * MAX(noise_of(blocks, before), noise_of(blocks, after));
}

static bool is_sudden(const struct blocks *blocks, struct segment before, struct segment after)
{
    double just_before_ns = quantile(
        blocks, MAX(before.to - MIN(before.to, NEAR_BLOCKS), before.from), before.to, 0.25);
    double just_after_ns =
        quantile(blocks, after.from, MIN(after.from + NEAR_BLOCKS, after.to), 0.5);

    return after.step_ns >= SLOWER * before.step_ns && after.to - after.from >= CHANGES_MIN_STEPS &&
           is_beyond_chance(blocks, before, after) &&
           2 * (just_after_ns - just_before_ns) > after.step_ns - before.step_ns &&
           quantile(blocks, after.from, after.to, 0.25) >
               quantile(blocks, before.from, before.to, 0.75);
}

/* From the last rise to the first, so that each level ends where the next slowdown begins. */
static void find_sudden(GArray *changes, const struct blocks *blocks)
{
    g_autoptr(GArray) segments = find_levels(blocks);
    const struct segment *all = (struct segment *)(void *)segments->data;
    guint limit = segments->len;

    for (guint i = segments->len - 1; i > 0; i--) {
        guint end = i;

        while (end < limit && all[end].step_ns > ALIKE * all[i - 1].step_ns)
            end++;
        if (end == i)
            continue;

        struct segment after = segment_of(blocks, all[i].from, all[end - 1].to);
        if ((end == limit || length_ns(blocks, after) >= LASTING_NS) &&
            is_sudden(blocks, all[i - 1], after) && !has_happened_before(blocks, all, i, after)) {
            add_sudden(changes, blocks, all[i - 1], after);
            limit = i;
        }
    }
}

/* A drift rises from each part of the run to the next, and nowhere by most of the whole. */
static void find_drift(GArray *changes, const struct blocks *blocks)
{
    struct segment parts[DRIFT_PARTS];
    guint lowest = 0, rises = 0, first_risen = 0, last = DRIFT_PARTS - 1;

    if (blocks->count < 3 * DRIFT_PARTS)
        return;
    for (guint i = 0; i < DRIFT_PARTS; i++) {
        parts[i] = segment_of(blocks, i * blocks->count / DRIFT_PARTS,
                              (i + 1) * blocks->count / DRIFT_PARTS);
        lowest =
            i < DRIFT_PARTS / 2 && ALIKE * parts[i].step_ns < parts[lowest].step_ns ? i : lowest;
    }

    double whole_ns = parts[last].step_ns - parts[lowest].step_ns;
    if (parts[last].step_ns < SLOWER * parts[lowest].step_ns ||
        length_ns(blocks, (struct segment){0, blocks->count, 0}) < 3 * SHORTEST_LEVEL_NS)
        return;
    for (guint i = lowest + 1; i < DRIFT_PARTS; i++) {
        double rise = (parts[i].step_ns - parts[i - 1].step_ns) / whole_ns;

        if (rise < -0.15 || rise > 0.5)
            return;
        rises += rise > 0.07;
        if (!first_risen && parts[i].step_ns - parts[lowest].step_ns > 0.2 * whole_ns)
            first_risen = i;
    }
    if (rises < 3 || first_risen == last || !is_beyond_chance(blocks, parts[lowest], parts[last]))
        return;

    /* It began where the line through the risen parts meets the first level. */
    double slope = MAX(parts[last].step_ns - parts[first_risen].step_ns, 1) / (last - first_risen);
    double onset = first_risen + 0.5 - (parts[first_risen].step_ns - parts[lowest].step_ns) / slope;
    guint at =
        onset < lowest + 1 ? parts[lowest].from : (guint)(onset * blocks->count / DRIFT_PARTS);
    struct change change = {CHANGE_DRIFT, .at_ns = start_of(blocks, at).ns};

    describe(&change, blocks, parts[lowest], parts[last]);
    for (guint i = lowest + 1; i < DRIFT_PARTS; i++)
        change.lost_ns += MAX(parts[i].step_ns - change.before_ns, 0) * steps_in(blocks, parts[i]);
    g_array_append_val(changes, change);
}

/* Whether three in four lie within this share of their median. */
static bool are_even(const double *gaps, guint count, double tolerance)
{
    double median = quantile_of(gaps, count, 0.5);
    guint near = 0;

    for (guint i = 0; i < count; i++)
        near += fabs(gaps[i] - median) <= tolerance * median;
    return 4 * near >= 3 * count;
}

/* Tries the stalls that are at least this long. */
static bool find_stalls_above(GArray *changes, const struct series *series, double least_ns)
{
    const GArray *all = series->digest->stalls;
    struct change change = {.shape = CHANGE_STALLS};
    double steps[SERIES_MAX_STALLS], times[SERIES_MAX_STALLS];
    double lengths[SERIES_MAX_STALLS], usual[SERIES_MAX_STALLS];
    guint count = 0;

    for (guint i = 0; i < all->len; i++) {
        struct stall stall = g_array_index(all, struct stall, i);

        if ((double)(stall.to_ns - stall.from_ns) < least_ns)
            continue;
        if (count > 0) {
            steps[count - 1] = (double)(stall.number - change.stalls[count - 1].number);
            times[count - 1] = (double)(stall.from_ns - change.stalls[count - 1].from_ns);
        }
        lengths[count] = (double)(stall.to_ns - stall.from_ns);
        usual[count] = (double)stall.usual_ns;
        change.stalls[count++] = stall;
    }
    if (count < MIN_STALLS || !(are_even(steps, count - 1, 0.1) || are_even(times, count - 1, 0.1)))
        return false;
    change.stall_count = count;
    change.is_by_count = are_even(steps, count - 1, 0.1);
    change.every_steps = quantile_of(steps, count - 1, 0.5) / series_cycle(series);
    change.every_ns = quantile_of(times, count - 1, 0.5);
    change.before_ns = quantile_of(usual, count, 0.5);
    change.after_ns = quantile_of(lengths, count, 0.5);
    change.at_ns = change.stalls[0].from_ns;
    change.until_ns = change.stalls[count - 1].to_ns;
    change.lost_ns = count * (change.after_ns - change.before_ns);
    change.goes_on = (double)(series->last_ns - change.until_ns) < 2 * change.every_ns;
    if (change.every_steps < 3 ||
        change.after_ns - change.before_ns < STALLED_SHARE * change.every_ns)
        return false;
    g_array_append_val(changes, change);
    return true;
}

/* The longest are tried first, since shorter ones may be a busy host's. */
static void find_stalls(GArray *changes, const struct series *series)
{
    const GArray *all = series->digest->stalls;
    double lengths[SERIES_MAX_STALLS];

    if (all->len < MIN_STALLS)
        return;
    for (guint i = 0; i < all->len; i++)
        lengths[i] = (double)(g_array_index(all, struct stall, i).to_ns -
                              g_array_index(all, struct stall, i).from_ns);

    double long_ns = quantile_of(lengths, all->len, (all->len - MIN_STALLS + 0.5) / all->len);
    for (int tenths = 6; tenths >= 0; tenths -= 2) {
        if (find_stalls_above(changes, series, long_ns * tenths / 10))
            return;
    }
    find_stalls_above(changes, series, 0.85 * long_ns);
}

GArray *changes_find(const struct series *series)
{
    GArray *changes = ZEROED_ARRAY(struct change);
    int64_t steps = series->count / series_cycle(series);
    struct blocks coarse = make_blocks(series, MAX(steps / DRIFT_BLOCKS, 1));

    find_drift(changes, &coarse);
    blocks_clear(&coarse);
    for (int64_t width = 1; changes->len == 0 && 3 * MIN_BLOCKS * width <= steps; width *= 2) {
        struct blocks blocks = make_blocks(series, width);

        if (blocks.count >= 3 * MIN_BLOCKS)
            find_sudden(changes, &blocks);
        blocks_clear(&blocks);
    }
    find_stalls(changes, series);
    return changes;
}
