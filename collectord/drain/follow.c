/*
 * Most events concern their own thread alone, and are followed lane by lane, where they lie side by
 * side. A second pass, in time order, takes the rest.
 */
#include "collectord/drain/follow.h"

#include <sys/param.h>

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

/* Whose order an event has to keep, to leave the stacks as a reader's. */
enum reach { REACHES_NOBODY, REACHES_ITS_THREAD, REACHES_SOME, REACHES_ALL };

static enum reach reach_of(enum trace_type type)
{
    if (type == TRACE_NAME_OFF || type == TRACE_PAUSE)
        return REACHES_ALL;
    if ((type >= TRACE_TRACK_RUN && type <= TRACE_TRACK_DESTROY) || type == TRACE_PHASE ||
        type == TRACE_PROCESS_EXIT || type == TRACE_CLOCK || type == TRACE_HOLD ||
        type == TRACE_RELEASE)
        return REACHES_SOME;
    return stacks_follow(type) ? REACHES_ITS_THREAD : REACHES_NOBODY;
}

/* For follow_spans(). A token is a span's name, or one of these, which match no name or each other.
 */
enum { UNUSUAL_FRAME = 1 << 16, UNUSUAL_EVENT = 2 << 16 };
enum { FRAMES_IN_SIGHT = 16, EVENTS_AT_ONCE = 2048 };
enum { NO_LANE = UINT16_MAX };

static struct {
    struct {
        uint32_t token;
        int32_t step; /* Of the depth. With -1, the token must be that of the innermost frame. */
    } moves[FORMAT_MAX_IDS];
    uint8_t types[FORMAT_MAX_IDS], reaches[FORMAT_MAX_IDS];
    struct {
        uint16_t lane;
        bool waits; /* For the pass in time order. */
    } threads[SHM_MAX_THREADS];
    uint32_t followed_to[FORMAT_MAX_EVENTS]; /* By stretch. */
    struct lane_place {
        uint32_t event, followed_to, stretch_end, stretch;
    } lanes[FORMAT_MAX_RINGS];
} scratch;

struct follower {
    struct stacks *stacks;
    struct status *status;
    const struct encoder *encoder;
    const struct chunk_header *header;
    uint64_t base_ticks; /* Since the start of the chunk. */
};

static enum reach sort_shapes(const struct gather *gather)
{
    const struct batch *batch = &gather->encoder->batch;
    enum reach widest = REACHES_NOBODY;

    for (uint32_t i = 0; i < batch->shape_count; i++) {
        enum trace_type type = gather->describer->kinds[batch->shapes[i].kind].type;
        enum reach reach = batch->shape_is_used[i] ? reach_of(type) : REACHES_NOBODY;

        scratch.types[i] = type;
        scratch.reaches[i] = reach;
        scratch.moves[i].token =
            type == TRACE_BEGIN || type == TRACE_END ? batch->shapes[i].name : UNUSUAL_EVENT;
        scratch.moves[i].step = type == TRACE_BEGIN ? 1 : reach == REACHES_NOBODY ? 0 : -1;
        widest = MAX(widest, reach);
    }
    return widest;
}

static void apply(const struct follower *follower, uint32_t stretch, uint32_t event)
{
    const struct encoder *encoder = follower->encoder;
    const struct batch_shape shape = encoder->batch.shapes[encoder->event_shapes[event]];
    const enum trace_type type = scratch.types[encoder->event_shapes[event]];
    const uint32_t slot = encoder->batch.stretches[stretch].thread;
    struct thread_stack *thread = &follower->stacks->threads[slot];

    if (type == TRACE_END && stacks_try_end(thread, shape.name))
        return;
    const uint64_t *stored = encoder->stretch_bases[stretch] + encoder->event_args[event];
    unsigned count = shape.text_fields & 1 ? 0 : shape.field_count;
    int64_t ns = chunk_ns(follower->header, follower->base_ticks + encoder->event_ticks[event]);
    if (type == TRACE_BEGIN &&
        stacks_try_begin(thread, shape.kind, shape.name, count ? *stored : 0, ns))
        return;

    uint64_t args[TRACE_MAX_FIELDS] = {0};
    for (unsigned i = 0; i < count; i++)
        args[i] = SHM_ONCE(stored[i]);
    follower->status->totals.events -= !trace_type_is_event(type);
    if (type == TRACE_CLOCK)
        note_clock(follower->status, follower->header, args);
    stacks_apply(follower->stacks,
                 &(struct stack_event){type, slot, shape.kind, shape.name, count, args, ns});
}

/*
 * Follows plain begins and ends up to the first event that is more than that, and returns it. Only
 * the spans still open there reach the thread's stack. No branch depends on the kind of an event.
 */
static uint32_t follow_spans(const struct follower *follower, uint32_t stretch, size_t event,
                             size_t end)
{
    const uint16_t *shapes = follower->encoder->event_shapes;
    struct thread_stack *thread =
        &follower->stacks->threads[follower->encoder->batch.stretches[stretch].thread];
    /* A token, and above it the span's begin + 1, or 0 for a frame that the thread has already. */
    uint64_t open[1 + FRAMES_IN_SIGHT + EVENTS_AT_ONCE], *top = open;

    end = MIN(end, event + MIN(EVENTS_AT_ONCE, STACKS_MAX_DEPTH + 1 - thread->count));
    *top = UNUSUAL_FRAME;
    const uint32_t out_of_sight = thread->count - MIN(thread->count - 1, FRAMES_IN_SIGHT);
    for (const struct frame *frame = thread->frames + out_of_sight;
         frame < thread->frames + thread->count; frame++)
        *++top = frame->flags || frame->unrecorded ? UNUSUAL_FRAME : frame->name;
    while (event < end) {
        __auto_type move = scratch.moves[shapes[event]];

        if (((uint32_t)*top ^ move.token) & (uint32_t)(move.step >> 31))
            break;
        top[1] = ++event << 32 | move.token;
        top += move.step;
    }
    thread->count = out_of_sight;
    for (const uint64_t *span = open + 1; span <= top; span++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): a step up is onto what was just written. */
        if (*span >> 32)
            apply(follower, stretch, (*span >> 32) - 1);
        else
            thread->count++;
    }
    return event;
}

/* Returns the first event that has to wait for the pass in time order. */
static uint32_t follow_stretch(const struct follower *follower, uint32_t stretch, uint32_t event,
                               uint32_t end)
{
    while ((event = follow_spans(follower, stretch, event, end)) < end) {
        enum reach reach = scratch.reaches[follower->encoder->event_shapes[event]];

        if (reach > REACHES_ITS_THREAD)
            break;
        if (reach != REACHES_NOBODY)
            apply(follower, stretch, event);
        event++;
    }
    return event;
}

/* A thread that has moved has its events in several lanes, and so they wait. */
static void find_lanes(const struct batch *batch, bool all_wait)
{
    for (uint32_t i = 0; i < batch->stretch_count; i++)
        scratch.threads[batch->stretches[i].thread].lane = NO_LANE;
    for (uint32_t lane = 0, stretch = 0, event = 0; lane < batch->lane_count; lane++) {
        scratch.lanes[lane] = (struct lane_place){event, event, event, stretch - 1};
        for (uint32_t end = event + batch->lane_sizes[lane]; event < end;
             event += batch->stretches[stretch++].count) {
            __auto_type thread = &scratch.threads[batch->stretches[stretch].thread];

            if (thread->lane == NO_LANE)
                thread->waits = all_wait;
            else
                thread->waits |= thread->lane != lane;
            thread->lane = lane;
        }
    }
}

/* Returns whether that was all. */
static bool follow_lanes(const struct follower *follower)
{
    const struct batch *batch = &follower->encoder->batch;
    bool some_wait = false;

    for (uint32_t i = 0, event = 0; i < batch->stretch_count;
         event += batch->stretches[i++].count) {
        bool *waits = &scratch.threads[batch->stretches[i].thread].waits;
        uint32_t end = event + batch->stretches[i].count;

        scratch.followed_to[i] = *waits ? event : follow_stretch(follower, i, event, end);
        some_wait |= *waits = scratch.followed_to[i] < end;
    }
    return !some_wait;
}

static void follow_in_time_order(const struct follower *follower, const uint16_t *lanes)
{
    const struct encoder *encoder = follower->encoder;

    for (uint32_t i = 0, count = encoder->event_count; i < count; i++) {
        struct lane_place *place = &scratch.lanes[lanes ? lanes[i] : 0];
        uint32_t event = place->event++;

        if (event < place->followed_to)
            continue;
        if (event == place->stretch_end) {
            place->stretch_end += encoder->batch.stretches[++place->stretch].count;
            place->followed_to = scratch.followed_to[place->stretch];
        }
        if (event >= place->followed_to && scratch.reaches[encoder->event_shapes[event]])
            apply(follower, place->stretch, event);
    }
}

void follow_chunk(struct stacks *stacks, struct status *status, const struct gather *gather,
                  const struct chunk_header *header)
{
    const struct follower follower = {stacks, status, gather->encoder, header,
                                      gather->base_ticks - header->start_ticks};
    enum reach widest = sort_shapes(gather);

    status->totals.events += header->event_count;
    status->totals.late += gather->late;
    status->totals.spare_events += gather->spare_events;
    if (widest == REACHES_NOBODY)
        return;
    find_lanes(&gather->encoder->batch, widest == REACHES_ALL);
    if (!follow_lanes(&follower))
        follow_in_time_order(&follower, gather->order.lanes);
}
