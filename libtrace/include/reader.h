/* Reads all streams of a trace folder, live or finished, as one run of events in time order. */
#ifndef LIBTRACE_INCLUDE_READER_H
#define LIBTRACE_INCLUDE_READER_H

#include "libtrace/include/error.h"
#include "libtrace/include/event.h"
#include "libtrace/include/sum.h"

enum trace_problem {
    TRACE_UNFINISHED, /* A tail that is not written yet, or never was. */
    TRACE_DAMAGE,     /* Reading goes on at the next intact chunk. */
    TRACE_MISSED,     /* keep_size deleted files ahead of the reader. The trace is sound. */
};

/* The streams of other hosts are not played, but still set the clocks and the ends of the trace. */
struct trace_hosts {
    bool (*are_wanted)(const void *context, const char *host); /* NULL for all. */
    const void *context;
};

/* Leaves out the events of other processes, as if they had never been recorded. The trace then
 * seems to end at last_ns. */
struct trace_processes {
    /* NULL for all. It is asked once for each process, at its first event. */
    bool (*are_wanted)(void *context, const struct trace_process *process);
    void *context;
    int64_t first_ns,
        last_ns; /* They have no event outside these. The first is reached by seeking. */
};

/* Some streams of a reader that is open, to be read by themselves. They keep its clock, its ends
 * and its indexes of streams. It is only looked at, so several threads may do this at once. */
struct trace_subset {
    const struct trace_reader *whole; /* NULL for a reader of the folder. */
    const struct trace_summary *summary;
    const uint32_t *streams;
    uint32_t count;
    /* NULL, or a reader of the same thread that lends its memory for decoding. This one must not
     * be read once that is closed. */
    const struct trace_reader *lender;
};

/* All zeros reads the whole trace, as far as it went on opening. */
struct trace_options {
    int64_t from_ns; /* Reached by seeking. */
    int64_t to_ns;   /* Inclusive, and used if has_to. */
    bool has_to;
    int64_t last_ns; /* If not 0, start this long before the present end of the trace. */
    bool follow;     /* Leave spans open at the end of a live trace, and pick up what comes. */
    /* Also return, as TRACE_DISPLACED, events that were recorded up to this long before or after
     * the window, if their supplied times reach its start or end. INT64_MAX for all. */
    int64_t earlier_ns, later_ns;
    bool with_cpu;         /* Also play the samplers' streams. It has no effect with a name_glob. */
    const char *name_glob; /* Only events with these names; chunks without any are not decoded. */
    struct trace_hosts hosts;
    struct trace_subset subset;
    struct trace_processes processes;
    struct name_owners *name_owners; /* So that several readers give namesakes the same names. */
    void (*on_problem)(void *context, enum trace_problem problem, const char *message);
    void *context;
};

struct trace_summary {
    int64_t start_realtime_ns; /* Time 0, since the Unix epoch. */
    int64_t first_ns;          /* Above 0 once the oldest files have been deleted. */
    int64_t whole_ns;          /* From here on, no stream lacks a deleted file. */
    int64_t end_ns;            /* As found on opening, or read since. */
    int64_t end_realtime_ns;   /* The wall clock at the end of the newest stream. */
    int64_t position_ns;       /* Everything before this has been returned. */
    uint64_t bytes;
    struct trace_excerpt excerpt; /* If it is no cut, its window holds all. */
    bool complete;                /* Every stream was closed by its collector. */
    /* In what has been read so far: */
    uint64_t events;
    uint64_t dropped;
    uint64_t late;
    uint64_t waits;
    trace_sum wait_ns;
    uint64_t truncated_spans;
    uint64_t unmatched_ends; /* Recorded, but not returned: their begin was not. */
    uint64_t delayed_events; /* See trace_recorded_ns(). */
    uint64_t damaged_places;
    uint64_t missed_places, missed_events; /* See TRACE_MISSED. */
    uint32_t stream_count, copied_streams, sampler_count;
    uint32_t host_count;    /* The streams, less those that share their host. */
    uint32_t process_count; /* This and the next include aliases. */
    uint32_t thread_count;
};

/* Whether its programs may have recorded events before it begins. */
static inline bool trace_lacks_start(const struct trace_summary *summary)
{
    const struct trace_excerpt *excerpt = &summary->excerpt;

    return excerpt->start_realtime_ns ? excerpt->lacks_start || excerpt->from_ns
                                      : summary->first_ns > 0;
}

/* Events that are ready. A reader starts with a pointer to these, for trace_next(). */
struct trace_ready {
    const struct trace_event *next, *end;
};

struct trace_reader;

/* Returns NULL with a message in `error`. `options` may be NULL. A reader belongs to one thread at
 * a time. It keeps to the folder that it opened, and holds no other descriptor between calls.
 * Opening reads only each file's first header, and the ends of each stream. */
struct trace_reader *trace_open(const char *directory, const struct trace_options *options,
                                char error[TRACE_ERROR_SIZE]);
void trace_close(struct trace_reader *reader);

const struct trace_event *trace_next_slowly(struct trace_reader *reader);

/* The event and its arguments are valid until the next call. Never waits: NULL is the end or, when
 * following and !trace_finished(), "nothing yet". */
static inline const struct trace_event *trace_next(struct trace_reader *reader)
{
    struct trace_ready *ready = *(struct trace_ready **)(void *)reader;

    return ready->next < ready->end ? ready->next++ : trace_next_slowly(reader);
}

/* A follower gives the present time to events of a stream that it has stopped waiting for, and
 * counts them as delayed. This is the true time of the event that was returned last. */
int64_t trace_recorded_ns(const struct trace_reader *reader, const struct trace_event *event);

bool trace_finished(const struct trace_reader *reader);

void trace_summarize(const struct trace_reader *reader, struct trace_summary *summary);

/* By index, below the counts in the summary. */
const struct trace_stream *trace_stream_at(const struct trace_reader *reader, uint32_t index);
const struct trace_process *trace_process_at(const struct trace_reader *reader, uint32_t index);
const struct trace_thread *trace_thread_at(const struct trace_reader *reader, uint32_t index);
const struct trace_name *trace_name_at(const struct trace_reader *reader, uint32_t index);

/* The index of the collector's stream whose threads a sampler's shares, or else `index`. */
uint32_t trace_leader_of(const struct trace_reader *reader, uint32_t index);

/* The kind of a type that has no fields but those of the type itself. */
const struct trace_kind *trace_plain_kind(const struct trace_reader *reader, enum trace_type type);

#endif
