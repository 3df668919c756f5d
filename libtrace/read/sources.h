/* The inside of a reader. sources.c finds its streams, and merge.c puts their events in order. */
#ifndef LIBTRACE_READ_SOURCES_H
#define LIBTRACE_READ_SOURCES_H

#include "libtrace/read/join.h"

struct source {
    struct stream *stream;
    const struct trace_event *next; /* NULL if it is not in the heap. */
    int64_t progress_ns, progress_seen_at;
    int64_t rests_until;
};

struct trace_reader {
    struct trace_ready *ready; /* That of `only`, or `none_ready`. */
    struct trace_ready none_ready;
    struct stream *only; /* If just one is played, and it needs no merging. */
    struct join join;
    bool is_joining; /* From the start, or for a follower from a new sampler's first event on. */
    struct playback playback;
    char *directory;
    void *known;         /* A tsearch() tree of the folders that are read, or were refused. */
    char *first_refused; /* In that tree. */
    struct source *sources;
    size_t count, capacity;
    uint32_t *heap; /* Of sources, by the time of their next event. */
    size_t heap_count, heap_capacity;
    bool top_was_returned;
    int64_t limit_ns; /* No stream outside the heap can still have an event before this. */
    int64_t position_ns, start_realtime_ns, rescanned_at;
    int64_t polled_at, awake_ns; /* The second leaves out most of any suspension. */
    struct trace_excerpt excerpt;
    struct trace_event
        early_pause; /* In force since before the wanted processes, if it has a kind. */
    struct trace_event restated;
    const struct trace_event *held; /* It comes after that pause. */
    struct trace_event delayed;
    int64_t delayed_from_ns;
    uint8_t *verdicts; /* On processes, by index: 0 if not asked, else 1 + whether it is wanted. */
    size_t verdict_capacity;
};

/* Adds the streams that are new in the trace's folder. */
bool sources_find(struct trace_reader *reader, char error[TRACE_ERROR_SIZE]);

/* Adds those that the option `subset` names, without reading a file. */
void sources_take_subset(struct trace_reader *reader);

/* Puts them on one clock, and gives each sampler its collector. */
void sources_align(struct trace_reader *reader);

void sources_close(struct trace_reader *reader);

/* Once the streams are started. */
void merge_start(struct trace_reader *reader);

#endif
