#include "collectord/drain/follow.h"

enum { PIECES_AHEAD = 6 };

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

struct follower {
    struct stacks *stacks;
    struct status *status;
    const struct encoder *encoder;
    const struct remainder *remainder;
    const struct chunk_header *header;
    uint64_t base_ticks; /* Since the start of the chunk. */
};

static int64_t ns_at(const struct follower *follower, uint32_t ticks)
{
    return chunk_ns(follower->header, follower->base_ticks + ticks);
}

static void apply_event(const struct follower *follower, const struct piece *piece, uint32_t event)
{
    const struct encoder *encoder = follower->encoder;
    const struct batch_shape shape = encoder->batch.shapes[encoder->event_shapes[event]];
    const enum trace_type type = follower->remainder->types[encoder->event_shapes[event]];
    struct thread_stack *thread = &follower->stacks->threads[piece->thread];

    if (type == TRACE_END && stacks_try_end(thread, shape.name))
        return;
    const uint64_t *stored = encoder->stretch_bases[piece->stretch] + encoder->event_args[event];
    unsigned count = shape.text_fields & 1 ? 0 : shape.field_count;
    int64_t ns = ns_at(follower, encoder->event_ticks[event]);
    if (type == TRACE_BEGIN &&
        stacks_try_begin(thread, shape.kind, shape.name, count ? *stored : 0, ns))
        return;

    uint64_t args[TRACE_MAX_FIELDS] = {0};
    for (unsigned i = 0; i < count; i++)
        args[i] = SHM_ONCE(stored[i]);
    follower->status->totals.events -= !trace_type_is_event(type);
    if (type == TRACE_CLOCK)
        note_clock(follower->status, follower->header, args);
    stacks_apply(follower->stacks, &(struct stack_event){type, piece->thread, shape.kind,
                                                         shape.name, count, args, ns});
}

static void apply_loose_span(const struct follower *follower, const struct piece *piece,
                             enum trace_type type, const struct loose_span *span)
{
    stacks_apply(follower->stacks,
                 &(struct stack_event){type, piece->thread, span->kind, span->name, 1, &span->arg,
                                       ns_at(follower, span->ticks)});
}

static void apply_piece(const struct follower *follower, const struct piece *piece)
{
    const struct remainder *remainder = follower->remainder;
    const struct loose_span *span = &remainder->spans[piece->first_span];
    struct thread_stack *thread = &follower->stacks->threads[piece->thread];

    /* Near the limit of depth, even a span that has ended may have changed the stack. */
    if (!piece->is_reduced || thread->count + piece->event_count > STACKS_MAX_DEPTH) {
        for (uint32_t i = piece->first_event, end = i + piece->event_count; i < end; i++)
            if (remainder->reaches[follower->encoder->event_shapes[i]] != REACHES_NOBODY)
                apply_event(follower, piece, i);
        return;
    }
    for (uint32_t i = 0; i < piece->end_count; i++, span++)
        if (!stacks_try_end(thread, span->name))
            apply_loose_span(follower, piece, TRACE_END, span);
    for (uint32_t i = 0; i < piece->begin_count; i++, span++)
        if (!stacks_try_begin(thread, span->kind, span->name, span->arg,
                              ns_at(follower, span->ticks)))
            apply_loose_span(follower, piece, TRACE_BEGIN, span);
}

static const struct piece *piece_at(const struct remainder *remainder, uint32_t place)
{
    return &remainder->pieces[remainder->has_order ? remainder->order[place] : place];
}

/* The spans come from a worker's core, and the stack has not been used for a whole chunk. */
static void prefetch_for(const struct follower *follower, const struct piece *piece)
{
    const struct thread_stack *thread = &follower->stacks->threads[piece->thread];

    __builtin_prefetch(&follower->remainder->spans[piece->first_span]);
    if (thread->count)
        __builtin_prefetch(&thread->frames[thread->count - 1]);
}

void follow_chunk(struct stacks *stacks, struct status *status, const struct gather *gather,
                  const struct remainder *remainder, const struct chunk_header *header)
{
    const struct follower follower = {stacks,    status, gather->encoder,
                                      remainder, header, gather->base_ticks - header->start_ticks};

    status->totals.events += header->event_count;
    status->totals.late += gather->counts.late;
    status->totals.spare_events += gather->counts.spare_events;
    for (uint32_t i = 0; i < remainder->piece_count; i++) {
        if (i + PIECES_AHEAD < remainder->piece_count)
            prefetch_for(&follower, piece_at(remainder, i + PIECES_AHEAD));
        apply_piece(&follower, piece_at(remainder, i));
    }
}
