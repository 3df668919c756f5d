/*
 * Reads a trace as tables, in batches of rows, or shows it to a visitor, event by event.
 * docs/reading.md lists the tables, their columns and the options. Build with
 * `pkg-config --cflags --libs corering-read`.
 *
 * Tables, columns and options go by name. Later versions add more of them, and add members at the
 * end of the structs, which only the library allocates. A column keeps its type. A new type comes
 * only with a new column, and a new status only with a new option. What has come since version 1
 * says so: check cr_read_version() before you use it.
 *
 * A reader belongs to one thread at a time, and shares nothing with another.
 */
#ifndef CORERING_READ_H
#define CORERING_READ_H

#include <corering/visitor.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CR_READ_VERSION 1 /* Grows with each addition. */
#define CR_READ_ERROR_SIZE 1024

enum cr_column_type {
    CR_COLUMN_INT32,
    CR_COLUMN_INT64,
    CR_COLUMN_UINT64,
    CR_COLUMN_DOUBLE,
    CR_COLUMN_TEXT, /* Each value is an int32_t, which is an index into `texts`. */
    CR_COLUMN_ROOM_ = CR_ENUM_ROOM_
};

struct cr_column {
    const char *name;
    enum cr_column_type type;
    const void *values;       /* One for each row. None is missing. */
    const char *const *texts; /* Those of this batch, each once, in valid UTF-8. */
    size_t text_count;
};

struct cr_batch {
    size_t row_count;
    size_t column_count;
    const struct cr_column *const *columns;
};

struct cr_summary {
    int64_t epoch_ns;          /* The trace's time 0, counted from 1970. */
    int64_t from_ns, until_ns; /* The selected window. INT64_MAX if it has no end. */
    int64_t end_ns;            /* Of the trace, as far as is known. */
    uint64_t copied_streams;   /* Their events appear twice. */
    /* Of the selected part that has been read so far, whatever its names: */
    int64_t first_ns, last_ns;
    int64_t selected_ns; /* The time in which any thread was selected. */
    uint64_t events, samples;
    uint64_t dropped, lost_samples; /* Missing since the recording. */
    uint64_t unmatched;             /* For the table of messages: sends that have no row. */
};

enum cr_read_status {
    CR_READ_END,
    CR_READ_ROWS,    /* There may be none, since a call returns after a bounded amount of work. */
    CR_READ_WAIT,    /* With the option "follow": nothing new has been written. */
    CR_READ_DAMAGE,  /* A part of a file cannot be read. The next call goes on behind it. */
    CR_READ_DELETED, /* keep_size deleted files ahead of the reader. Likewise. */
    CR_READ_FAILED,  /* Out of memory. Only cr_read_close() is left. */
    CR_READ_ROOM_ = CR_ENUM_ROOM_
};

struct cr_reader;
struct ArrowArrayStream; /* Of Arrow's C stream interface. */

/* The CR_READ_VERSION of the library that is loaded. */
int cr_read_version(void);

/* `options` is NULL, or "NAME=VALUE" strings and then NULL. Returns NULL with a sentence in
 * `error`, and errno EINVAL for a wrong table or option, ENOENT for no readable trace, or ENOMEM.
 */
struct cr_reader *cr_read_open(const char *directory, const char *table, const char *const *options,
                               char error[CR_READ_ERROR_SIZE]);

/* Likewise, but the reader has no rows: cr_read_next() calls the visitor instead, which is copied.
 * The options "columns", "longer-than" and "part" are not for it. A visitor from a later header is
 * refused only if it sets a member that this library does not know. */
struct cr_reader *cr_read_visit(const char *directory, const struct cr_visitor *visitor,
                                const char *const *options, char error[CR_READ_ERROR_SIZE]);
void cr_read_close(struct cr_reader *reader);

/* Replaces the batch, which has no rows unless the status is CR_READ_ROWS. It never waits. */
enum cr_read_status cr_read_next(struct cr_reader *reader);

/* The batch and its columns keep their addresses, names and types from opening to closing. Their
 * texts last until the next cr_read_next(). Their values also outlast the calls that give the next
 * rows, so that another thread can use them meanwhile. An unknown name gives NULL. */
const struct cr_batch *cr_read_batch(const struct cr_reader *reader);
const struct cr_column *cr_read_column(const struct cr_reader *reader, const char *name);

/* After damage, deletion or failure: a sentence, which names the file if there is one. */
const char *cr_read_message(const struct cr_reader *reader);

/* It lasts until the next call of this function. */
const struct cr_summary *cr_read_summary(struct cr_reader *reader);

/* The NUMA node of a core of the stream's host. It is -1 if either is unknown. */
int32_t cr_read_node(const struct cr_trace_stream *stream, int32_t cpu);

/* The nanoseconds of a time as options take it, such as "1.5s"; or -1 with a sentence in `error`.
 */
int64_t cr_read_time(const char *text, char error[CR_READ_ERROR_SIZE]);

/* Hands the reader over to an Arrow stream, whose release() closes it. Texts are dictionaries.
 * Damage and deletion are errors of get_next(), which with "follow" waits for rows. */
void cr_read_to_arrow(struct cr_reader *reader, struct ArrowArrayStream *stream);

static inline const char *cr_column_text(const struct cr_column *column, size_t row)
{
    return column->texts[((const int32_t *)column->values)[row]];
}

#ifdef __cplusplus
}
#endif

#endif
