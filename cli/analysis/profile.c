/* Count, total and self time, and the spread of durations, for each name of span or task. */
#include "cli/analysis/analysis.h"
#include "cli/analysis/histogram.h"

enum { MAX_BREAKDOWN_ROWS = 1 << 17 };

struct spread {
    uint64_t cut; /* Truncated or clipped. */
    struct histogram durations;
};

struct profile {
    GArray *threads; /* struct cells, whose `extra` counts the spans of a name on the stack */
    GArray *spreads; /* struct spread, by name */
};

static inline struct cell *cell_of(struct profile *profile, const struct replay_thread *thread,
                                   const struct replay_span *span)
{
    return cells_get(ELEMENT(profile->threads, struct cells, thread->thread->index),
                     cells_key(0, span->name));
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    cell_of(context, thread, span)->extra++;
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct profile *profile = context;
    struct cell *cell = cell_of(profile, thread, span);
    int64_t elapsed_ns = thread->now_ns - span->entered_ns;
    int64_t duration_ns = span->earlier_ns + elapsed_ns;

    /* Under recursion, the outermost span covers the others. */
    cell->total += --cell->extra == 0 ? elapsed_ns : 0;
    cell->self += span->self_ns;
    if (!span->ending)
        return;

    struct spread *spread = ELEMENT(profile->spreads, struct spread, span->name->index);
    if (G_UNLIKELY(span->flags & (TRACE_TRUNCATED | TRACE_CLIPPED))) {
        if (is_only_touched(thread, span))
            return;
        spread->cut++;
    }
    cell->count++;
    histogram_add(&spread->durations, duration_ns);
}

static void *start(struct report *report)
{
    struct profile *profile = g_new(struct profile, 1);

    *profile = (struct profile){report->profiles, ZEROED_ARRAY(struct spread)};
    replay_add(report->replay,
               &(struct replay_consumer){
                   .context = profile, .roles = REPLAY_ALL, .enter = on_enter, .leave = on_leave});
    return profile;
}

static void add_cells(struct cells *sums, const struct cells *parts)
{
    for (const struct cell *part = NULL; (part = cells_next(parts, part));) {
        if (part->count == 0 && part->total == 0)
            continue;

        struct cell *sum = cells_get(sums, part->key);
        sum->count += part->count;
        sum->total += part->total;
        sum->self += part->self;
    }
}

static json_t *add_row(json_t *list, const struct report *report, const struct cell *cell)
{
    json_t *row = report_row(list);

    put_name(row, "name", name_of_cell(report, cell));
    put_int(row, "count", (int64_t)cell->count);
    put_int(row, "total_ns", cell->total);
    put_int(row, "self_ns", cell->self);
    return row;
}

static void write_breakdown(struct report *report)
{
    bool by_rank = report->options->by == REPORT_BY_RANK;
    json_t *list = report_list(report, by_rank ? "by_rank" : "by_thread");
    g_autoptr(GPtrArray) threads = report_threads(report);
    struct cells sums = {0};
    size_t rows = 0;

    for (guint i = 0; i < threads->len; i++) {
        const struct replay_thread *thread = threads->pdata[i];
        const struct replay_thread *next = threads->pdata[MIN(i + 1, threads->len - 1)];
        int32_t rank = thread->thread->process->rank;

        add_cells(&sums, ELEMENT(report->profiles, struct cells, thread->thread->index));
        if (by_rank && next != thread && next->thread->process->rank == rank)
            continue;
        if ((rows += sums.used) > MAX_BREAKDOWN_ROWS) {
            report_note(report, "The breakdown stops at %d rows, before %s. Select fewer ranks.",
                        MAX_BREAKDOWN_ROWS, label_of(thread).text);
            break;
        }

        json_t *group = report_row(list), *spans = json_array();
        if (by_rank)
            json_object_set_new(group, "rank", rank >= 0 ? json_integer(rank) : json_null());
        else
            put_worker(report, group, "worker", thread);
        for (const struct cell *cell = NULL; (cell = cells_next(&sums, cell));)
            add_row(spans, report, cell);
        report_sort(spans, "self_ns");
        json_object_set_new(group, "spans", spans);
        cells_clear(&sums);
    }
    cells_clear(&sums);
}

static void conclude(void *state, struct report *report)
{
    struct profile *profile = state;
    json_t *list = report_list(report, "spans");

    for (guint i = 0; i < profile->threads->len; i++)
        add_cells(&report->spans, &g_array_index(profile->threads, struct cells, i));
    for (const struct cell *cell = NULL; (cell = cells_next(&report->spans, cell));) {
        const struct trace_name *name = name_of_cell(report, cell);
        const struct spread *spread = ELEMENT(profile->spreads, struct spread, name->index);
        json_t *row = add_row(list, report, cell);

        histogram_describe(&spread->durations, row);
        put_int(row, "cut", (int64_t)spread->cut);
        if (name->activity != TRACE_UNCLASSIFIED)
            json_object_set_new(row, "activity", json_string(replay_activity_name(name->activity)));
    }
    report_sort(list, "self_ns");
    if (report->options->by != REPORT_WHOLE)
        write_breakdown(report);
}

static void stop(void *state)
{
    struct profile *profile = state;

    for (guint i = 0; i < profile->spreads->len; i++)
        histogram_clear(&g_array_index(profile->spreads, struct spread, i).durations);
    g_array_unref(profile->spreads);
    g_free(profile);
}

const struct analysis profile_analysis = {start, conclude, stop};
