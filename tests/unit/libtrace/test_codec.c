#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "collectord/drain/merge.h"
#include "libtrace/read/decode.h"
#include "libtrace/write/encode.h"
#include "tests/unit/unit.h"

enum { MAX_EVENTS = 4000, TEXT_KIND = 17 };

static struct model_event {
    uint64_t ticks, args[TRACE_MAX_FIELDS];
    uint16_t kind, name, thread;
    int16_t cpu;
    char text[24];
    uint32_t index;
} model[MAX_EVENTS];
static struct merge merge;

static unsigned field_count_of(unsigned kind)
{
    return kind == TEXT_KIND ? 2 : kind;
}

static void add_random_event(struct encoder *encoder, struct model_event *event, uint32_t ticks,
                             bool is_repeat, uint64_t *seed)
{
    event->kind = is_repeat ? 1 : next_random(seed) % (TEXT_KIND + 1);
    event->name = is_repeat ? 7
                            : (uint16_t)random_of_any_size(seed) %
                                  (next_random(seed) % 2 ? 4 : FORMAT_MAX_IDS);
    for (int i = 0; i < TRACE_MAX_FIELDS; i++)
        event->args[i] = random_of_any_size(seed);
    if (event->kind == TEXT_KIND)
        bytes_put_string(&encoder->text, event->text,
                         snprintf(event->text, sizeof event->text, "%lx", event->args[1]));

    uint64_t key = 1 | (uint64_t)event->kind << 32 | (uint64_t)event->name << 16;
    encoder_add(
        encoder, ticks,
        encoder_shape(encoder, key, field_count_of(event->kind), event->kind == TEXT_KIND ? 2 : 0),
        event->args - model->args);
}

static int compare_times(const void *a, const void *b)
{
    const struct model_event *left = a, *right = b;

    return left->ticks != right->ticks ? (left->ticks < right->ticks ? -1 : 1)
                                       : (int)left->index - (int)right->index;
}

/* Leaves the model in time order. */
static void encode_random(struct encoder *encoder, struct packer *packer, struct chunk *chunk,
                          uint64_t *seed)
{
    uint32_t lanes = 1 + random_of_any_size(seed) % 300, count = 0;
    uint64_t base = random_of_any_size(seed) >> 16;
    uint32_t threads = 1u << next_random(seed) % 17; /* Among few, stretches are joined. */
    struct chunk_draft draft = {.pace = next_random(seed) % 3};

    encoder_reset(encoder, next_random(seed) % 3 * encoder->batch.shape_count / 2);
    for (uint32_t lane = 0; lane < lanes; lane++) {
        uint64_t ticks = 0, size = 1 + next_random(seed) % (MAX_EVENTS / lanes);

        for (uint32_t i = 0; i < size; i++, count++) {
            struct model_event *event = &model[count];

            if (i == 0 || next_random(seed) % (lanes > 2 ? 8 : 2000) == 0) {
                *event =
                    (struct model_event){.thread = next_random(seed) % threads, .cpu = lane - 1};
                encoder_start_stretch(encoder, event->thread, event->cpu, model->args);
            } else {
                *event = event[-1];
            }
            ticks += random_of_any_size(seed) >> 44;
            event->ticks = base + ticks;
            event->index = count;
            add_random_event(encoder, event, ticks, lane % 3 == 0 && i % 1500 > 2, seed);
        }
        encoder_end_lane(encoder);
    }
    chunk->header = (struct chunk_header){.event_count = count,
                                          .end_ticks = base + UINT32_MAX,
                                          .start_ns = 1000,
                                          .ns_per_tick = next_random(seed) >> 24};
    encoder_write_events(
        encoder, merge_lanes(&merge, encoder->event_ticks, encoder->batch.lane_sizes, lanes),
        &draft);
    encoder_write_outline(encoder, base, &draft);
    packer_pack(packer, &draft, &chunk->stored);
    chunk_seal(&chunk->stored, &chunk->header);
    chunk_draft_free(&draft);
    qsort(model, count, sizeof *model, compare_times);
}

static void assert_decoded(const struct chunk_header *header, const struct decoded *decoded,
                           uint32_t position, const struct model_event *expected)
{
    struct decoded_event event = decoded->events[position];
    const uint64_t *args = decoded->words + event.args_at;

    assert_int_equal(decoded->times_ns[position], chunk_ns(header, expected->ticks));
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
    struct encoder *encoder = encoder_new(numbers_best());
    struct packer packer;
    struct decode_scratch scratch;
    struct decoded decoded = {0};
    struct chunk chunk = {0};

    (void)state;
    packer_init(&packer);
    decode_scratch_init(&scratch, numbers_best());
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        encode_random(encoder, &packer, &chunk, &seed);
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
        assert_int_equal(decoded.event_count, encoder->event_count);
        assert_memory_equal(decoded.batch.shape_is_used, encoder->shape_is_used,
                            encoder->batch.shape_count);
        for (uint32_t i = 0; i < decoded.event_count; i++)
            assert_decoded(&chunk.header, &decoded, i, &model[i]);
    }
    bytes_free(&chunk.stored);
    decoded_free(&decoded);
    decode_scratch_free(&scratch);
    encoder_free(encoder);
    packer_free(&packer);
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
    bytes_put(&out, &good, sizeof good);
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
        cmocka_unit_test(events_survive_encoding),
        cmocka_unit_test(headers_with_good_checksums_are_still_judged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
