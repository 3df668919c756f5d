/* Turns events into the columns of a chunk. Its memory is reserved once. */
#ifndef LIBTRACE_ENCODE_H
#define LIBTRACE_ENCODE_H

#include "libtrace/batch.h"
#include "libtrace/chunk.h"
#include "libtrace/numbers.h"

#define ENCODER_SLOTS (4 * FORMAT_MAX_IDS)
#define ENCODER_MAX_TEXT (1u << 20)

struct shape_slot {
    uint64_t key;            /* 0 if the slot is empty. */
    uint64_t previous_first; /* Also in `words`, but this is one load nearer. */
    uint32_t previous_at;
    uint16_t shape;
};

/* What changes with every event. A hot loop works on a local copy, which stays in registers. */
struct encoder_cursor {
    uint32_t event_count;
    uint32_t word_count;
    struct number_writer shapes;
    struct number_writer first_field;
};

struct encoder {
    struct batch batch;
    struct encoder_cursor cursor;
    struct shape_slot *slots;
    uint32_t *used_slots;
    uint32_t lane_start, stretch_start;
    struct number_writer starts[NUMBERS_COUNT], numbers[NUMBERS_COUNT];
    struct bytes text, layout;
};

void encoder_init(struct encoder *encoder);
void encoder_free(struct encoder *encoder);
void encoder_reset(struct encoder *encoder);

/*
 * The caller makes up a key for each shape: not 0, the name in bits 0-15, the kind in bits 16-31.
 * If the slot returned is empty, encoder_add_shape() fills it.
 */
static inline struct shape_slot *encoder_find_shape(struct shape_slot *slots, uint64_t key)
{
    /* Names are dense, so their first few kinds share cache lines. */
    uint32_t index = (uint32_t)(key & 0xffff) << 2 | (key >> 16 & 3);

    while (__builtin_expect(slots[index].key != key, 0) && slots[index].key)
        index = (index + (uint32_t)(key * 0x9e3779b97f4a7c15ull >> 40 | 1)) % ENCODER_SLOTS;
    return &slots[index];
}

void encoder_add_shape(struct encoder *encoder, struct shape_slot *slot, uint64_t key,
                       unsigned field_count, unsigned text_fields);

/* These two read encoder->cursor. A stretch must get at least one event. */
void encoder_start_stretch(struct encoder *encoder, uint16_t thread, int16_t cpu);
void encoder_end_lane(struct encoder *encoder);

/* The caller keeps to FORMAT_MAX_EVENTS and BATCH_MAX_WORDS, and adds the strings of text fields
 * to encoder->text. Each argument is read once. */
static inline __attribute__((always_inline)) void
encoder_add(struct encoder *encoder, struct encoder_cursor *cursor, struct shape_slot *slot,
            const volatile uint64_t *args, unsigned field_count)
{
    uint32_t args_at = cursor->word_count;
    uint16_t shape = slot->shape;

    encoder->batch.events[cursor->event_count++] =
        (struct batch_event){args_at, shape, encoder->batch.stretch_count - 1};
    if (field_count) {
        const uint64_t *previous = encoder->batch.words + slot->previous_at;
        uint64_t *words = encoder->batch.words + args_at, first = args[0];

        slot->previous_at = args_at;
        cursor->word_count += field_count;
        words[0] = first;
        number_put(&cursor->first_field, zigzag(first - slot->previous_first));
        slot->previous_first = first;
        for (unsigned i = 1; i < field_count; i++) {
            uint64_t word = words[i] = args[i];

            number_put(&encoder->numbers[NUMBERS_FIELD + i], zigzag(word - previous[i]));
        }
    }
    number_put(&cursor->shapes, shape);
}

/* `order` has an ORDER_KEY for every event, sorted; its ticks count from `base_ticks` after the
 * start of the chunk. */
void encoder_write(struct encoder *encoder, const uint64_t *order, uint64_t base_ticks,
                   ZSTD_CCtx *compressor, struct bytes *out);

#endif
