/* Intervals with times of their own. They may overlap anything, so they have a table apart. */
#include "analysis/analysis.h"
#include "analysis/histogram.h"
#include "libtrace/include/gpu.h"

enum { START = 1, END = 2, FIRST_OWN_FIELD = 3 };

struct intervals {
    const struct trace_name *name;
    trace_sum total_ns;
    trace_sum calls; /* A field "count" says how many calls one interval stands for. */
    uint64_t cut;
    uint64_t untimed;     /* Left out: a time is unknown, or the end is before the start. */
    uint64_t corrections; /* Of events with this name. */
    bool has_cut_calls;
    struct histogram durations;
};

static void on_interval(void *context, struct replay_thread *thread,
                        const struct trace_event *event)
{
    const union trace_arg *args = event->args;
    struct intervals *intervals = ELEMENT(context, struct intervals, event->name->index);
    int64_t duration_ns;

    (void)thread;
    if (event->type == TRACE_CORRECTION) {
        intervals->corrections++;
        return;
    }
    if (gpu_is_work(event))
        return;
    if (args[START].i == TRACE_NO_TIME || args[END].i == TRACE_NO_TIME ||
        __builtin_sub_overflow(args[END].i, args[START].i, &duration_ns) || duration_ns < 0) {
        intervals->untimed++;
        return;
    }

    int count = event->arg_count > FIRST_OWN_FIELD ? trace_field_index(event->kind, "count") : -1;
    bool is_cut = event->flags & TRACE_CLIPPED;
    intervals->name = event->name;
    intervals->cut += is_cut;
    intervals->has_cut_calls |= is_cut && count >= 0;
    intervals->total_ns += duration_ns;
    intervals->calls +=
        count >= 0 && event->kind->fields[count].type == TRACE_UINT ? args[count].u : 1;
    histogram_add(&intervals->durations, duration_ns);
}

static void clear_intervals(struct intervals *intervals)
{
    histogram_clear(&intervals->durations);
}

static void *start(struct report *report)
{
    GArray *by_name = REPORT_ARRAY(report, struct intervals, clear_intervals);

    replay_add(report->replay, &(struct replay_consumer){.context = by_name,
                                                         .types = REPLAY_BIT(TRACE_INTERVAL) |
                                                                  REPLAY_BIT(TRACE_CORRECTION),
                                                         .event = on_interval});
    return by_name;
}

/* A replay cannot go back to the event that a correction names. */
static void admit_corrections(GArray *by_name, struct report *report)
{
    uint64_t count = 0;

    for (const struct cell *cell = NULL; (cell = cells_next(&report->spans, cell));)
        count += ELEMENT(by_name, struct intervals, cell_name_index(cell))->corrections;
    if (count)
        put_int(report_unknown(report, "spans", "corrected_spans"), "count", count);
}

static void conclude(void *state, struct report *report)
{
    GArray *by_name = state;
    json_t *list = report_list(report, "intervals");
    uint64_t untimed = 0;
    bool has_cut_calls = false;

    for (guint i = 0; i < by_name->len; i++) {
        const struct intervals *intervals = &g_array_index(by_name, struct intervals, i);

        untimed += intervals->untimed;
        has_cut_calls |= intervals->has_cut_calls;
        if (!intervals->name)
            continue;

        json_t *row = report_row(list);
        put_name(row, "name", intervals->name);
        put_int(row, "count", intervals->durations.count);
        put_int(row, "calls", intervals->calls);
        put_int(row, "total_ns", intervals->total_ns);
        put_int(row, "cut", intervals->cut);
        histogram_describe(&intervals->durations, row);
    }
    report_sort_named(list, "total_ns");
    admit_corrections(by_name, report);
    if (has_cut_calls)
        report_unknown(report, "intervals", "cut_intervals");
    if (untimed)
        put_int(report_unknown(report, "intervals", "untimed_intervals"), "count", untimed);
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    GArray *by_name = state;

    (void)report;
    for (guint i = 0; i < partial->names->len; i++) {
        struct intervals *intervals = OF_NAME(partial, by_name, struct intervals, i);

        if (partial_number(partial, intervals->name != NULL))
            intervals->name = partial_name(partial, i);
        intervals->has_cut_calls |= partial_number(partial, intervals->has_cut_calls) != 0;
        PARTIAL_ADD(partial, intervals->total_ns);
        PARTIAL_ADD(partial, intervals->calls);
        PARTIAL_ADD(partial, intervals->cut);
        PARTIAL_ADD(partial, intervals->untimed);
        PARTIAL_ADD(partial, intervals->corrections);
        merge_histogram(partial, &intervals->durations);
    }
}

const struct analysis intervals_analysis = {start, conclude, merge};
