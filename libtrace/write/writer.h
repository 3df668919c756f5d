/*
 * Writes one stream of a trace: its chunks and key chunks, its files and their retention, and the
 * reserve of the disk. It continues a stream whose last writer was killed.
 *
 * Call place_make(), writer_open() and writer_start(). Then call writer_add() for each event,
 * writer_flush() and writer_tend() now and then, and at last writer_finish() and writer_free().
 * tests/unit/libtrace/test_writer.c does so. batches.h is for callers that encode their own events.
 */
#ifndef LIBTRACE_WRITE_WRITER_H
#define LIBTRACE_WRITE_WRITER_H

#include "libtrace/format/meta.h"
#include "libtrace/format/origin.h"
#include "libtrace/format/stacks.h"
#include "libtrace/include/stream_settings.h"
#include "libtrace/write/place.h"
#include "libtrace/write/timebase.h"

#define WRITER_AT_RESERVE (-1) /* No errno has this value. */

/* What a writer and its caller share. It starts as all zeros. */
struct stream_state {
    /* The caller sets the session before writer_open(), and may change the rest after it. */
    struct stream_facts facts;
    struct timebase timebase; /* At first, ticks are the nanoseconds of CLOCK_MONOTONIC. */
    struct status status;     /* Every chunk repeats it. */
    bool reads_wall_clock;    /* Its events are of the present, so steps of the clock are noted. */
    bool has_given_time;      /* The caller sets the origin and the start in `next` itself. */
    int64_t boot_ns;          /* If not 0, stream_boot_ns() of a stream to keep time with. */
    bool needs_key;           /* Set this after giving a new meaning to ids that were in use. */
    /* Where the trace was last seen: for messages, never for access. What the caller puts here
     * before writer_open() stands if the kernel cannot say. */
    char directory[PATH_MAX];

    /* The caller only reads these, but calls stacks_forget() once a thread's exit is flushed. */
    struct chunk_header next; /* The sequence number and start of the next chunk. */
    struct stacks stacks;     /* What is open at that start. */
    int error;                /* While writing is held up: an errno or WRITER_AT_RESERVE. */
    uint64_t bytes_written;
};

/* The real time at which CLOCK_MONOTONIC was 0, had the wall clock not been stepped since. */
static inline int64_t stream_boot_ns(const struct stream_state *state)
{
    return state->next.origin_ns + state->status.monotonic_offset_ns;
}

struct description {
    struct definition definition;
    struct origin origin;   /* Only for the name of a function. */
    uint32_t job;           /* Only for a process that is part of a job. */
    uint32_t pid_namespace; /* Only for a process that is in another than the writer. */
    const char *scheduler_id, *arguments; /* Only for a process, and either may be NULL. */
};

enum writer_news {
    WRITER_REMARK,      /* For the log. */
    WRITER_NOTICE,      /* For the log and the trace. */
    WRITER_LAST_NOTICE, /* Likewise, but recording stops after it. */
};

/* The program that writes. The last four functions may be NULL. */
struct writer_client {
    const char *program; /* Its name, for messages. */
    const char *suffix;  /* As given to place_make(). */
    void *context;
    /* Says what the type and id in `description` stand for. Texts must last until the next call. */
    void (*describe)(void *context, struct description *description);
    /* It may call writer_add() for a notice, but not for a remark. */
    void (*on_news)(void *context, enum writer_news news, const char *text);
    /* For each chunk, just before the status is stored. The caller may fill optional columns. */
    void (*on_chunk)(void *context, struct bytes columns[COLUMN_COUNT]);
    void (*on_written)(void *context, uint64_t sequence); /* In order, once it is in the file. */
    void (*on_change)(void *context); /* The state's error or directory may have changed. */
    /* Where to go on once the folder is deleted, or -1 to have a substitute made. */
    int (*find_place)(void *context);
};

/* Where a source keeps its events until they are written, even if the writer dies. */
struct writer_backlog {
    uint64_t id;       /* Not 0. */
    uint64_t released; /* The source still has the events of the chunks from this number on. */
};

/* Takes over `place`, locks the stream there, and finds its end. `backlog` may be NULL. The state
 * and the settings must outlive the writer. */
struct writer *writer_open(int place, struct stream_state *state,
                           const struct stream_settings *settings,
                           const struct writer_client *client, const struct writer_backlog *backlog,
                           char error[TRACE_ERROR_SIZE]);
void writer_free(struct writer *writer);

/* The rest return false while writing is held up. on_news() has then been told why, and whatever
 * was taken is tried again later. */

/* Writes a key chunk. No event will be earlier than `ticks`. */
bool writer_start(struct writer *writer, uint64_t ticks);

struct writer_event {
    uint64_t ticks; /* If it is before the last event's, it gets that time and counts as late. */
    uint16_t thread, kind, name; /* These ids must keep their meaning until the next flush. */
    int16_t cpu;                 /* Or -1. */
    const union trace_arg *args; /* One for each field of the kind. */
};

/* False means that the event was not taken. */
bool writer_add(struct writer *writer, const struct writer_event *event);

/* Writes what was added, and tells readers that no more will come from before `ticks`. With nothing
 * added, that is a heartbeat. */
bool writer_flush(struct writer *writer, uint64_t ticks);
bool writer_rotate(struct writer *writer);

/* Looks after the folder and the reserve. Call it about twice a second. */
void writer_tend(struct writer *writer);

/*
 * For two streams that have one keep_size together. Each takes what the other does not claim, and
 * may always take half. Returns this stream's claim. Call it as often as writer_tend().
 */
uint64_t writer_share(struct writer *writer, uint64_t other_claim);

/* Flushes, marks the stream as closed, and waits until it is on the disk. */
bool writer_finish(struct writer *writer, uint64_t ticks);

#endif
