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
};

_Static_assert(CR_READ_ERROR_SIZE == TRACE_ERROR_SIZE, "errors are passed on in place");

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
    int cause = reader_start(reader, directory, table, options, error);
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

/* Its size is that of the header with which the program was built, which may be older or newer. */
static bool copy_visitor(struct cr_visitor *copy, const struct cr_visitor *visitor,
                         char error[TRACE_ERROR_SIZE])
{
    const size_t first_size = offsetof(struct cr_visitor, sample) + sizeof visitor->sample;
    const size_t largest_size = 4096;

    if (visitor->size < first_size || visitor->size > largest_size)
        return trace_fail(error, "the visitor's size is %zu: set it to sizeof(struct cr_visitor)",
                          visitor->size);
    for (size_t i = sizeof *copy; i < visitor->size; i++) {
        if (((const char *)visitor)[i])
            return trace_fail(error, "the visitor needs a later library than version %d",
                              CR_READ_VERSION);
    }
    memcpy(copy, visitor, MIN(visitor->size, sizeof *copy));
    return true;
}

struct cr_reader *cr_read_visit(const char *directory, const struct cr_visitor *visitor,
                                const char *const *options, char error[CR_READ_ERROR_SIZE])
{
    struct cr_visitor known = {0};

    if (!copy_visitor(&known, visitor, error))
        return unless_failed(NULL, EINVAL);

    struct cr_reader *reader = g_new0(struct cr_reader, 1);
    reader->scan.visitor = known;
    reader->of_visitor = visit_table(&known);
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
