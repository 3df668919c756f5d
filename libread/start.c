/* Checks what a reader is asked for, and starts the replay that will give it. */
#include <errno.h>
#include <string.h>

#include "libread/arguments.h"
#include "libread/reader.h"

enum { MAX_PROBLEMS = 100 }; /* That wait to be told. */

static const struct table *const tables[] = {
    &spans_table,   &events_table, &intervals_table, &messages_table, &counters_table,
    &samples_table, &states_table, &threads_table,   &streams_table,
};

static const struct table *find_table(const char *name, char error[TRACE_ERROR_SIZE])
{
    g_autoptr(GString) known = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (g_strcmp0(tables[i]->name, name) == 0)
            return tables[i];
        g_string_append_printf(known, "%s%s", i ? ", " : "", tables[i]->name);
    }
    trace_fail(error, "there is no table \"%s\"; there are: %s", name ?: "", known->str);
    return NULL;
}

static const struct column_plan *find_plan(const struct table *table, const char *name)
{
    for (const struct column_plan *plan = table->columns; plan->name; plan++) {
        if (g_str_equal(plan->name, name))
            return plan;
    }
    return NULL;
}

static bool refuse_column(const struct table *table, const char *name, char error[TRACE_ERROR_SIZE])
{
    g_autoptr(GString) known = g_string_new(NULL);

    for (const struct column_plan *plan = table->columns; plan->name; plan++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", plan->name);
    return trace_fail(error, "the table of %s has no column \"%s\"; it has: %s", table->name, name,
                      known->str);
}

static void add_column(struct cr_reader *reader, const struct column_plan *plan)
{
    if (cr_read_column(reader, plan->name))
        return;
    g_ptr_array_add(reader->columns, column_new(plan));
    reader->batch.columns = (const struct cr_column *const *)reader->columns->pdata;
    reader->batch.column_count++;
}

static bool add_columns(struct cr_reader *reader, char error[TRACE_ERROR_SIZE])
{
    const struct table *table = reader->scan.table;
    char **names = reader->scan.query.columns;

    for (const struct column_plan *plan = table->columns; !names && plan->name; plan++)
        add_column(reader, plan);
    for (; names && *names; names++) {
        const struct column_plan *plan = find_plan(table, *names);

        if (!plan)
            return refuse_column(table, *names, error);
        add_column(reader, plan);
    }
    return true;
}

static bool check_query(const struct table *table, const struct query *query,
                        char error[TRACE_ERROR_SIZE])
{
    const struct selection *selection = &query->selection;
    bool is_part = query->part_from_ns || query->next_part_ns;

    if (!table->cell_count && (query->columns || query->shortest_ns || is_part))
        return trace_fail(error, "columns, longer-than and part are not for a visitor");
    if (query->shortest_ns && !find_plan(table, "duration_ns"))
        return trace_fail(error, "longer-than: %s have no duration", table->name);
    if (table->timing == TIMING_NEWEST && (selection->words || query->names.patterns))
        return trace_fail(error, "%s can be selected only by host", table->name);
    if (table->timing >= TIMING_TOTALS && (is_part || query->follow))
        return trace_fail(error, "%s cannot be followed, or read in parts", table->name);
    if (!is_part)
        return true;
    /* Each of these would cut a task or span where one part cannot know of it. */
    if (query->follow || selection->last_ns || selection->measured || selection->phases ||
        selection->tids.count || selection->threads)
        return trace_fail(error, "part does not go with follow, last, measured, phase or threads");
    int64_t first_ns = query->part_from_ns ?: query->next_part_ns;
    return (first_ns > selection->from_ns &&
            (!selection->has_to ||
             MAX(query->part_from_ns, query->next_part_ns) <= selection->to_ns)) ||
           trace_fail(error, "a part's times must lie after from, and not after until");
}

static void on_problem(void *context, enum trace_problem kind, const char *message)
{
    struct cr_reader *reader = context;

    if (kind == TRACE_UNFINISHED || reader->scan.query.skips_damage ||
        reader->scan.table->timing == TIMING_NEWEST || reader->problems.length == MAX_PROBLEMS)
        return;

    size_t size = strlen(message) + 1;
    struct problem *problem = g_malloc(sizeof *problem + size);
    problem->status = kind == TRACE_DAMAGE ? CR_READ_DAMAGE : CR_READ_DELETED;
    memcpy(problem->message, message, size);
    g_queue_push_tail(&reader->problems, problem);
}

static bool wants_host(const void *hosts, const char *host)
{
    return globs_match(hosts, host);
}

static void plan_window(struct cr_reader *reader, struct replay_options *how)
{
    struct scan *scan = &reader->scan;
    const struct query *query = &scan->query;
    struct selection *replayed = &reader->replayed;

    *replayed = query->selection;
    scan->starts = (struct trace_extent){query->part_from_ns ?: INT64_MIN,
                                         query->next_part_ns ? query->next_part_ns - 1 : INT64_MAX};
    switch (scan->table->timing) {
    case TIMING_MOMENTS:
        how->whole = query->part_from_ns || query->next_part_ns ? &query->selection : NULL;
        how->continued = query->next_part_ns;
        replayed->from_ns = query->part_from_ns ?: replayed->from_ns;
        replayed->to_ns = query->next_part_ns ? scan->starts.end_ns : replayed->to_ns;
        replayed->has_to |= how->continued;
        break;
    case TIMING_LASTING:
        /* What the replay makes up at its start then lies outside the part. */
        if (query->part_from_ns && !scan->table->needs_history)
            replayed->from_ns = query->part_from_ns - 1;
        break;
    case TIMING_MATCHED:
        scan->starts.start_ns = MAX(scan->starts.start_ns, replayed->from_ns);
        scan->starts.end_ns =
            MIN(scan->starts.end_ns, replayed->has_to ? replayed->to_ns : INT64_MAX);
        replayed->from_ns = replayed->last_ns = replayed->has_to = 0;
        break;
    case TIMING_NEWEST:
    case TIMING_TOTALS:
        break;
    }
}

static bool start_scan(struct cr_reader *reader, const char *directory,
                       char error[TRACE_ERROR_SIZE])
{
    struct scan *scan = &reader->scan;
    const struct table *table = scan->table;
    const struct query *query = &scan->query;
    struct replay_options how = {.selection = &reader->replayed,
                                 .follow = query->follow,
                                 .with_cpu = table->with_cpu,
                                 .without_matching = !table->consumer.message,
                                 .on_problem = on_problem,
                                 .context = reader};

    /* Any host may open a measurement interval. */
    if (query->hosts.patterns && how.without_matching && !query->selection.measured)
        how.hosts = (struct trace_hosts){wants_host, &query->hosts};
    plan_window(reader, &how);
    scan->replay = replay_open(directory, &how, error);
    if (!scan->replay)
        return false;
    job_ids_init(&scan->job_ids, scan->replay, directory, how.hosts);
    reader->from_ns = query->selection.from_ns;
    if (query->selection.last_ns) {
        struct trace_summary summary;

        trace_summarize(replay_reader(scan->replay), &summary);
        reader->from_ns = MAX(summary.end_ns - query->selection.last_ns, 0);
    }
    if (table->timing == TIMING_MATCHED)
        scan->starts.start_ns = MAX(scan->starts.start_ns, reader->from_ns);

    struct replay_consumer consumer = table->consumer;
    consumer.context = reader->state = pool_own(&scan->pool, g_malloc0(table->state_size), g_free);
    *(struct scan **)reader->state = scan;
    if (cr_read_column(reader, "args"))
        scan->arguments = arguments_new(scan);
    if (table->start)
        table->start(reader->state);
    replay_add(scan->replay, &consumer);
    return true;
}

static bool holds_trace(const char *directory)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = trace_open(directory, NULL, error);
    bool is_there = reader;

    trace_close(reader);
    return is_there;
}

int reader_start(struct cr_reader *reader, const char *directory, const char *table,
                 const char *const *options, char error[TRACE_ERROR_SIZE])
{
    struct scan *scan = &reader->scan;

    reader->columns = POOL_POINTERS(&scan->pool, (GDestroyNotify)column_free);
    scan->passing = POOL_OWN(&scan->pool, g_string_chunk_new(1 << 16), g_string_chunk_free);
    scan->table = scan->table ?: find_table(table, error);
    if (!scan->table)
        return EINVAL;
    for (; options && *options; options++) {
        if (!query_set(&scan->query, *options, error))
            return EINVAL;
    }
    directory = directory ?: "";
    scan->query.selection.follows = scan->query.follow;
    if (!selection_resolve(&scan->query.selection, directory, error))
        return holds_trace(directory) ? EINVAL : ENOENT;
    if (!check_query(scan->table, &scan->query, error) || !add_columns(reader, error))
        return EINVAL;
    return start_scan(reader, directory, error) ? 0 : ENOENT;
}
