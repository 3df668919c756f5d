/* Turns the ordinary events of a decoded chunk into what a reader sees, many at a time. */
#ifndef LIBTRACE_READ_PLAY_H
#define LIBTRACE_READ_PLAY_H

#include "libtrace/read/load.h"

/* Both begin as a part of struct trace_event does. */
struct play_shape {
    const struct trace_kind *kind;
    const struct trace_name *name;
    enum trace_type type;
    uint16_t arg_count, flags;
    uint16_t name_id, kind_id;
    bool moves_stack; /* Or is not an event. */
    bool is_span;     /* A begin or an end. */
    bool keeps_arg;
};

struct play_stretch {
    const struct trace_thread *thread;
    int32_t cpu;
    uint32_t depth;
    struct thread_stack *stack;
};

struct player {
    const struct decoded *decoded;
    struct play_shape *shapes;
    struct play_stretch *stretches;
    size_t shape_capacity, stretch_capacity;
};

/* Once the chunk's events are loaded. */
void player_prepare(struct player *player, const struct load *load);
void player_free(struct player *player);

/* Fills in an event as far as that leaves the stacks alone. */
void player_describe(const struct player *player, uint32_t position, struct trace_event *event);

/* Plays up to `count` events and returns how many: it stops at one that needs stacks_apply(). */
size_t player_play(const struct player *player, uint32_t position, size_t count,
                   struct trace_event *event);

#endif
