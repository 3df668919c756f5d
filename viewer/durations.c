#include "viewer/durations.h"

#include "analysis/analysis.h"
#include "analysis/histogram.h"
#include "libtrace/include/compare.h"
#include "libtrace/include/gpu.h"

enum { MOST_LISTED = 50, MOST_NAMES = 1000, FEW = 5 };

struct instance {
    int64_t duration_ns, begin_ns;
    int64_t drawn_ns; /* It is on its band then. A task may have begun on another. */
    uint32_t band;
    bool is_cut;
};

struct named {
    const struct trace_name *name;
    struct histogram histogram;
    trace_sum self_ns;
    uint64_t cut;
    GArray *slowest; /* struct instance, the longest first. */
};

struct durations {
    const struct durations_query *query;
    struct legend *legend;
    GArray *spans, *intervals; /* struct named, by name */
};

static void clear_named(void *pointer)
{
    struct named *named = pointer;

    histogram_clear(&named->histogram);
    g_clear_pointer(&named->slowest, g_array_unref);
}

/* Returns its copy in the list of the slowest, or NULL. */
static struct instance *take(const struct durations_query *query, struct named *named,
                             const struct instance *instance)
{
    const int64_t ns = instance->duration_ns;

    histogram_add(&named->histogram, ns);
    named->cut += instance->is_cut;
    if (ns < query->least_ns || ns > query->most_ns)
        return NULL;
    if (!named->slowest)
        named->slowest = ZEROED_ARRAY(struct instance);

    GArray *slowest = named->slowest;
    guint at = slowest->len;
    while (at > 0 && g_array_index(slowest, struct instance, at - 1).duration_ns < ns)
        at--;
    if (at == MOST_LISTED)
        return NULL;
    g_array_set_size(slowest, MIN(slowest->len, MOST_LISTED - 1));
    return &g_array_index(g_array_insert_vals(slowest, at, instance, 1), struct instance, at);
}

/* It counts what the report's profile counts. */
static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct durations *durations = context;
    struct named *named = ELEMENT(durations->spans, struct named, span->name->index);

    named->name = span->name;
    named->self_ns += span->self_ns;
    if (!span->ending || is_only_touched(thread, span))
        return;

    struct instance *listed =
        take(durations->query, named,
             &(struct instance){span->earlier_ns + thread->now_ns - span->entered_ns,
                                span->begin_ns, span->entered_ns,
                                .is_cut = span->flags & (TRACE_TRUNCATED | TRACE_CLIPPED)});
    if (listed)
        listed->band =
            legend_band(durations->legend,
                        (struct band){legend_thread_row(durations->legend, thread->thread, false),
                                      BAND_SPAN, span - thread->stack - 1, false});
}

static void on_interval(void *context, struct replay_thread *thread,
                        const struct trace_event *event)
{
    struct durations *durations = context;
    struct named *named = ELEMENT(durations->intervals, struct named, event->name->index);
    const uint64_t track = event->args[0].u;
    const int64_t start_ns = event->args[1].i, end_ns = event->args[2].i;
    int64_t ns;

    if (start_ns == TRACE_NO_TIME || end_ns == TRACE_NO_TIME ||
        __builtin_sub_overflow(end_ns, start_ns, &ns) || ns < 0)
        return;
    named->name = event->name;
    named->self_ns += ns;

    struct instance *listed =
        take(durations->query, named,
             &(struct instance){ns, start_ns, CLAMP(start_ns, 0, event->time_ns),
                                .is_cut = event->flags & TRACE_CLIPPED});
    if (!listed)
        return;

    uint32_t row = track ? legend_track_row(durations->legend, thread->thread->process, track,
                                            gpu_title_of(event).text)
                         : LEGEND_NONE;
    if (row == LEGEND_NONE)
        row = legend_thread_row(durations->legend, thread->thread, false);
    listed->band = legend_band(durations->legend, (struct band){row, BAND_INTERVAL, 0, false});
}

static bool is_dull(const struct named *named)
{
    return named->histogram.count < FEW || is_setup(named->name);
}

/* The first is shown unless the user chooses, so those that make no histogram come last. */
static int compare_named(const void *left, const void *right)
{
    const struct named *a = *(void *const *)left, *b = *(void *const *)right;

    return COMPARE(is_dull(a), is_dull(b)) ?: COMPARE(b->self_ns, a->self_ns);
}

/* A name's spans go before its intervals. */
static GPtrArray *rank_names(struct durations *durations)
{
    GPtrArray *ranked = g_ptr_array_new();

    for (guint i = 0; i < MAX(durations->spans->len, durations->intervals->len); i++) {
        struct named *named =
            i < durations->spans->len ? &g_array_index(durations->spans, struct named, i) : NULL;

        if ((!named || !named->histogram.count) && i < durations->intervals->len)
            named = &g_array_index(durations->intervals, struct named, i);
        if (named && named->histogram.count)
            g_ptr_array_add(ranked, named);
    }
    g_ptr_array_sort(ranked, compare_named);
    return ranked;
}

static json_t *describe_name(const struct named *named)
{
    json_t *json = json_object();

    put_name(json, "name", named->name);
    put_int(json, "count", named->histogram.count);
    return json;
}

static json_t *describe_chosen(const struct named *named)
{
    json_t *json = describe_name(named), *slowest = json_array();

    put_int(json, "cut", named->cut);
    histogram_describe(&named->histogram, json);
    histogram_list(&named->histogram, json);
    for (guint i = 0; named->slowest && i < named->slowest->len; i++) {
        const struct instance *instance = &g_array_index(named->slowest, struct instance, i);
        json_t *row = report_row(slowest);

        put_int(row, "duration_ns", instance->duration_ns);
        put_int(row, "begin_ns", instance->begin_ns);
        put_int(row, "drawn_ns", instance->drawn_ns);
        put_if_known(row, "band", instance->band != LEGEND_NONE, instance->band);
        put_bool(row, "cut", instance->is_cut);
    }
    json_object_set_new(json, "slowest", slowest);
    return json;
}

static json_t *describe(struct durations *durations, const struct replay *replay)
{
    g_autoptr(GPtrArray) ranked = rank_names(durations);
    const char *wanted = durations->query->name;
    json_t *names = json_array(), *chosen = NULL;
    struct replay_totals totals;

    replay_count(replay, &totals);
    for (guint i = 0; i < ranked->len; i++) {
        const struct named *named = ranked->pdata[i];
        g_autofree char *text = g_utf8_make_valid(named->name->text, -1);

        if (i < MOST_NAMES)
            json_array_append_new(names, describe_name(named));
        if (!chosen && (!wanted || g_str_equal(text, wanted)))
            chosen = describe_chosen(named);
    }
    return json_pack("{so si so* sI}", "names", names, "name_count", (int)ranked->len, "chosen",
                     chosen, "dropped", (json_int_t)totals.dropped);
}

json_t *durations_build(const char *directory, struct legend *legend,
                        const struct replay_options *how, const struct durations_query *query,
                        char error[TRACE_ERROR_SIZE])
{
    g_autoptr(GArray) spans = ZEROED_ARRAY(struct named);
    g_autoptr(GArray) intervals = ZEROED_ARRAY(struct named);
    struct durations durations = {query, legend, spans, intervals};
    struct replay_options options = *how;
    json_t *answer = NULL;

    options.without_matching = true;

    struct replay *replay = replay_open(directory, &options, error);
    if (!replay)
        return NULL;
    g_array_set_clear_func(spans, clear_named);
    g_array_set_clear_func(intervals, clear_named);
    replay_add(replay, &(struct replay_consumer){.context = &durations,
                                                 .types = REPLAY_BIT(TRACE_INTERVAL),
                                                 .event = on_interval,
                                                 .roles = REPLAY_ALL,
                                                 .leave = on_leave});
    if (replay_run(replay) == REPLAY_CANCELLED)
        trace_fail(error, "cancelled");
    else
        answer = describe(&durations, replay);
    replay_close(replay);
    return answer;
}
