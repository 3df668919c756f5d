/* Turns a replay into what a timeline draws: bars and ticks on lanes, values, and arrows. */
#ifndef VIEWER_FIGURES_H
#define VIEWER_FIGURES_H

#include "libtrace/include/replay.h"
#include "viewer/legend.h"

/* A span's stay on a stack, a state, an interval, a gap, or an event that takes no time. */
struct shape {
    int64_t from_ns;
    int64_t to_ns;
    uint32_t row;
    uint32_t lane; /* LEGEND_NONE if there was no room for it. */
    uint32_t name;
    enum lane_kind kind;
    bool begins; /* At from_ns, rather than before the replay or the last cut. */
    bool ends;   /* At to_ns. */
    const struct replay_thread *thread;
    const struct replay_span *span;  /* Of LANE_SPAN; it lies on the thread's stack. */
    const struct trace_event *event; /* NULL for spans and states. */
};

struct arrow {
    int64_t from_ns;
    int64_t to_ns;
    uint32_t from_row;
    uint32_t to_row;
    uint64_t name;
    int64_t earliest_ns; /* Of the events that it follows from. */
};

/* Only `shape` is required. */
struct shapes_sink {
    void *context;
    /* Before anything else of an event that is later than the one before. May call shapes_cut(). */
    void (*advance)(void *context, int64_t time_ns);
    void (*shape)(void *context, const struct shape *shape);
    void (*arrow)(void *context, const struct arrow *arrow);
};

struct shapes {
    struct replay *replay;
    uint64_t events; /* Recorded ones, so far. */
    int64_t now_ns;  /* Of the latest. */
    /* The rest is private. */
    struct legend *legend;
    struct shapes_sink sink;
    struct selection selection;
    int64_t cut_ns;
    int64_t until_ns;
    GArray *names;
    GPtrArray *threads;
    GHashTable *lanes;
    struct lineage *lineage;
};

/* Prepares to replay from from_ns to just before to_ns, or to follow if to_ns is INT64_MAX.
 * What happened in that time and was recorded up to later_ns after it is shown too.
 * Returns NULL with a message in `error`. The caller steps the replay. */
struct shapes *shapes_open(const char *directory, struct legend *legend, int64_t from_ns,
                           int64_t to_ns, int64_t later_ns, const struct shapes_sink *sink,
                           char error[TRACE_ERROR_SIZE]);
void shapes_close(struct shapes *shapes);

/* Shows `sink` all that is open, up to time_ns. Later shapes are not affected. */
void shapes_peek(struct shapes *shapes, int64_t time_ns, const struct shapes_sink *sink);

/* Hands over all that is open, up to time_ns. Later spans and states start no earlier. */
void shapes_cut(struct shapes *shapes, int64_t time_ns);

uint32_t shapes_name(struct shapes *shapes, const struct trace_name *name);

/* The lane of the thread's state, or of the span on top of its stack. */
uint32_t shapes_lane(struct shapes *shapes, const struct replay_thread *thread, bool of_state);

/* Passes on the names and ranks that threads have taken since they were first seen. */
void shapes_relabel(struct shapes *shapes);

static inline double shape_value(const struct shape *plotted)
{
    const struct trace_event *event = plotted->event;

    return event->type == TRACE_GAUGE ? event->args[0].f : (double)event->args[0].i;
}

#endif
