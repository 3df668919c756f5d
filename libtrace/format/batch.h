/*
 * How the events of one chunk are arranged. They are kept lane by lane, a lane being what one ring
 * held: there, neighbours resemble each other. The order of time is a separate list.
 */
#ifndef LIBTRACE_FORMAT_BATCH_H
#define LIBTRACE_FORMAT_BATCH_H

#include "libtrace/format/format.h"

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

struct batch {
    uint32_t lane_count, stretch_count, shape_count;
    uint32_t *lane_sizes;
    struct batch_stretch *stretches;
    struct batch_shape *shapes;
    uint8_t *shape_is_used; /* The list of shapes may be left over from the chunk before. */
};

/* For each event in time order. */
struct batch_order {
    const uint32_t *ticks; /* Since a base. */
    const uint16_t *lanes; /* The event is the next of that lane. NULL with only one. */
};

#endif
