/* What a table implements. It appends rows of cells, and column.c turns those into columns. */
#ifndef LIBREAD_TABLE_H
#define LIBREAD_TABLE_H

#include <corering/read.h>

#include "libread/job_ids.h"
#include "libread/query.h"
#include "libtrace/include/pool.h"
#include "libtrace/include/replay.h"

union cell {
    int64_t number;
    double real;
    const char *text;
    const struct trace_name *name;
    const struct trace_thread *thread;
};

/* How a column gets its value from its cell. */
enum source {
    FROM_INT32,
    FROM_INT64,
    FROM_UINT64,
    FROM_DOUBLE,
    FROM_NAME,         /* NULL stands for the empty text. */
    FROM_TEXT,         /* It stays as it is while the reader is open. */
    FROM_PASSING_TEXT, /* From scan_keep(). */
    FROM_OBJECT,       /* Likewise. The empty text stands for "{}". */
    FROM_HOST,         /* The rest take a thread. */
    FROM_JOB,
    FROM_RANK,
    FROM_PID,
    FROM_TID,
    FROM_WORKER,
};

struct column_plan {
    const char *name; /* NULL ends the list. */
    enum source source;
    unsigned cell;
};

/* clang-format off */
#define THREAD_COLUMNS(prefix, cell) \
    {prefix "host", FROM_HOST, cell}, {prefix "job", FROM_JOB, cell}, \
    {prefix "rank", FROM_RANK, cell}, {prefix "pid", FROM_PID, cell}, \
    {prefix "tid", FROM_TID, cell}, {prefix "worker", FROM_WORKER, cell}
/* clang-format on */

/* One pass over a trace for one table. */
struct scan {
    const struct table *table;
    struct cr_visitor visitor; /* All zeros, but for visit_table(). */
    struct query query;
    struct replay *replay;
    struct job_ids job_ids;
    struct arguments *arguments; /* NULL unless the column "args" is wanted. */
    struct pool pool;
    union cell *cells;
    size_t row_count, row_capacity;
    GStringChunk *passing;
    /* Where rows last: those that start in this time are wanted, and so many have not ended. */
    struct trace_extent starts;
    int64_t open_rows;
};

/* How a table keeps to the selected time, and to the option "part". */
enum timing {
    TIMING_MOMENTS, /* The replay's window does both. */
    TIMING_LASTING, /* A part has the rows that start in it, and reads on until they end. */
    TIMING_MATCHED, /* Likewise for the window. Pairing needs all hosts and all that came before. */
    TIMING_TOTALS,  /* Rows sum up the window, and there are no parts. */
    TIMING_NEWEST,  /* Opening tells all, so no event is read. Only hosts can be selected. */
};

struct table {
    const char *name;
    const struct column_plan *columns;
    unsigned cell_count;
    enum timing timing;
    bool with_cpu;
    bool needs_history; /* A part cannot be reached by seeking. */
    size_t state_size;  /* Of the consumer's context, which starts with a pointer to the scan. */
    struct replay_consumer consumer;
    void (*start)(void *self); /* These two may be NULL. */
    void (*finish)(void *self);
};

extern const struct table spans_table, events_table, intervals_table, messages_table,
    counters_table, samples_table, states_table, threads_table, streams_table;

struct table visit_table(const struct cr_visitor *visitor);

static inline void free_string(GString *string)
{
    g_string_free(string, TRUE);
}

#define POOL_STRING(pool) POOL_OWN(pool, g_string_new(NULL), free_string)

void scan_grow(struct scan *scan);

/* The row lasts until the replay's step ends, and may move when another is added. */
static inline union cell *scan_add_row(struct scan *scan)
{
    if (G_UNLIKELY(scan->row_count == scan->row_capacity))
        scan_grow(scan);
    return scan->cells + scan->row_count++ * scan->table->cell_count;
}

/* A copy that lasts as long as a row. */
static inline const char *scan_keep(struct scan *scan, const char *text)
{
    return *text ? g_string_chunk_insert(scan->passing, text) : "";
}

static inline bool scan_wants(struct scan *scan, const struct trace_thread *thread,
                              const struct trace_name *name)
{
    return query_wants_name(&scan->query, name) &&
           query_wants_stream(&scan->query, thread->process->stream);
}

static inline bool scan_wants_start(const struct scan *scan, int64_t start_ns)
{
    return start_ns >= scan->starts.start_ns && start_ns <= scan->starts.end_ns;
}

/* For the column "flags". */
static inline const char *flags_word(unsigned flags)
{
    return flags & TRACE_TRUNCATED ? "truncated" : flags & TRACE_CLIPPED ? "clipped" : "";
}

#endif
