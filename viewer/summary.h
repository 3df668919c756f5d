/* Keeps a trace's pyramid up to date, on a thread of its own. Any thread may ask how far it is. */
#ifndef VIEWER_SUMMARY_H
#define VIEWER_SUMMARY_H

#include "viewer/builder.h"

struct summary_status {
    int64_t start_realtime_ns; /* Tells one trace in the folder from the next. */
    uint32_t revision;         /* Grows whenever the summary starts over. */
    uint64_t deleted_events;   /* Those of `events` that keep_size has deleted. */
    bool partly_deleted;
    bool paused;
    int64_t first_ns;
    int64_t end_ns;
    int64_t summarized_ns;
    int64_t tail_reach_ns; /* See builder_reach(). */
    uint64_t events;
    uint64_t dropped;
    uint64_t samples;
    bool has_sampler;
    bool complete;
    bool growing;
    bool has_copies;               /* Of a stream. */
    bool damaged, missed, delayed; /* As far as it has read. */
    char notice[TRACE_ERROR_SIZE]; /* What keeps it from going on, or empty. */
};

struct summary;

/* Returns NULL with a message in `error`. `directory` must outlive the summary. */
struct summary *summary_start(const char *directory, char error[TRACE_ERROR_SIZE]);
void summary_stop(struct summary *summary);

const struct source *summary_source(const struct summary *summary);
struct summary_status summary_status(struct summary *summary);

/* As builder_totals() and builder_values(), from a moment ago. Do not change them; unref them.
 * Just after the start they wait a little for the first pass over the trace. */
GArray *summary_totals(struct summary *summary);
GArray *summary_values(struct summary *summary);

#endif
