#include "libtrace/read/play.h"

#include <stdlib.h>

enum { WORDS_AHEAD = 32 };

#define EVENT_PART(first, end)                                                                     \
    (offsetof(struct trace_event, end) - offsetof(struct trace_event, first))
#define SHAPE_PART EVENT_PART(kind, thread)
#define STRETCH_PART EVENT_PART(thread, track)

_Static_assert(SHAPE_PART == offsetof(struct play_shape, name_id) &&
                   EVENT_PART(kind, arg_count) == offsetof(struct play_shape, arg_count) &&
                   STRETCH_PART == offsetof(struct play_stretch, stack) &&
                   EVENT_PART(thread, cpu) == offsetof(struct play_stretch, cpu),
               "these parts are copied whole");

/* These two have arguments that readers use as indexes. Only the join, which checks those, makes
 * them. */
static enum trace_type safe_type(enum trace_type type)
{
    return type == TRACE_SAMPLE || type == TRACE_CPU_STATE ? TRACE_OTHER : type;
}

void player_prepare(struct player *player, const struct load *load)
{
    const struct batch *batch = &load->decoded.batch;

    player->decoded = &load->decoded;
    ARRAY_REACH(player->shapes, player->shape_capacity, batch->shape_count);
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        struct batch_shape shape = batch->shapes[i];
        const struct trace_kind *kind = catalog_look_up(&load->map, DEFINES_KIND, shape.kind);

        player->shapes[i] =
            (struct play_shape){.kind = kind,
                                .name = catalog_look_up(&load->map, DEFINES_NAME, shape.name),
                                .type = safe_type(kind->type),
                                .arg_count = shape.field_count,
                                .name_id = shape.name,
                                .kind_id = shape.kind,
                                .keeps_arg = shape.field_count && !(shape.text_fields & 1),
                                .is_span = kind->type == TRACE_BEGIN || kind->type == TRACE_END,
                                .moves_stack = stacks_follow(kind->type)};
    }
    ARRAY_REACH(player->stretches, player->stretch_capacity, batch->stretch_count);
    for (uint32_t i = 0; i < batch->stretch_count; i++) {
        struct batch_stretch stretch = batch->stretches[i];

        player->stretches[i] =
            (struct play_stretch){catalog_look_up(&load->map, DEFINES_THREAD, stretch.thread),
                                  stretch.cpu, 0, &load->stacks.threads[stretch.thread]};
    }
}

void player_free(struct player *player)
{
    free(player->shapes);
    free(player->stretches);
}

static inline __attribute__((always_inline)) void describe(struct trace_event *event,
                                                           const struct play_shape *shape,
                                                           const struct play_stretch *stretch,
                                                           int64_t ns, const uint64_t *args)
{
    memcpy(&event->kind, shape, SHAPE_PART);
    memcpy(&event->thread, stretch, STRETCH_PART);
    event->time_ns = event->begin_ns = ns;
    event->args = (const union trace_arg *)args;
    event->track = stretch->stack->track;
}

void player_describe(const struct player *player, uint32_t position, struct trace_event *event)
{
    const struct decoded *decoded = player->decoded;
    struct decoded_event stored = decoded->events[position];

    describe(event, &player->shapes[stored.shape], &player->stretches[stored.stretch],
             decoded->times_ns[position], decoded->words + stored.args_at);
}

static inline __attribute__((always_inline)) bool follow_span(struct trace_event *event,
                                                              const struct play_shape *shape,
                                                              struct thread_stack *stack,
                                                              int64_t ns, const uint64_t *args)
{
    const struct frame *frame = shape->type == TRACE_BEGIN
                                    ? stacks_try_begin(stack, shape->kind_id, shape->name_id,
                                                       shape->keeps_arg ? *args : 0, ns)
                                    : stacks_try_end(stack, shape->name_id);

    if (!frame)
        return false;
    event->begin_ns = frame->begin_ns;
    event->depth = frame->inner_depth - 1;
    /* Nearly every reader goes on to look at it. */
    __builtin_prefetch(shape->name);
    return true;
}

size_t player_play(const struct player *player, uint32_t position, size_t count,
                   struct trace_event *event)
{
    const struct decoded_event *stored = player->decoded->events + position;
    const int64_t *times_ns = player->decoded->times_ns + position;
    const uint64_t *words = player->decoded->words;
    const struct play_shape *shapes = player->shapes;
    const struct play_stretch *stretches = player->stretches;
    size_t i = 0;

    for (; i < count; i++, event++) {
        const struct play_shape *shape = &shapes[stored[i].shape];
        const struct play_stretch *stretch = &stretches[stored[i].stretch];
        const uint64_t *args = words + stored[i].args_at;
        struct thread_stack *stack = stretch->stack;
        const int64_t ns = times_ns[i];

        /* Each lane goes through words of its own, and the CPU cannot follow them all. */
        __builtin_prefetch(args + WORDS_AHEAD);
        describe(event, shape, stretch, ns, args);
        if (shape->moves_stack && (!shape->is_span || !follow_span(event, shape, stack, ns, args)))
            break;
    }
    return i;
}
