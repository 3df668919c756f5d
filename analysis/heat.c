/*
 * Time is painted whenever a thread changes what it does. Some of the account is known only later:
 * polls, the kernel's counts, and lost switches. Such time is moved afterwards, in the newest cells
 * that can give it.
 */
#include "analysis/heat.h"

#include "analysis/course.h"
#include "analysis/sleepers.h"

static enum heat_part part_of(int account_part)
{
    switch (account_part) {
    case TRACE_WORKING:
        return HEAT_WORK;
    case TRACE_RUNTIME:
        return HEAT_RUNTIME;
    case ACCOUNT_PREEMPTED:
        return HEAT_PREEMPTED;
    case ACCOUNT_UNKNOWN:
        return HEAT_UNKNOWN;
    default:
        return HEAT_WAITING;
    }
}

static struct heat_cell *cell_at(const struct heat_row *row, guint index)
{
    return &g_array_index(row->cells, struct heat_cell, index);
}

static uint64_t column_at(const struct heat *heat, int64_t ns)
{
    return (uint64_t)MAX(ns - heat->origin_ns, 0) / (uint64_t)heat->column_ns;
}

static void flush(struct heat_row *row)
{
    for (int part = 0; part < HEAT_PARTS && row->cells->len > 0; part++) {
        cell_at(row, row->cells->len - 1)->ns[part] += (float)row->open_ns[part];
        row->total_ns[part] += row->open_ns[part];
        row->open_ns[part] = 0;
    }
}

static void widen_row(struct heat_row *row)
{
    g_autoptr(GArray) narrow = row->cells;

    flush(row);
    row->cells = ZEROED_ARRAY(struct heat_cell);
    for (guint i = 0; i < narrow->len; i++) {
        struct heat_cell *wide =
            ELEMENT(row->cells, struct heat_cell, (i + row->first_column % 2) / 2);

        for (int part = 0; part < HEAT_PARTS; part++)
            wide->ns[part] += g_array_index(narrow, struct heat_cell, i).ns[part];
    }
    row->first_column /= 2;
    row->open_until_ns = INT64_MIN;
}

static void widen(struct heat *heat)
{
    heat->column_ns *= 2;
    heat->cell_count = 0;
    for (guint i = 0; i < heat->rows->len; i++) {
        struct heat_row *row = heat->rows->pdata[i];

        if (row) {
            widen_row(row);
            heat->cell_count += row->cells->len;
        }
    }
}

/* Opens the cell that holds the row's painted_ns. */
static void open_cell(struct heat *heat, struct heat_row *row)
{
    uint64_t column;

    flush(row);
    while ((column = column_at(heat, row->painted_ns)) >= heat->most_columns ||
           (heat->cell_count >= HEAT_MAX_CELLS && column > 0))
        widen(heat);
    if (row->cells->len == 0)
        row->first_column = column;
    heat->cell_count -= row->cells->len;
    grown(row->cells, column - row->first_column);
    heat->cell_count += row->cells->len;
    if (__builtin_add_overflow(heat->origin_ns, (trace_sum)(column + 1) * heat->column_ns,
                               &row->open_until_ns))
        row->open_until_ns = INT64_MAX;
}

/* Up to the thread's now_ns. */
static inline void paint(struct heat *heat, struct heat_row *row)
{
    const int64_t to_ns = row->thread->now_ns;
    const enum heat_part part = part_of(
        row->activity == TRACE_WORKING && row->is_preempted ? ACCOUNT_PREEMPTED : row->activity);

    if (row->activity == TRACE_UNCLASSIFIED)
        row->painted_ns = MAX(row->painted_ns, to_ns);
    while (row->painted_ns < to_ns) {
        if (row->painted_ns >= row->open_until_ns)
            open_cell(heat, row);

        int64_t next_ns = MIN(to_ns, row->open_until_ns);
        row->open_ns[part] += next_ns - row->painted_ns;
        row->painted_ns = next_ns;
    }
}

/* Takes `ns` of a part from the cells since `first`, or from more if these lack it, and gives it to
 * the other parts by their `shares`. */
static void move(struct heat_row *row, guint first, enum heat_part from, double ns,
                 const double shares[HEAT_PARTS])
{
    guint at = row->cells->len;
    double held_ns = 0;

    while (at > 0 && (at > first || held_ns < ns))
        held_ns += cell_at(row, --at)->ns[from];
    for (; at < row->cells->len && held_ns > 0; at++) {
        struct heat_cell *cell = cell_at(row, at);
        double moved_ns = cell->ns[from] * MIN(ns / held_ns, 1);

        cell->ns[from] -= (float)moved_ns;
        for (int part = 0; part < HEAT_PARTS; part++)
            cell->ns[part] += (float)(moved_ns * shares[part]);
    }
}

/* Makes the row agree with its account, which has changed its mind about the time from from_ns. */
static void amend(struct heat *heat, struct heat_row *row, int64_t from_ns)
{
    const struct account account = account_of(row->thread);
    int64_t wanted_ns[HEAT_PARTS] = {0};
    double shares[HEAT_PARTS], missing_ns = 0;

    paint(heat, row);
    flush(row);
    for (int part = TRACE_WORKING; part < ACCOUNT_PARTS; part++)
        wanted_ns[part_of(part)] += account.ns[part];
    for (int part = 0; part < HEAT_PARTS; part++)
        missing_ns += shares[part] = (double)MAX(wanted_ns[part] - row->total_ns[part], 0);
    if (missing_ns == 0)
        return;
    for (int part = 0; part < HEAT_PARTS; part++)
        shares[part] /= missing_ns;

    const uint64_t column = CLAMP(column_at(heat, from_ns), row->first_column, HEAT_MAX_COLUMNS);
    for (int part = 0; part < HEAT_PARTS; part++) {
        if (row->total_ns[part] > wanted_ns[part])
            move(row, column - row->first_column, part,
                 (double)(row->total_ns[part] - wanted_ns[part]), shares);
        row->total_ns[part] = wanted_ns[part];
    }
}

static void take_counts(struct heat *heat)
{
    struct heat_row *row = g_steal_pointer(&heat->counted);

    if (!row)
        return;
    amend(heat, row, row->counted_ns);
    row->counted_ns = row->painted_ns;
}

static void take_polls(struct heat *heat, struct heat_row *row, int64_t from_ns)
{
    if (row->polled_until_ns == row->thread->polled_until_ns)
        return;
    row->polled_until_ns = row->thread->polled_until_ns;
    amend(heat, row, from_ns);
}

/* The selection's first moment is the origin, and the columns are made to fit the rest of it. */
static void lay_out(struct heat *heat, int64_t origin_ns)
{
    const struct selection *selection = heat->options.replay.selection;
    struct trace_summary summary;

    trace_summarize(replay_reader(heat->report.replay), &summary);

    int64_t end_ns = selection ? selection_end_ns(selection, summary.end_ns) : summary.end_ns;
    heat->origin_ns = origin_ns;
    heat->column_ns = MAX(end_ns - origin_ns, 0) / heat->most_columns + 1;
}

static struct heat_row *add_row(struct heat *heat, const struct replay_thread *thread)
{
    struct heat_row *row = g_new(struct heat_row, 1);

    if (heat->rows->len == 0)
        lay_out(heat, thread->now_ns);
    *row = (struct heat_row){.thread = thread,
                             .cells = ZEROED_ARRAY(struct heat_cell),
                             .open_until_ns = INT64_MIN,
                             .painted_ns = thread->now_ns,
                             .counted_ns = thread->now_ns};
    return *pointer_at(heat->rows, thread->thread->index) = row;
}

static inline struct heat_row *row_of(const struct heat *heat, const struct replay_thread *thread)
{
    return thread->thread->index < heat->rows->len ? heat->rows->pdata[thread->thread->index]
                                                   : NULL;
}

static void on_activity(void *context, struct replay_thread *thread, enum trace_activity activity)
{
    struct heat *heat = context;
    struct heat_row *row = row_of(heat, thread) ?: add_row(heat, thread);

    take_counts(heat);
    take_polls(heat, row, thread->polled_until_ns - thread->polled_ns);
    paint(heat, row);
    row->activity = activity;
    row->is_preempted = thread->cpu_state == TRACE_CPU_PREEMPTED;
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct heat *heat = context;
    struct heat_row *row = row_of(heat, thread);

    take_counts(heat);
    if (!row)
        return;
    if (event->type == TRACE_INTERVAL) {
        take_polls(heat, row, trace_event_extent(event).start_ns);
    } else if (event->type == TRACE_CPU_USE) {
        heat->counted = row;
    } else if (event->type == TRACE_CPU_STATE) {
        paint(heat, row);
        row->is_preempted = event->args[0].u == TRACE_CPU_PREEMPTED;
    }
}

static void on_joined(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct heat_row *row = row_of(context, thread);

    if (row)
        row->joined_ns += span->self_ns;
}

static void free_row(void *row)
{
    if (row)
        g_array_unref(((struct heat_row *)row)->cells);
    g_free(row);
}

struct heat *heat_open(const char *directory, const struct replay_options *options,
                       uint32_t most_columns, char error[TRACE_ERROR_SIZE])
{
    struct heat *heat = g_new(struct heat, 1);

    *heat = (struct heat){.rows = g_ptr_array_new_with_free_func(free_row),
                          .column_ns = 1,
                          .steps = json_array(),
                          .options.replay = *options,
                          .most_columns = most_columns};
    heat->options.replay.without_matching = true;
    if (!report_open(&heat->report, directory, &heat->options, error)) {
        heat_close(heat);
        return NULL;
    }
    heat->course = course_analysis.start(&heat->report);
    /* Samples only bring on take_counts() soon. */
    replay_add(heat->report.replay,
               &(struct replay_consumer){
                   .context = heat,
                   .types = REPLAY_BIT(TRACE_INTERVAL) | REPLAY_BIT(TRACE_CPU_USE) |
                            REPLAY_BIT(TRACE_CPU_STATE) | REPLAY_BIT(TRACE_SAMPLE),
                   .event = on_event,
                   .roles = REPLAY_BIT(REPLAY_JOIN),
                   .leave = on_joined,
                   .activity = on_activity,
               });
    return heat;
}

void heat_close(struct heat *heat)
{
    report_close(&heat->report);
    g_ptr_array_unref(heat->rows);
    json_decref(heat->steps);
    g_free(heat);
}

void heat_settle(struct heat *heat)
{
    take_counts(heat);
    replay_settle(heat->report.replay);
    replay_count(heat->report.replay, &heat->report.totals);
    for (guint i = 0; i < heat->rows->len; i++) {
        struct heat_row *row = heat->rows->pdata[i];

        if (row)
            amend(heat, row, row->counted_ns);
    }
}

static bool only_joins(const struct heat_row *row)
{
    const struct replay_thread *thread = row->thread;
    const struct replay_span *top = &thread->stack[thread->depth];
    const int64_t open_ns = thread->selected && top->role == REPLAY_JOIN ? top->self_ns : 0;

    return (double)(row->joined_ns + open_ns) >= OVERSEER_SHARE * (double)recorded_ns(thread);
}

/* By the report's rules. Where those ask for a profile, replay_shows_work() stands in. */
static void find_helpers(struct heat *heat)
{
    struct trace_jobs *jobs = jobs_find(heat->report.replay);
    g_autoptr(GPtrArray) threads = report_threads(&heat->report);
    g_autoptr(GPtrArray) by_job = threads_by_job(jobs, threads);
    g_autoptr(GHashTable) sleepers = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < by_job->len; i++) {
        const GPtrArray *own = by_job->pdata[i];

        sleepers_find(&heat->report, own, sleepers);
        for (guint k = 0; k < own->len; k++) {
            const struct replay_thread *thread = own->pdata[k];
            struct heat_row *row = row_of(heat, thread);

            if (row)
                row->is_helper =
                    only_joins(row) || sleepers_is_unseen(thread, jobs_at(jobs, i)->has_ranks) ||
                    (g_hash_table_contains(sleepers, thread) && !replay_shows_work(thread));
        }
    }
    jobs_free(jobs);
}

void heat_conclude(struct heat *heat)
{
    heat_settle(heat);
    find_helpers(heat);
    course_conclude_anew(heat->course, &heat->report);
    json_decref(heat->steps);
    heat->steps = json_deep_copy(json_object_get(heat->report.root, "steps"));
}

struct heat *heat_read(const char *directory, const struct replay_options *options,
                       uint32_t most_columns, char error[TRACE_ERROR_SIZE])
{
    struct heat *heat = heat_open(directory, options, most_columns, error);

    if (!heat)
        return NULL;
    if (replay_run(heat->report.replay) != REPLAY_DONE) {
        trace_fail(error, "cancelled");
        heat_close(heat);
        return NULL;
    }
    heat_conclude(heat);
    return heat;
}
