/* Turns a replay into what a timeline draws: bars and ticks on bands, values, and arrows. */
#ifndef VIEWER_FIGURES_H
#define VIEWER_FIGURES_H

#include "libtrace/include/pool.h"
#include "libtrace/include/records.h"
#include "libtrace/include/replay.h"
#include "viewer/legend.h"

/* A span's stay on a stack, a state, a CPU state, an interval, a gap, or an event that takes no
 * time. */
struct figure {
    int64_t from_ns;
    int64_t to_ns;
    uint32_t row;
    uint32_t band; /* LEGEND_NONE if there was no room for it. */
    uint32_t name;
    enum band_kind kind;
    bool begins; /* At from_ns, rather than before the replay or the last cut. */
    bool ends;   /* At to_ns. */
    const struct replay_thread *thread;
    const struct replay_span *span;  /* Of BAND_SPAN; it lies on the thread's stack. */
    const struct trace_event *event; /* NULL for spans and states. */
};

enum arrow_kind { ARROW_MESSAGE, ARROW_DEPENDENCE, ARROW_CREATION, ARROW_LAUNCH, ARROW_KINDS };

struct arrow {
    int64_t from_ns;
    int64_t to_ns;
    uint32_t from_row;
    uint32_t to_row;
    uint16_t name;
    uint16_t from_name;  /* Of the task that is depended on. */
    uint32_t kind;       /* enum arrow_kind */
    int64_t earliest_ns; /* Of the events that it follows from. */
};

/* Only `figure` is required. */
struct figures_sink {
    void *context;
    /* Before anything else of an event that is later than the one before. May call figures_cut().
     */
    void (*advance)(void *context, int64_t time_ns);
    void (*figure)(void *context, const struct figure *figure);
    void (*arrow)(void *context, const struct arrow *arrow);
};

struct figures {
    struct replay *replay;
    uint64_t events; /* Recorded ones so far, with the sampler's. */
    int64_t now_ns;  /* Of the latest. */
    bool paused;     /* The whole session is, at now_ns. */
    /* The rest is private. */
    struct legend *legend;
    struct figures_sink sink;
    struct selection selection;
    int64_t cut_ns;
    int64_t until_ns;
    GArray *names;
    uint32_t cpu_names[TRACE_CPU_STATE_COUNT]; /* 0 until they are needed. */
    GPtrArray *threads;
    struct records bands;
    struct lineage *lineage;
};

/* Prepares to replay from from_ns to just before to_ns, or to follow if to_ns is INT64_MAX.
 * What happened in that time and was recorded up to later_ns after it is shown too.
 * The caller steps the replay. */
struct figures *figures_open(const char *directory, struct legend *legend, int64_t from_ns,
                             int64_t to_ns, int64_t later_ns, const struct figures_sink *sink,
                             char error[TRACE_ERROR_SIZE]);
void figures_close(struct figures *figures);

/* Shows `sink` all that is open, up to time_ns. Later figures are not affected. */
void figures_peek(struct figures *figures, int64_t time_ns, const struct figures_sink *sink);

/* Hands over all that is open, up to time_ns. Later spans and states start no earlier. */
void figures_cut(struct figures *figures, int64_t time_ns);

uint32_t figures_name(struct figures *figures, const struct trace_name *name);

/* The band of the state, CPU state, span or task that begins with this event. */
uint32_t figures_band(struct figures *figures, const struct replay_thread *thread,
                      const struct trace_event *event);

/* Passes on the names and ranks that threads have taken since they were first seen. */
void figures_relabel(struct figures *figures);

static inline bool figure_is_tick(const struct figure *figure)
{
    return figure->kind == BAND_MARK || figure->kind == BAND_PLOT;
}

static inline double figure_value(const struct figure *plotted)
{
    const struct trace_event *event = plotted->event;

    return event->type == TRACE_GAUGE ? event->args[0].f : (double)event->args[0].i;
}

#endif
