/* A public reader from opening to closing: it steps a replay, and gathers the rows in batches. */
#include "libread/reader.h"

#include <errno.h>
#include <setjmp.h>
#include <string.h>

enum {
    EVENTS_PER_STEP = 512, /* So that the rows are still in the cache when they become columns. */
    STEPS_PER_CALL = 2048,
    STEPS_PER_VISIT = 128, /* No batch fills up, and the caller may want to watch the summary. */
    BATCH_TEXT_BYTES = 16 << 20,
    MAX_PROBLEMS = 100, /* That wait to be told. */
};

_Static_assert(CR_READ_ERROR_SIZE == TRACE_ERROR_SIZE, "errors are passed on in place");

static const struct table *const tables[] = {
    &spans_table,   &events_table, &intervals_table, &messages_table, &counters_table,
    &samples_table, &states_table, &threads_table,   &streams_table,
};

struct problem {
    enum cr_read_status status;
    char message[];
};

struct cr_reader {
    struct scan scan;
    void *state;               /* The table's. */
    struct selection replayed; /* The query's, with the window that the replay needs. */
    int64_t from_ns;           /* Also for the option "last". */
    struct table of_visitor;
    struct cr_summary summary;
    struct cr_batch batch;
    GPtrArray *columns;
    GQueue problems;
    struct problem *told;
    bool ended, failed;
};

static _Thread_local jmp_buf *escape; /* Set anew by each call, which may come from a visitor. */

void reader_give_up(void)
{
    longjmp(*escape, 1);
}

void scan_grow(struct scan *scan)
{
    size_t capacity = MAX(2 * scan->row_capacity, EVENTS_PER_STEP);
    union cell *cells =
        g_try_realloc_n(scan->cells, capacity, scan->table->cell_count * sizeof *cells);

    if (!cells)
        out_of_memory();
    scan->cells = cells;
    scan->row_capacity = capacity;
}

/* ---- Opening ---- */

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

/* Returns 0 or an errno. */
static int start(struct cr_reader *reader, const char *directory, const char *table,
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

static int start_or_give_up(struct cr_reader *reader, const char *directory, const char *table,
                            const char *const *options, char error[TRACE_ERROR_SIZE])
{
    jmp_buf here, *const outer = escape;

    escape = &here;
    if (setjmp(here)) {
        escape = outer;
        trace_fail(error, "out of memory");
        return ENOMEM;
    }
    int cause = start(reader, directory, table, options, error);
    escape = outer;
    return cause;
}

static struct cr_reader *unless_failed(struct cr_reader *reader, int cause)
{
    if (!cause)
        return reader;
    cr_read_close(reader);
    errno = cause;
    return NULL;
}

struct cr_reader *cr_read_open(const char *directory, const char *table, const char *const *options,
                               char error[CR_READ_ERROR_SIZE])
{
    struct cr_reader *reader = g_new0(struct cr_reader, 1);

    return unless_failed(reader, start_or_give_up(reader, directory, table, options, error));
}

struct cr_reader *cr_read_visit(const char *directory, const struct cr_visitor *visitor,
                                const char *const *options, char error[CR_READ_ERROR_SIZE])
{
    if (visitor->size != sizeof *visitor) {
        trace_fail(error, "the visitor's size is %zu, and this library knows only %zu",
                   visitor->size, sizeof *visitor);
        return unless_failed(NULL, EINVAL);
    }

    struct cr_reader *reader = g_new0(struct cr_reader, 1);
    reader->scan.visitor = *visitor;
    reader->of_visitor = visit_table(visitor);
    reader->scan.table = &reader->of_visitor;
    return unless_failed(reader, start_or_give_up(reader, directory, NULL, options, error));
}

void cr_read_close(struct cr_reader *reader)
{
    if (!reader)
        return;
    job_ids_clear(&reader->scan.job_ids);
    /* One that was left in the middle of a change cannot be taken apart. */
    if (!reader->failed)
        replay_close(reader->scan.replay);
    pool_clear(&reader->scan.pool);
    query_clear(&reader->scan.query);
    while (reader->problems.length)
        g_free(g_queue_pop_head(&reader->problems));
    g_free(reader->told);
    g_free(reader->scan.cells);
    g_free(reader);
}

/* ---- Reading ---- */

/* Returns whether the batch has room for more. */
static bool take_rows(struct cr_reader *reader)
{
    struct scan *scan = &reader->scan;
    size_t text_bytes = 0;

    for (size_t i = 0; i < reader->batch.column_count; i++) {
        struct column *column = reader_column(&reader->batch, i);

        column_fill(column, reader->batch.row_count, scan);
        text_bytes += column->text_bytes;
    }
    reader->batch.row_count += scan->row_count;
    scan->row_count = 0;
    g_string_chunk_clear(scan->passing);
    return reader->batch.row_count < BATCH_ROWS && text_bytes < BATCH_TEXT_BYTES;
}

static bool has_all_its_rows(const struct scan *scan)
{
    struct replay_totals totals;

    if (scan->table->timing == TIMING_MOMENTS || scan->open_rows > 0)
        return false;
    replay_count(scan->replay, &totals);
    return totals.last_ns > scan->starts.end_ns;
}

static enum cr_read_status fill_batch(struct cr_reader *reader)
{
    struct scan *scan = &reader->scan;
    const int steps = scan->visitor.size ? STEPS_PER_VISIT : STEPS_PER_CALL;
    bool has_room = true;

    for (int step = 0; step < steps && has_room && !reader->problems.length; step++) {
        enum replay_status status = scan->table->timing == TIMING_NEWEST
                                        ? REPLAY_DONE
                                        : replay_step(scan->replay, EVENTS_PER_STEP);

        if (status == REPLAY_DONE && scan->table->finish)
            scan->table->finish(reader->state);
        has_room = take_rows(reader);
        reader->ended = status == REPLAY_DONE || has_all_its_rows(scan);
        if (reader->ended)
            break;
        if (status == REPLAY_CAUGHT_UP)
            return reader->batch.row_count ? CR_READ_ROWS : CR_READ_WAIT;
    }
    return CR_READ_ROWS;
}

static enum cr_read_status next(struct cr_reader *reader)
{
    g_free(reader->told);
    reader->told = g_queue_pop_head(&reader->problems);
    if (reader->told)
        return reader->told->status;
    if (reader->ended)
        return CR_READ_END;

    enum cr_read_status status = fill_batch(reader);
    for (size_t i = 0; i < reader->batch.column_count; i++)
        column_seal(reader_column(&reader->batch, i), reader->batch.row_count, &reader->scan);
    return status;
}

enum cr_read_status cr_read_next(struct cr_reader *reader)
{
    jmp_buf here, *const outer = escape;

    for (size_t i = 0; reader->batch.row_count && i < reader->batch.column_count; i++)
        column_empty(reader_column(&reader->batch, i));
    reader->batch.row_count = 0;
    if (reader->failed)
        return CR_READ_FAILED;
    escape = &here;
    if (setjmp(here)) {
        escape = outer;
        reader->failed = true;
        reader->batch.row_count = 0;
        return CR_READ_FAILED;
    }
    enum cr_read_status status = next(reader);
    escape = outer;
    return status;
}

const struct cr_batch *cr_read_batch(const struct cr_reader *reader)
{
    return &reader->batch;
}

const struct cr_column *cr_read_column(const struct cr_reader *reader, const char *name)
{
    for (size_t i = 0; i < reader->batch.column_count; i++) {
        if (g_str_equal(reader->batch.columns[i]->name, name))
            return reader->batch.columns[i];
    }
    return NULL;
}

const char *cr_read_message(const struct cr_reader *reader)
{
    return reader->failed ? "out of memory" : reader->told ? reader->told->message : "";
}

const struct cr_summary *cr_read_summary(struct cr_reader *reader)
{
    const struct scan *scan = &reader->scan;
    const struct selection *selection = &scan->query.selection;
    struct trace_summary trace;
    struct replay_totals totals;

    trace_summarize(replay_reader(scan->replay), &trace);
    replay_count(scan->replay, &totals);
    reader->summary = (struct cr_summary){
        .epoch_ns = trace.start_realtime_ns,
        .from_ns = reader->from_ns,
        .until_ns = selection->has_to ? selection->to_ns : INT64_MAX,
        .end_ns = trace.end_ns,
        .copied_streams = trace.copied_streams,
        .first_ns = totals.first_ns,
        .last_ns = totals.last_ns,
        .selected_ns = totals.selected_ns,
        .events = totals.events,
        .samples = totals.samples,
        .dropped = totals.dropped,
        .lost_samples = totals.lost_samples,
        .unmatched = scan->table->timing == TIMING_MATCHED ? MAX(scan->open_rows, 0) : 0,
    };
    return &reader->summary;
}

int64_t cr_read_time(const char *text, char error[CR_READ_ERROR_SIZE])
{
    uint64_t ns;

    return units_parse_duration(text, &ns, error) ? (int64_t)ns : -1;
}

int cr_read_version(void)
{
    return CR_READ_VERSION;
}
