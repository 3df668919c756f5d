#include <stdio.h>
#include <xxhash.h>

#include "collectord/merge.h"
#include "libtrace/decode.h"
#include "libtrace/encode.h"
#include "tests/unit/unit.h"

enum { MAX_EVENTS = 4000, TEXT_KIND = 17 };

static struct model_event {
    uint64_t ticks, args[TRACE_MAX_FIELDS];
    uint16_t kind, name, thread;
    int16_t cpu;
    char text[24];
} model[MAX_EVENTS];
static uint64_t keys[MAX_EVENTS], spare[MAX_EVENTS];

static unsigned field_count_of(unsigned kind)
{
    return kind == TEXT_KIND ? 2 : kind;
}

static void numbers_survive_at_every_boundary(void **state)
{
    uint8_t heads[3 * 64], tails[8 * (sizeof heads + 1)] = {0};
    struct number_writer writer = {heads, tails};

    (void)state;
    for (unsigned i = 0; i < sizeof heads; i++)
        number_put(&writer, (2ull << i / 3) - i % 3);
    struct number_reader reader = {heads, writer.head, tails, writer.tail};
    for (unsigned i = 0; i < sizeof heads; i++)
        assert_int_equal(number_get(&reader), (2ull << i / 3) - i % 3);
    assert_true(number_reader_is_spent(&reader));
}

static void add_random_event(struct encoder *encoder, struct model_event *event, uint64_t *seed)
{
    event->kind = next_random(seed) % (TEXT_KIND + 1);
    event->name = (uint16_t)random_of_any_size(seed) % (next_random(seed) % 2 ? 4 : FORMAT_MAX_IDS);
    for (int i = 0; i < TRACE_MAX_FIELDS; i++)
        event->args[i] = random_of_any_size(seed);
    if (event->kind == TEXT_KIND)
        bytes_put_string(&encoder->text, event->text,
                         snprintf(event->text, sizeof event->text, "%lx", event->args[1]));

    uint64_t key = 1ull << 32 | event->kind << 16 | event->name;
    struct shape_slot *slot = encoder_find_shape(encoder->slots, key);
    if (!slot->key)
        encoder_add_shape(encoder, slot, key, field_count_of(event->kind),
                          event->kind == TEXT_KIND ? 2 : 0);
    encoder_add(encoder, &encoder->cursor, slot, event->args, field_count_of(event->kind));
}

/* Returns the model's events in time order. */
static const uint64_t *encode_random(struct encoder *encoder, struct chunk *chunk, uint64_t *seed)
{
    uint32_t lanes = 1 + random_of_any_size(seed) % 200, count = 0;
    ZSTD_CCtx *compressor = chunk_new_compressor();
    uint64_t base = random_of_any_size(seed) >> 8;

    encoder_reset(encoder);
    for (uint32_t lane = 0; lane < lanes; lane++) {
        uint64_t ticks = 0, size = 1 + next_random(seed) % (MAX_EVENTS / lanes);

        for (uint32_t i = 0; i < size; i++, count++) {
            struct model_event *event = &model[count];

            if (i == 0 || next_random(seed) % 8 == 0) {
                *event = (struct model_event){.thread = next_random(seed), .cpu = lane - 1};
                encoder_start_stretch(encoder, event->thread, event->cpu);
            } else {
                *event = event[-1];
            }
            ticks += random_of_any_size(seed) >> 44;
            event->ticks = base + ticks;
            add_random_event(encoder, event, seed);
            keys[count] = ORDER_KEY(ticks, lane, count);
        }
        encoder_end_lane(encoder);
    }
    const uint64_t *order = merge_lanes(keys, spare, encoder->batch.lane_sizes, lanes, UINT32_MAX);
    chunk->header = (struct chunk_header){
        .event_count = count, .end_ticks = base + UINT32_MAX, .ns_per_tick = 1ull << 32};
    chunk_begin(&chunk->stored);
    encoder_write(encoder, order, base, compressor, &chunk->stored);
    chunk_seal(&chunk->stored, &chunk->header);
    ZSTD_freeCCtx(compressor);
    return order;
}

static void assert_decoded(const struct decoded *decoded, uint32_t position,
                           const struct model_event *expected)
{
    struct batch_event event = decoded->batch.events[position];
    const uint64_t *args = decoded->batch.words + event.args_at;

    assert_int_equal(decoded->times_ns[position], expected->ticks);
    assert_int_equal(decoded->batch.shapes[event.shape].kind, expected->kind);
    assert_int_equal(decoded->batch.shapes[event.shape].name, expected->name);
    assert_int_equal(decoded->batch.stretches[event.stretch].thread, expected->thread);
    assert_int_equal(decoded->batch.stretches[event.stretch].cpu, expected->cpu);
    if (expected->kind == TEXT_KIND)
        assert_string_equal((const char *)args[1], expected->text);
    assert_memory_equal(args, expected->args,
                        8 * (expected->kind == TEXT_KIND ? 1 : expected->kind));
}

static void events_survive_encoding(void **state)
{
    struct encoder encoder;
    struct decode_scratch scratch;
    struct decoded decoded = {0};
    struct chunk chunk = {0};

    (void)state;
    encoder_init(&encoder);
    decode_scratch_init(&scratch);
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        const uint64_t *order = encode_random(&encoder, &chunk, &seed);

        assert_int_equal(chunk_parse_header(chunk.stored.data, chunk.stored.size, 0, &chunk.header),
                         CHUNK_INTACT);
        assert_int_equal(chunk_parse(&chunk), CHUNK_INTACT);
        assert_true(decode_layout(&chunk, &scratch, &decoded));
        for (uint32_t i = 0; i < decoded.batch.shape_count; i++) {
            struct batch_shape *shape = &decoded.batch.shapes[i];

            shape->field_count = field_count_of(shape->kind);
            shape->text_fields = shape->kind == TEXT_KIND ? 2 : 0;
        }
        assert_true(decode_events(&chunk, &scratch, &decoded));
        assert_int_equal(decoded.event_count, encoder.cursor.event_count);
        for (uint32_t i = 0; i < decoded.event_count; i++)
            assert_decoded(&decoded, i, &model[ORDER_EVENT(order[i])]);
    }
    bytes_free(&chunk.stored);
    decoded_free(&decoded);
    decode_scratch_free(&scratch);
    encoder_free(&encoder);
}

static enum chunk_state judge(struct chunk_header header)
{
    header.checksum = XXH3_64bits(&header, offsetof(struct chunk_header, checksum));
    return chunk_parse_header((const uint8_t *)&header, sizeof header, 0,
                              &(struct chunk_header){0});
}

static void headers_with_good_checksums_are_still_judged(void **state)
{
    struct chunk_header good = {0}, bad;
    struct bytes out = {0};

    (void)state;
    chunk_begin(&out);
    chunk_seal(&out, &good);
    bytes_free(&out);
    assert_int_equal(judge(good), CHUNK_INTACT);
    assert_int_equal(judge((bad = good, bad.version++, bad)), CHUNK_NEWER);
    assert_int_equal(judge((bad = good, bad.features = 1u << 31, bad)), CHUNK_NEWER);
    assert_int_equal(judge((bad = good, bad.flags = 1u << 31, bad)), CHUNK_INTACT);
    assert_int_equal(judge((bad = good, bad.size = UINT32_MAX, bad)), CHUNK_BROKEN);
    assert_int_equal(judge((bad = good, bad.event_count = UINT32_MAX, bad)), CHUNK_BROKEN);
    assert_int_equal(judge((bad = good, bad.offset = 8, bad)), CHUNK_BROKEN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_survive_at_every_boundary),
        cmocka_unit_test(events_survive_encoding),
        cmocka_unit_test(headers_with_good_checksums_are_still_judged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
