/*
 * The events of one chunk, in memory. They are kept lane by lane, a lane being what one ring held:
 * there, neighbours resemble each other. The order of time is a separate list.
 */
#ifndef LIBTRACE_BATCH_H
#define LIBTRACE_BATCH_H

#include "libtrace/format.h"

/* A pair of kind and name. A field is stored as its difference from the shape's previous event. */
struct batch_shape {
    uint16_t kind;
    uint16_t name;
    uint16_t field_count;
    uint16_t text_fields; /* A bit for each. */
};

/* Neighbours in a lane that share a thread and a CPU. */
struct batch_stretch {
    uint32_t count;
    uint16_t thread;
    int16_t cpu;
};

struct batch_event {
    uint32_t args_at; /* In `words`. */
    uint16_t shape;
    uint16_t stretch;
};

struct batch {
    uint32_t lane_count, stretch_count, shape_count;
    uint32_t *lane_sizes;
    struct batch_stretch *stretches;
    struct batch_shape *shapes;
    struct batch_event *events;
    uint64_t *words; /* Starts with TRACE_MAX_FIELDS zeros, the "previous event" of a new shape. */
};

#define BATCH_MAX_WORDS (TRACE_MAX_FIELDS + 4 * FORMAT_MAX_EVENTS)

/* Sorting these puts events in time order, and keeps ties in the order they were added. */
#define ORDER_KEY(ticks, lane, event) ((uint64_t)(ticks) << 32 | (uint64_t)(lane) << 16 | (event))
#define ORDER_TICKS(key) ((uint32_t)((key) >> 32))
#define ORDER_LANE(key) ((uint16_t)((key) >> 16))
#define ORDER_EVENT(key) ((uint16_t)(key))

#endif
