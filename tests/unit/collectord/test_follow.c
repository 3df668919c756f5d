/* collectord applies only what remains of a chunk. It must end up where a reader does. */
#include <stdlib.h>

#include "collectord/drain/follow.h"
#include "collectord/drain/merge.h"
#include "libtrace/format/snapshot.h"
#include "tests/unit/unit.h"

enum { EVENTS = 6000, LANES = 5, THREADS = 7, NAMES = 4, MODEL_DEPTH = 64, GAP_FIELDS = 6 };

static struct model_event {
    enum trace_type type; /* Also its kind. */
    uint16_t name, thread, lane;
    uint64_t args[GAP_FIELDS];
} model[EVENTS];
static struct {
    uint16_t lane, depth, names[MODEL_DEPTH];
} threads[THREADS];
static struct kind_outline kinds[TRACE_TYPE_COUNT];
static struct remainder rest;
static struct merge merge;

static uint32_t events_per_tick = 1;

static unsigned field_count_of(enum trace_type type)
{
    return type == TRACE_GAP ? GAP_FIELDS : type != TRACE_END;
}

/* One event in `rarity` is more than a well-nested begin or end, or a mark. */
static void make_event(struct model_event *event, uint64_t rarity, uint64_t *seed)
{
    static const enum trace_type unusual[] = {
        TRACE_END,           TRACE_STATE,        TRACE_GAP,     TRACE_TRACK_RUN, TRACE_TRACK_RESUME,
        TRACE_TRACK_SUSPEND, TRACE_TRACK_FINISH, TRACE_PHASE,   TRACE_NOTICE,    TRACE_PROCESS_EXIT,
        TRACE_HOLD,          TRACE_HOLD,         TRACE_RELEASE, TRACE_NAME_OFF,  TRACE_PAUSE};
    uint16_t slot = next_random(seed) % THREADS;
    __auto_type thread = &threads[slot];
    uint64_t choice = next_random(seed) % 5;

    if (next_random(seed) % (8 * rarity) == 0)
        thread->lane = next_random(seed) % LANES;
    *event =
        (struct model_event){TRACE_MARK, 1 + next_random(seed) % NAMES, slot, thread->lane, {0}};
    for (int i = 0; i < GAP_FIELDS; i++)
        event->args[i] = next_random(seed) % 3;
    if (next_random(seed) % rarity == 0) {
        /* The last two end so many spans that they have to be rare. */
        event->type = unusual[next_random(seed) % (next_random(seed) % 64 ? 13 : 15)];
    } else if (choice < 2 && thread->depth < MODEL_DEPTH) {
        event->type = TRACE_BEGIN;
        thread->names[thread->depth++] = event->name;
    } else if (choice < 4 && thread->depth) {
        event->type = TRACE_END;
        event->name = thread->names[--thread->depth];
    }
}

static void encode_model(struct encoder *encoder)
{
    encoder_reset(encoder, encoder->batch.shape_count);
    for (int lane = 0; lane < LANES; lane++) {
        for (uint32_t i = 0, thread = THREADS; i < EVENTS; i++) {
            const struct model_event *event = &model[i];
            uint64_t key = 1 | (uint64_t)event->type << 32 | (uint64_t)event->name << 16;

            if (event->lane != lane)
                continue;
            if (event->thread != thread)
                encoder_start_stretch(encoder, thread = event->thread, 0, model->args);
            encoder_add(encoder, i / events_per_tick,
                        encoder_shape(encoder, key, field_count_of(event->type), 0),
                        event->args - model->args);
        }
        encoder_end_lane(encoder);
    }
}

static bool mention(void *context, enum definition_type type, uint32_t id)
{
    (void)context, (void)type, (void)id;
    return true;
}

static void follow_both_ways(struct stacks *by_lane, struct stacks *by_time, int64_t start_ns,
                             struct encoder *encoder)
{
    struct chunk_header header = {
        .event_count = EVENTS, .start_ns = start_ns, .ns_per_tick = 1ull << 32};
    struct gather gather = {.encoder = encoder};
    struct bytes found = {0}, expected = {0};
    struct status status = {0};
    uint64_t events = 0;

    encode_model(encoder);
    reduce_chunk(&rest, encoder,
                 merge_lanes(&merge, encoder->event_ticks, encoder->batch.lane_sizes,
                             encoder->batch.lane_count),
                 kinds);
    follow_chunk(by_lane, &status, &gather, &rest, &header);
    /* Of equal times, the lower lane's come first. */
    for (uint32_t turn = 0; turn < EVENTS * LANES; turn++) {
        const uint32_t tick = turn / events_per_tick / LANES, lane = turn / events_per_tick % LANES;
        const struct model_event *event = &model[tick * events_per_tick + turn % events_per_tick];

        if (event->lane != lane)
            continue;
        events += trace_type_is_event(event->type);
        stacks_apply(by_time, &(struct stack_event){event->type, event->thread, event->type,
                                                    event->name, field_count_of(event->type),
                                                    event->args, start_ns + tick});
    }
    snapshot_put(&found, by_lane, mention, NULL);
    snapshot_put(&expected, by_time, mention, NULL);
    assert_int_equal(found.size, expected.size);
    assert_memory_equal(found.data, expected.data, found.size);
    assert_int_equal(status.totals.events, events);
    bytes_free(&found);
    bytes_free(&expected);
}

static void the_stacks_are_those_of_a_reader(void **state)
{
    struct encoder *encoder = encoder_new(&numbers_portable);
    struct stacks by_lane = {0}, by_time = {0};
    uint64_t seed = 1;

    (void)state;
    for (uint32_t slot = 0; slot < THREADS; slot++) {
        stacks_introduce(&by_lane, slot, slot % 2, slot);
        stacks_introduce(&by_time, slot, slot % 2, slot);
        threads[slot].lane = slot % LANES;
    }
    for (int64_t round = 0; round < 300; round++) {
        for (int i = 0; i < EVENTS; i++)
            make_event(&model[i], 4ull << round % 12, &seed);
        events_per_tick = round % 5 ? 1 : 40;
        follow_both_ways(&by_lane, &by_time, round * EVENTS, encoder);
    }
    /* To the limit of depth, which a span that ends at once must reach as well. */
    for (int64_t round = 300; round < 320; round++) {
        for (int i = 0; i < EVENTS; i++)
            model[i] = (struct model_event){.type = i % 5 < 3 ? TRACE_BEGIN : TRACE_END, .name = 1};
        follow_both_ways(&by_lane, &by_time, round * EVENTS, encoder);
    }
    stacks_clear(&by_lane);
    stacks_clear(&by_time);
    encoder_free(encoder);
}

/* Such a span becomes the innermost while its track is suspended, when the inner run is cut. */
static void a_switched_off_span_ends_when_its_track_resumes(void **state)
{
    static const struct model_event story[] = {{TRACE_TRACK_RUN, 1, .args = {1}},
                                               {TRACE_BEGIN, .name = 2},
                                               {TRACE_TRACK_RUN, 1, .args = {2}},
                                               {TRACE_NAME_OFF, .name = 2},
                                               {TRACE_TRACK_SUSPEND, 1, .args = {1}},
                                               {TRACE_TRACK_RESUME, 1, .args = {1}},
                                               {TRACE_BEGIN, .name = 3},
                                               {TRACE_END, .name = 3}};
    struct encoder *encoder = encoder_new(&numbers_portable);
    struct stacks by_lane = {0}, by_time = {0};

    (void)state;
    stacks_introduce(&by_lane, 0, 0, 0);
    stacks_introduce(&by_time, 0, 0, 0);
    for (int i = 0; i < EVENTS; i++)
        model[i] = (struct model_event){.type = TRACE_MARK, .name = 1};
    memcpy(model, story, sizeof story);
    follow_both_ways(&by_lane, &by_time, 0, encoder);
    assert_int_equal(by_lane.threads[0].count, 2); /* The base, and the run of track 1. */
    stacks_clear(&by_lane);
    stacks_clear(&by_time);
    encoder_free(encoder);
}

/* The release finds the held span covered, although what covers it ends in the same chunk. */
static void a_span_that_has_ended_may_have_hidden_another_from_a_release(void **state)
{
    static const struct model_event story[] = {{TRACE_BEGIN, 1, .args = {7}},
                                               {TRACE_HOLD, 1, .args = {7}},
                                               {TRACE_BEGIN, .name = 2},
                                               {TRACE_RELEASE, 3, 1, 1, .args = {7}},
                                               {TRACE_END, .name = 2}};
    struct encoder *encoder = encoder_new(&numbers_portable);
    struct stacks by_lane = {0}, by_time = {0};

    (void)state;
    for (uint32_t slot = 0; slot < 2; slot++) {
        stacks_introduce(&by_lane, slot, 0, slot);
        stacks_introduce(&by_time, slot, 0, slot);
    }
    for (int i = 0; i < EVENTS; i++)
        model[i] = (struct model_event){.type = TRACE_MARK, .name = 1};
    memcpy(model, story, sizeof story);
    follow_both_ways(&by_lane, &by_time, 0, encoder);
    assert_int_equal(by_lane.threads[0].frames[1].flags, FRAME_HELD);
    assert_int_equal(rest.span_count, 3);
    stacks_clear(&by_lane);
    stacks_clear(&by_time);
    encoder_free(encoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stacks_are_those_of_a_reader),
        cmocka_unit_test(a_span_that_has_ended_may_have_hidden_another_from_a_release),
        cmocka_unit_test(a_switched_off_span_ends_when_its_track_resumes)};

    for (enum trace_type type = 0; type < TRACE_TYPE_COUNT; type++)
        kinds[type].type = type;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
