/*
 * Finds a time of day in a trace. It may stand for several moments: on different days, in the hour
 * that the end of summer time repeats, or because the clock was set back.
 */
#include "libtrace/include/wall.h"

#include <glib.h>
#include <inttypes.h>
#include <time.h>

#define SECOND INT64_C(1000000000)
#define DAY_SECONDS 86400
#define FAR_NS (INT64_C(1) << 61) /* No trace reaches it, and sums with it still fit. */
#define MAX_LISTED 4

static int64_t bounded(__int128 ns, int64_t limit)
{
    return (int64_t)CLAMP(ns, -limit, limit);
}

static struct trace_step step_at(struct wall_clock clock, size_t index)
{
    return clock.census->step_count ? clock.census->steps[index] : (struct trace_step){0};
}

int64_t wall_at(struct wall_clock clock, int64_t trace_ns)
{
    size_t low = 0;

    for (size_t high = clock.census->step_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;

        *(step_at(clock, middle).ns <= trace_ns ? &low : &high) = middle;
    }
    return bounded((__int128)clock.summary->start_realtime_ns + trace_ns +
                       step_at(clock, low).skew_ns,
                   3 * FAR_NS);
}

/* Adds each time of the trace at which the clock showed this, or jumped over it. */
static void add_moments(struct wall_clock clock, int64_t realtime_ns, GArray *moments)
{
    const size_t count = MAX(clock.census->step_count, 1);
    const guint before = moments->len;
    int64_t jump_ns = INT64_MAX;

    for (size_t i = 0; i < count; i++) {
        const struct trace_step step = step_at(clock, i);
        const int64_t ns = bounded(
            (__int128)realtime_ns - clock.summary->start_realtime_ns - step.skew_ns, FAR_NS);

        if (i > 0 && ns < step.ns)
            jump_ns = MIN(jump_ns, step.ns);
        else if (i + 1 == count || ns < step_at(clock, i + 1).ns)
            g_array_append_val(moments, ns);
    }
    if (moments->len == before)
        g_array_append_val(moments, jump_ns);
}

static long zone_at(int64_t seconds)
{
    struct tm date = {0};

    localtime_r(&(time_t){seconds}, &date);
    return date.tm_gmtoff;
}

/* The zone is that of the day before or of the day after. Around a change, both or neither fit. */
static void add_date(struct wall_clock clock, const struct wall_time *time, int64_t seconds,
                     GArray *moments)
{
    const long zones[] = {zone_at(seconds - DAY_SECONDS), zone_at(seconds + DAY_SECONDS)};

    if (time->has_zone) {
        add_moments(clock, (seconds - time->zone_seconds) * SECOND + time->ns, moments);
        return;
    }
    for (int i = 0; i < 1 + (zones[0] != zones[1]); i++)
        if (zone_at(seconds - zones[i]) == zones[i])
            add_moments(clock, (seconds - zones[i]) * SECOND + time->ns, moments);
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

static void sort_uniquely(GArray *numbers)
{
    guint count = 0;

    g_array_sort(numbers, compare_numbers);
    for (guint i = 0; i < numbers->len; i++)
        if (!count ||
            g_array_index(numbers, int64_t, count - 1) != g_array_index(numbers, int64_t, i))
            g_array_index(numbers, int64_t, count++) = g_array_index(numbers, int64_t, i);
    g_array_set_size(numbers, count);
}

/* Every day that the clock showed, with room for zones. A step may have skipped years. */
static void add_days(struct wall_clock clock, const struct wall_time *time,
                     struct trace_extent kept, GArray *moments)
{
    const size_t count = MAX(clock.census->step_count, 1);
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(int64_t));

    for (size_t i = 0; i < count; i++) {
        const int64_t from_ns = i ? step_at(clock, i).ns : kept.start_ns;
        const int64_t to_ns = i + 1 < count ? step_at(clock, i + 1).ns - 1 : kept.end_ns;

        for (int64_t day = wall_at(clock, from_ns) / SECOND / DAY_SECONDS - 2;
             day <= wall_at(clock, to_ns) / SECOND / DAY_SECONDS + 2; day++)
            g_array_append_val(days, day);
    }
    sort_uniquely(days);
    for (guint i = 0; i < days->len; i++)
        add_date(clock, time, g_array_index(days, int64_t, i) * DAY_SECONDS + time->seconds,
                 moments);
}

static GArray *those_within(const GArray *moments, int64_t precision_ns, struct trace_extent extent)
{
    GArray *within = g_array_new(FALSE, FALSE, sizeof(int64_t));

    for (guint i = 0; i < moments->len; i++) {
        const int64_t ns = g_array_index(moments, int64_t, i);

        if (ns + precision_ns >= extent.start_ns && ns <= extent.end_ns)
            g_array_append_val(within, ns);
    }
    return within;
}

static bool is_only(const GArray *moments, int64_t *ns)
{
    if (moments->len == 1)
        *ns = g_array_index(moments, int64_t, 0);
    return moments->len == 1;
}

static bool find_nearest(const GArray *moments, const struct wall_search *search, int64_t *ns)
{
    for (guint i = 0; search->direction && i < moments->len; i++) {
        *ns = g_array_index(moments, int64_t, search->direction > 0 ? i : moments->len - 1 - i);
        if (search->direction > 0 ? *ns > search->known_ns : *ns < search->known_ns)
            return true;
    }
    return false;
}

static bool refuse_ambiguous(struct wall_clock clock, const GArray *moments,
                             struct trace_extent kept, char error[TRACE_ERROR_SIZE])
{
    g_autoptr(GString) list = g_string_new(NULL);

    for (guint i = moments->len - MIN(moments->len, MAX_LISTED); i < moments->len; i++) {
        const int64_t ns = g_array_index(moments, int64_t, i);

        g_string_append_printf(list, "%s'%s' (%" PRId64 "ms)", list->len ? ", " : "",
                               wall_format(wall_at(clock, ns), WALL_ZONED).text,
                               MAX(ns, 0) / 1000000);
    }
    return trace_fail(error,
                      "it is ambiguous: the trace, which runs %s, has it %u times. Give one "
                      "of these%s: %s",
                      wall_range(clock, kept).text, moments->len,
                      moments->len > MAX_LISTED ? ", or an earlier date" : "", list->str);
}

bool wall_find(struct wall_clock clock, const struct wall_time *time,
               const struct wall_search *search, int64_t *trace_ns, char error[TRACE_ERROR_SIZE])
{
    g_autoptr(GArray) moments = g_array_new(FALSE, FALSE, sizeof(int64_t));

    /* Time that has really passed, whatever was done to the clock meanwhile. */
    if (time->sort == WALL_AGO) {
        *trace_ns = bounded((__int128)clock.summary->end_ns + g_get_real_time() * 1000 -
                                clock.summary->end_realtime_ns - time->ns,
                            FAR_NS);
        return true;
    }
    if (time->sort == WALL_DATE)
        add_date(clock, time, time->seconds, moments);
    else
        add_days(clock, time, search->kept, moments);
    sort_uniquely(moments);

    g_autoptr(GArray) kept = those_within(moments, time->precision_ns, search->kept);
    g_autoptr(GArray) likely = those_within(kept, time->precision_ns, search->likely);
    if (time->sort == WALL_TIME_OF_DAY && !is_only(kept, trace_ns) &&
        find_nearest(moments, search, trace_ns))
        return true;
    if (is_only(kept, trace_ns) || is_only(likely, trace_ns))
        return true;
    if (kept->len)
        return refuse_ambiguous(clock, kept, search->kept, error);
    if (time->sort == WALL_DATE && moments->len) {
        *trace_ns = g_array_index(moments, int64_t, 0);
        return true;
    }
    return trace_fail(error, "%s the trace, which runs %s",
                      moments->len ? "it lies outside" : "the change to summer time skips it in",
                      wall_range(clock, search->kept).text);
}
