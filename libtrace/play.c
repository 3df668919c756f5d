#include "libtrace/play.h"

#include <stdlib.h>

#define EVENT_PART(first, end)                                                                     \
    (offsetof(struct trace_event, end) - offsetof(struct trace_event, first))
#define SHAPE_PART EVENT_PART(kind, thread)
#define STRETCH_PART EVENT_PART(thread, track)

_Static_assert(SHAPE_PART == offsetof(struct play_shape, name_id) &&
                   EVENT_PART(kind, arg_count) == offsetof(struct play_shape, arg_count) &&
                   STRETCH_PART == offsetof(struct play_stretch, stack) &&
                   EVENT_PART(thread, cpu) == offsetof(struct play_stretch, cpu),
               "these parts are copied whole");

void player_prepare(struct player *player, const struct load *load)
{
    const struct batch *batch = &load->decoded.batch;

    player->decoded = &load->decoded;
    player->has_spans = false;
    ARRAY_REACH(player->shapes, player->shape_capacity, batch->shape_count);
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        struct batch_shape shape = batch->shapes[i];
        const struct trace_kind *kind = catalog_look_up(&load->map, DEFINES_KIND, shape.kind);
        int8_t step = (kind->type == TRACE_BEGIN) - (kind->type == TRACE_END);

        player->has_spans |= step;
        player->shapes[i] = (struct play_shape){
            .kind = kind,
            .name = catalog_look_up(&load->map, DEFINES_NAME, shape.name),
            .type = kind->type,
            .arg_count = shape.field_count,
            .name_id = shape.name,
            .kind_id = shape.kind,
            .step = step,
            .arg_mask = -(shape.field_count && !(shape.text_fields & 1)),
            .span_mask = -(step != 0),
            .needs_care = !step && (stacks_follow(kind->type) || !trace_type_is_event(kind->type))};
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

/* stacks_try_begin() or stacks_try_end() or neither, with no branch that could not be foreseen. */
static inline __attribute__((always_inline)) bool follow_span(struct trace_event *event,
                                                              const struct play_shape *shape,
                                                              struct thread_stack *stack,
                                                              int64_t ns, const uint64_t *args)
{
    /* NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a number. */
    const int64_t step = shape->step, end_mask = step >> 63;
    const uint32_t count = stack->count + step;
    struct frame *top = stack->frames + stack->count - 1;
    const uint16_t depth = top->inner_depth;

    if (((top->name ^ shape->name_id) | top->flags | top->unrecorded) & end_mask)
        return false;
    if (count > stack->capacity)
        return false;
    /* There is room for one frame beyond the capacity, and a word beyond the last argument. */
    top[1] = (struct frame){
        ns, *args & shape->arg_mask, shape->name_id, shape->kind_id, depth + 1, 0, 0};
    event->begin_ns = top[1 + end_mask].begin_ns;
    event->depth = (depth + end_mask) & shape->span_mask;
    stack->count = count;
    return true;
}

static inline __attribute__((always_inline)) size_t play(const struct player *player,
                                                         uint32_t position, size_t count,
                                                         struct trace_event *event, bool has_spans)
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

        if (shape->needs_care)
            break;
        describe(event, shape, stretch, ns, args);
        if (has_spans && !follow_span(event, shape, stack, ns, args))
            break;
        /* Nearly every reader goes on to look at it. */
        if (has_spans)
            __builtin_prefetch(shape->name);
    }
    return i;
}

size_t player_play(const struct player *player, uint32_t position, size_t count,
                   struct trace_event *events)
{
    return player->has_spans ? play(player, position, count, events, true)
                             : play(player, position, count, events, false);
}
