/* What a cut keeps. The replay decides that, so a cut selects exactly as a report does. */
#ifndef LIBTRACE_CUT_PLAN_H
#define LIBTRACE_CUT_PLAN_H

#include "libtrace/include/cut.h"
#include "libtrace/include/replay.h"

/* A thread enters the selection, or leaves it other than by its exit. */
struct plan_edge {
    int64_t ns;
    uint32_t thread; /* The reader's index of the thread that events name. */
    bool enters;
};

struct plan {
    const struct selection *selection;
    struct replay *replay;
    struct trace_excerpt excerpt;
    int64_t first_ns, last_ns; /* The window, narrowed to the life of the selected jobs. */
    bool keeps_all_threads;    /* Then there are no edges and no periods. */
    GPtrArray *edges;          /* By the index of a host's stream: struct plan_edge, in order. */
    GPtrArray *periods;        /* By thread: struct trace_extent, in order. */
};

/* Call plan_free() whatever the result. */
bool plan_make(struct plan *plan, const char *directory, const struct replay_options *options,
               char error[TRACE_ERROR_SIZE]);
bool plan_find_edges(struct plan *plan); /* False if it is cancelled. */
void plan_free(struct plan *plan);

/* Whether a selection holds any of an event with a supplied time. */
bool plan_holds_extent(const struct plan *plan, const struct trace_thread *thread,
                       struct trace_extent extent);

#endif
