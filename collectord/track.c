#include "collectord/track.h"

enum action { IGNORE, BEGIN, END, APPLY };

struct tracked_shape {
    uint16_t kind, name;
    uint8_t action, type, arg_count;
};

static void add_loss(void *context, const struct stack_change *change)
{
    struct trace_totals *totals = context;

    if (change->made_up && change->type == TRACE_DROPPED) {
        totals->dropped += change->values[0];
    } else if (change->made_up && change->type == TRACE_WAIT) {
        totals->wait_ns += change->values[0];
        totals->waits += change->values[1];
    }
}

void track_losses(struct stacks *stacks, struct status *status)
{
    stacks->on_change = add_loss;
    stacks->context = &status->totals;
}

/* Of the ranks on this host that measured a round, the surest one counts. */
static void note_clock(struct status *status, const struct chunk_header *header,
                       const uint64_t *args)
{
    struct clock_point point = {args[0], status_time_field_ns(status, header, args[1]), args[2]};
    struct clock_point *first = &status->first_clock, *last = &status->last_clock;

    if (!point.round || point.uncertainty_ns > FORMAT_MAX_NS)
        return;
    if (!first->round ||
        (point.round == first->round && point.uncertainty_ns < first->uncertainty_ns))
        *first = point;
    if (point.round > last->round ||
        (point.round == last->round && point.uncertainty_ns < last->uncertainty_ns))
        *last = point;
}

/* Returns whether any shape needs following. */
static bool sort_shapes(const struct drain *drain, struct tracked_shape *shapes)
{
    const struct batch *batch = &drain->encoder.batch;
    bool any = false;

    for (uint32_t i = 0; i < batch->shape_count; i++) {
        struct batch_shape shape = batch->shapes[i];
        enum trace_type type = drain->describer->kinds[shape.kind].type;
        enum action action = type == TRACE_BEGIN                                 ? BEGIN
                             : type == TRACE_END                                 ? END
                             : stacks_follow(type) || !trace_type_is_event(type) ? APPLY
                                                                                 : IGNORE;

        shapes[i] = (struct tracked_shape){shape.kind, shape.name, action, type,
                                           shape.text_fields & 1 ? 0 : shape.field_count};
        any |= action != IGNORE;
    }
    return any;
}

void track_chunk(struct stacks *stacks, struct status *status, const struct drain *drain,
                 const struct chunk_header *header)
{
    static struct tracked_shape shapes[FORMAT_MAX_EVENTS];
    const struct batch batch = drain->encoder.batch;
    const struct chunk_header timing = *header;
    const uint64_t *order = drain->order, base = drain->base_ticks - header->start_ticks;

    status->totals.events += header->event_count;
    status->totals.late += drain->late;
    status->totals.spare_events += drain->spare_events;
    if (!sort_shapes(drain, shapes))
        return;
    for (uint32_t i = 0; i < timing.event_count; i++) {
        struct batch_event event = batch.events[ORDER_EVENT(order[i])];
        const struct tracked_shape *shape = &shapes[event.shape];

        if (shape->action == IGNORE)
            continue;
        uint32_t slot = batch.stretches[event.stretch].thread;
        const uint64_t *args = batch.words + event.args_at;
        if (shape->action == END && stacks_try_end(&stacks->threads[slot], shape->name))
            continue;
        int64_t ns = chunk_ns(&timing, base + ORDER_TICKS(order[i]));
        if (shape->action == BEGIN &&
            stacks_try_begin(&stacks->threads[slot], shape->kind, shape->name,
                             shape->arg_count ? *args : 0, ns))
            continue;
        status->totals.events -= !trace_type_is_event(shape->type);
        if (shape->type == TRACE_CLOCK)
            note_clock(status, header, args);
        stacks_apply(stacks, &(struct stack_event){shape->type, slot, shape->kind, shape->name,
                                                   shape->arg_count, args, ns});
    }
}
