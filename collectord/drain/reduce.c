#include "collectord/drain/reduce.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libtrace/format/stacks.h"

struct open_span {
    uint32_t token, begin;
};

/* A token stands for a span's name, or is one of these two, which match no name or each other. It
 * has no bit in common with a step up, and all with a step down, so the step serves as a mask. */
enum { TOKEN_SHIFT = 4, NO_SPAN = 1 << 16 << TOKEN_SHIFT, UNUSUAL_EVENT = 2 * NO_SPAN };
_Static_assert(sizeof(struct open_span) < 1 << TOKEN_SHIFT, "a step up must mask out all tokens");

enum { EVENTS_AT_ONCE = 2048, NO_LANE = UINT16_MAX };

static enum reach reach_of(enum trace_type type)
{
    if (type == TRACE_NAME_OFF || type == TRACE_PAUSE || type == TRACE_RELEASE)
        return REACHES_OTHERS_SPANS;
    if ((type >= TRACE_TRACK_RUN && type <= TRACE_TRACK_DESTROY) || type == TRACE_PHASE ||
        type == TRACE_PROCESS_EXIT || type == TRACE_CLOCK || type == TRACE_RESUME)
        return REACHES_SOME;
    return stacks_follow(type) ? REACHES_ITS_THREAD : REACHES_NOBODY;
}

static enum reach sort_shapes(struct remainder *remainder, const struct batch *batch,
                              const struct kind_outline *kinds)
{
    uint8_t reaches[TRACE_TYPE_COUNT];
    enum reach widest = REACHES_NOBODY;

    for (enum trace_type type = 0; type < TRACE_TYPE_COUNT; type++)
        reaches[type] = reach_of(type);
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        const enum trace_type type = kinds[batch->shapes[i].kind].type;
        const enum reach reach = reaches[type] * batch->shape_is_used[i];

        remainder->types[i] = type;
        remainder->reaches[i] = reach;
        remainder->moves[i] = (struct span_move){
            type == TRACE_BEGIN || type == TRACE_END ? batch->shapes[i].name << TOKEN_SHIFT
                                                     : UNUSUAL_EVENT,
            (2 * (type == TRACE_BEGIN) - (reaches[type] != REACHES_NOBODY)) *
                (int32_t)sizeof(struct open_span)};
        widest = MAX(widest, reach);
    }
    return widest;
}

/* A thread that has moved has its events in several lanes. It is tangled if their times overlap. */
static void find_movers(struct remainder *remainder, const struct encoder *encoder)
{
    const struct batch *batch = &encoder->batch;
    const struct batch_stretch *stretch = batch->stretches;

    for (uint32_t i = 0; i < batch->stretch_count; i++)
        remainder->threads[batch->stretches[i].thread].lane = NO_LANE;
    for (uint32_t lane = 0, event = 0; lane < batch->lane_count; lane++) {
        for (uint32_t end = event + batch->lane_sizes[lane]; event < end;
             event += stretch++->count) {
            struct thread_extent *thread = &remainder->threads[stretch->thread];
            const uint32_t first = encoder->stretch_ticks[stretch - batch->stretches].first;
            const uint32_t last = encoder->stretch_ticks[stretch - batch->stretches].last;

            if (thread->lane == NO_LANE)
                *thread = (struct thread_extent){first, last, lane, false, false};
            thread->has_moved |= thread->lane != lane;
            thread->is_tangled |=
                thread->has_moved && first <= thread->last_ticks && last >= thread->first_ticks;
            thread->first_ticks = MIN(thread->first_ticks, first);
            thread->last_ticks = MAX(thread->last_ticks, last);
            remainder->has_order |= thread->has_moved;
        }
    }
}

/* ---- Fences: the times at which an event reaches the spans of other threads ---- */

static int compare_ticks(const void *a, const void *b)
{
    const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

    return (left > right) - (left < right);
}

static void find_fences(struct remainder *remainder, const struct encoder *encoder)
{
    for (uint32_t i = 0; i < encoder->event_count; i++)
        if (remainder->reaches[encoder->event_shapes[i]] == REACHES_OTHERS_SPANS)
            remainder->fences[remainder->fence_count++] = encoder->event_ticks[i];
    qsort(remainder->fences, remainder->fence_count, sizeof *remainder->fences, compare_ticks);
}

static uint32_t count_below(const uint32_t *sorted, uint32_t count, uint64_t limit)
{
    uint32_t low = 0;

    while (low < count) {
        const uint32_t middle = (low + count) / 2;

        if (sorted[middle] < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The events of a fence's very time may lie on either side of it, so they are kept apart. */
static uint32_t count_before_fence(const struct remainder *remainder, const uint32_t *ticks,
                                   uint32_t count)
{
    const uint32_t next = count_below(remainder->fences, remainder->fence_count, *ticks);

    if (next == remainder->fence_count)
        return count;
    return count_below(ticks, count, MAX(remainder->fences[next], *ticks + 1ull));
}

/* ---- Pieces ---- */

static struct piece *add_piece(struct remainder *remainder, const struct encoder *encoder,
                               uint32_t stretch, uint32_t event, uint32_t count)
{
    struct piece *piece = &remainder->pieces[remainder->piece_count++];

    *piece = (struct piece){.first_event = event,
                            .event_count = count,
                            .stretch = stretch,
                            .thread = encoder->batch.stretches[stretch].thread};
    return piece;
}

static void add_loose_span(struct remainder *remainder, const struct encoder *encoder,
                           const uint64_t *words, uint32_t event)
{
    const struct batch_shape shape = encoder->batch.shapes[encoder->event_shapes[event]];
    const bool has_arg = shape.field_count && !(shape.text_fields & 1);

    remainder->spans[remainder->span_count++] =
        (struct loose_span){has_arg ? encoder_load_once(words + encoder->event_args[event]) : 0,
                            encoder->event_ticks[event], shape.kind, shape.name};
}

/* Makes a piece of the events up to the first that is more than a well-nested begin or end, and
 * returns that one. No branch in the inner loop depends on the kind of an event. */
static uint32_t reduce_spans(struct remainder *remainder, const struct encoder *encoder,
                             uint32_t stretch, uint32_t first, size_t end)
{
    const uint16_t *shapes = encoder->event_shapes;
    const uint64_t *words = encoder->stretch_bases[stretch];
    const uint32_t first_span = remainder->span_count;
    const struct span_move *moves = remainder->moves;
    struct open_span open[2 + EVENTS_AT_ONCE], *top = open;
    size_t event = first;

    __asm__("" : "+r"(moves)); /* Or its offset is added anew for each event. */
    top->token = NO_SPAN;
    for (;; event++) {
        for (; event < end; event++) {
            const struct span_move move = moves[shapes[event]];

            /* NOLINTNEXTLINE(clang-analyzer-core.*): a step up is onto what was just written. */
            if ((top->token ^ move.token) & (uint32_t)move.step)
                break;
            top[1].token = move.token;
            top[1].begin = event;
            top = (void *)((char *)top + move.step);
        }
        if (event == end || top != open || remainder->types[shapes[event]] != TRACE_END)
            break;
        add_loose_span(remainder, encoder, words, event);
    }
    if (event == first)
        return first;

    struct piece *piece = add_piece(remainder, encoder, stretch, first, event - first);
    piece->is_reduced = true;
    piece->first_span = first_span;
    piece->end_count = remainder->span_count - first_span;
    piece->begin_count = top - open;
    for (const struct open_span *span = open + 1; span <= top; span++)
        /* NOLINTNEXTLINE(clang-analyzer-core.*): likewise. */
        add_loose_span(remainder, encoder, words, span->begin);
    return event;
}

static void reduce_stretch(struct remainder *remainder, const struct encoder *encoder,
                           uint32_t stretch, uint32_t event, uint32_t end)
{
    const bool is_tangled = remainder->threads[encoder->batch.stretches[stretch].thread].is_tangled;

    while (event < end) {
        if (!is_tangled) {
            const uint32_t limit =
                event + count_before_fence(remainder, encoder->event_ticks + event,
                                           MIN(end - event, EVENTS_AT_ONCE));

            if ((event = reduce_spans(remainder, encoder, stretch, event, limit)) == limit)
                continue;
        }
        if (remainder->reaches[encoder->event_shapes[event]] != REACHES_NOBODY)
            add_piece(remainder, encoder, stretch, event, 1);
        event++;
    }
}

static void order_pieces(struct remainder *remainder, const struct encoder *encoder,
                         const uint16_t *lanes)
{
    const struct batch *batch = &encoder->batch;
    const uint32_t piece_count = remainder->piece_count;

    for (uint32_t lane = 0, event = 0, piece = 0; lane < batch->lane_count;
         event += batch->lane_sizes[lane++]) {
        while (piece < piece_count && remainder->pieces[piece].first_event < event)
            piece++;
        remainder->lanes[lane] = (struct lane_place){event, piece};
    }
    for (uint32_t i = 0, ordered = 0; ordered < piece_count; i++) {
        struct lane_place *place = &remainder->lanes[lanes[i]];

        if (place->piece < piece_count &&
            remainder->pieces[place->piece].first_event == place->event++)
            remainder->order[ordered++] = place->piece++;
    }
}

void reduce_chunk(struct remainder *remainder, const struct encoder *encoder,
                  struct batch_order order, const struct kind_outline *kinds)
{
    const struct batch *batch = &encoder->batch;
    const enum reach widest = sort_shapes(remainder, batch, kinds);

    remainder->piece_count = remainder->span_count = remainder->fence_count = 0;
    remainder->has_order = order.lanes && widest >= REACHES_SOME;
    if (widest == REACHES_NOBODY)
        return;
    find_movers(remainder, encoder);
    if (widest == REACHES_OTHERS_SPANS)
        find_fences(remainder, encoder);
    for (uint32_t i = 0, event = 0; i < batch->stretch_count; event += batch->stretches[i++].count)
        reduce_stretch(remainder, encoder, i, event, event + batch->stretches[i].count);
    if (order.lanes && remainder->has_order)
        order_pieces(remainder, encoder, order.lanes);
}
