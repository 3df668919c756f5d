#include "libtrace/write/encode.h"

#include <stdlib.h>

struct encoder *encoder_new(const struct number_coder *coder)
{
    struct encoder *encoder = must_allocate(sizeof *encoder);
    struct batch *batch = &encoder->batch;

    batch->lane_sizes = must_allocate(FORMAT_MAX_RINGS * sizeof *batch->lane_sizes);
    batch->stretches = must_allocate(FORMAT_MAX_EVENTS * sizeof *batch->stretches);
    batch->shapes = must_allocate(FORMAT_MAX_IDS * sizeof *batch->shapes);
    batch->shape_is_used = encoder->shape_is_used;
    encoder->coder = coder;
    encoder_reset(encoder, 0);
    return encoder;
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder)
        return;
    free(encoder->batch.lane_sizes);
    free(encoder->batch.stretches);
    free(encoder->batch.shapes);
    bytes_free(&encoder->text);
    bytes_free(&encoder->shape_list);
    bytes_free(&encoder->layout);
    free(encoder);
}

void encoder_reset(struct encoder *encoder, uint32_t kept_shapes)
{
    struct batch *batch = &encoder->batch;

    memset(encoder->shape_is_used, 0, batch->shape_count);
    for (uint32_t i = 0; i < batch->shape_count; i++)
        encoder->histories[i].first = 0;
    memset(encoder->previous_rest, 0, encoder->previous_rest_size * sizeof(uint64_t));
    if (kept_shapes < batch->shape_count) {
        for (uint32_t i = kept_shapes; i < batch->shape_count; i++)
            encoder->slot_keys[encoder->shape_slots[i]] = 0;
        batch->shape_count = kept_shapes;
        encoder->previous_rest_size = encoder->histories[kept_shapes].rest_at;
        encoder->has_new_shapes = true;
    }
    batch->lane_count = batch->stretch_count = 0;
    encoder->event_count = encoder->lane_start = encoder->stretch_start = 0;
    encoder->text.size = 0;
    encoder->earliest_word = INT64_MAX;
    encoder->latest_word = INT64_MIN;
    for (int i = 0; i < TRACE_MAX_FIELDS; i++) {
        encoder->fields[i] = (struct number_writer){encoder->field_columns[i].heads,
                                                    encoder->field_columns[i].tails};
        encoder->waiting_ends[i] = encoder->waiting[i];
    }
}

uint32_t encoder_find_slot(const struct encoder *encoder, uint64_t key)
{
    uint32_t slot = encoder_first_slot(key);

    while (encoder->slot_keys[slot] != key && encoder->slot_keys[slot])
        slot = (slot + (uint32_t)(key * 0x9e3779b97f4a7c15ull >> 40 | 1)) % ENCODER_SLOTS;
    return slot;
}

uint16_t encoder_shape(struct encoder *encoder, uint64_t key, unsigned field_count,
                       unsigned text_fields)
{
    uint32_t slot = encoder_find_slot(encoder, key);

    if (encoder->slot_keys[slot])
        return encoder->slot_shapes[slot];
    uint16_t shape = encoder->batch.shape_count++;
    encoder->slot_keys[slot] = key;
    encoder->shape_slots[shape] = slot;
    encoder->batch.shapes[shape] = (struct batch_shape){
        (uint16_t)(key >> 32), (uint16_t)(key >> 16), field_count, text_fields};
    encoder->histories[shape] = (struct shape_history){
        0, encoder->previous_rest_size, field_count ? field_count - 1 : 0, field_count > 1, 0, 0};
    encoder->previous_rest_size += encoder->histories[shape].rest_count;
    encoder->has_new_shapes = true;
    return encoder->slot_shapes[slot] = shape;
}

static void end_stretch(struct encoder *encoder)
{
    uint32_t count = encoder->event_count - encoder->stretch_start;

    if (!count)
        return;
    encoder->batch.stretches[encoder->batch.stretch_count - 1].count = count;
    encoder->stretch_ticks[encoder->batch.stretch_count - 1] =
        (struct stretch_ticks){encoder->event_ticks[encoder->stretch_start],
                               encoder->event_ticks[encoder->event_count - 1]};
    encoder->stretch_start = encoder->event_count;
}

void encoder_start_stretch(struct encoder *encoder, uint16_t thread, int16_t cpu,
                           const uint64_t *base)
{
    end_stretch(encoder);
    encoder->stretch_bases[encoder->batch.stretch_count] = base;
    encoder->batch.stretches[encoder->batch.stretch_count++] =
        (struct batch_stretch){0, thread, cpu};
}

void encoder_end_lane(struct encoder *encoder)
{
    uint32_t count = encoder->event_count - encoder->lane_start;

    end_stretch(encoder);
    if (count)
        encoder->batch.lane_sizes[encoder->batch.lane_count++] = count;
    encoder->lane_start = encoder->event_count;
}

static void code_waiting(struct encoder *encoder)
{
    for (int i = 0; i < TRACE_MAX_FIELDS && encoder->waiting_ends[i] > encoder->waiting[i]; i++) {
        encoder->coder->put_zigzagged(&encoder->fields[i], encoder->waiting[i],
                                      encoder->waiting_ends[i] - encoder->waiting[i]);
        encoder->waiting_ends[i] = encoder->waiting[i];
    }
}

static void code_if_enough(struct encoder *encoder)
{
    if (encoder->waiting_ends[0] - encoder->waiting[0] >= ENCODER_GROUP)
        code_waiting(encoder);
}

static inline void watch_time(struct encoder *encoder, const uint64_t *time)
{
    int64_t word = (int64_t)encoder_load_once(time);

    if (word && word < encoder->earliest_word)
        encoder->earliest_word = word;
    if (word && word > encoder->latest_word)
        encoder->latest_word = word;
}

static void add_other_fields(struct encoder *encoder, const uint64_t *base, size_t event)
{
    const struct shape_history history = encoder->histories[encoder->event_shapes[event]];
    const uint64_t *args = base + encoder->event_args[event] + 1;
    uint64_t *previous = encoder->previous_rest + history.rest_at;

    for (size_t i = 0; i < history.rest_count; i++) {
        uint64_t value = encoder_load_once(args + i);

        *encoder->waiting_ends[1 + i]++ = (int64_t)(value - previous[i]);
        previous[i] = value;
    }
    if (history.time_count) {
        const uint64_t *times = args - 1 + history.first_time;

        watch_time(encoder, times);
        watch_time(encoder, times + history.time_count - 1);
    }
}

/* A second pass over the events with more fields spares a branch that cannot be foreseen. */
void encoder_add_fields(struct encoder *encoder, const uint16_t *events, size_t count)
{
    const uint64_t *base = encoder->stretch_bases[encoder->batch.stretch_count - 1];
    int64_t *steps = encoder->waiting_ends[0];
    uint16_t with_more[ENCODER_GROUP];
    size_t more_count = 0;

    for (size_t i = 0; i < count; i++) {
        size_t event = events[i];
        struct shape_history *history = &encoder->histories[encoder->event_shapes[event]];
        uint64_t value = encoder_load_once(base + encoder->event_args[event]);

        steps[i] = (int64_t)(value - history->first);
        history->first = value;
        with_more[more_count] = event;
        more_count += history->has_rest;
    }
    encoder->waiting_ends[0] += count;
    for (size_t i = 0; i < more_count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.*): has_rest is 0 or 1. */
        add_other_fields(encoder, base, with_more[i]);
    code_if_enough(encoder);
}

void encoder_add_run(struct encoder *encoder, uint16_t shape, size_t count, uint32_t args_at,
                     uint32_t stride)
{
    const uint64_t *first = encoder->stretch_bases[encoder->batch.stretch_count - 1] + args_at;
    uint16_t *shapes = encoder->event_shapes + encoder->event_count;
    int64_t *steps = encoder->waiting_ends[0];
    uint64_t previous = encoder->histories[shape].first;

    for (size_t i = 0; i < count; i++)
        shapes[i] = shape;
    encoder->event_count += count;
    if (!encoder->batch.shapes[shape].field_count)
        return;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, first += stride) {
        uint64_t value = encoder_load_once(first);

        steps[i] = (int64_t)(value - previous);
        previous = value;
    }
    encoder->histories[shape].first = previous;
    encoder->waiting_ends[0] += count;
    code_if_enough(encoder);
}

void encoder_add(struct encoder *encoder, uint32_t ticks, uint16_t shape, uint32_t args_at)
{
    uint16_t event = encoder->event_count++;

    encoder->event_ticks[event] = ticks;
    encoder->event_args[event] = args_at;
    encoder->event_shapes[event] = shape;
    encoder->shape_is_used[shape] = 1;
    if (encoder->batch.shapes[shape].field_count)
        encoder_add_fields(encoder, &event, 1);
}

/* ---- Writing ---- */

static void list_shapes(const struct batch *batch, struct bytes *out)
{
    out->size = 0;
    bytes_put_uint(out, batch->shape_count);
    for (uint32_t i = 0; i < batch->shape_count; i++)
        bytes_put_uint(out, batch->shapes[i].kind);
    for (uint32_t i = 0, previous = 0; i < batch->shape_count; previous = batch->shapes[i++].name)
        bytes_put_int(out, (int64_t)batch->shapes[i].name - previous);
}

static uint32_t count_used_shapes(const struct batch *batch)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < batch->shape_count; i++)
        count += batch->shape_is_used[i];
    return count;
}

static void write_layout(const struct encoder *encoder, struct bytes *out)
{
    const struct batch *batch = &encoder->batch;
    uint32_t unused = batch->shape_count - encoder->used_shape_count;

    out->size = 0;
    bytes_put_uint(out, unused);
    for (uint32_t i = 0, previous = 0; unused; i++) {
        if (!batch->shape_is_used[i]) {
            bytes_put_uint(out, i - previous);
            previous = i;
            unused--;
        }
    }
    bytes_put_uint(out, batch->lane_count);
    for (uint32_t i = 0; i < batch->lane_count; i++)
        bytes_put_uint(out, batch->lane_sizes[i]);
    bytes_put_uint(out, batch->stretch_count);
    for (uint32_t i = 0; i < batch->stretch_count; i++) {
        bytes_put_uint(out, batch->stretches[i].count);
        bytes_put_uint(out, batch->stretches[i].thread);
        bytes_put_int(out, batch->stretches[i].cpu);
    }
}

static void write_bytes_of(const uint16_t *restrict indexes, size_t count, unsigned shift,
                           struct bytes *out)
{
    uint8_t *restrict bytes = bytes_reserve(out, count);

    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(indexes[i] >> shift);
    out->size = count;
}

static void write_high_nibbles(const uint16_t *restrict indexes, size_t count, struct bytes *out)
{
    uint8_t *restrict bytes = bytes_reserve(out, count / 2 + 1);

    for (size_t i = 0; i < count / 2; i++)
        bytes[i] = (uint8_t)(indexes[2 * i] >> 8 | indexes[2 * i + 1] >> 8 << 4);
    if (count % 2)
        bytes[count / 2] = indexes[count - 1] >> 8;
    out->size = (count + 1) / 2;
}

static void write_indexes(const uint16_t *indexes, size_t count, uint32_t choices,
                          struct bytes columns[2])
{
    if (choices > 1)
        write_bytes_of(indexes, count, 0, &columns[0]);
    if (choices > FORMAT_MAX_NIBBLE_CHOICES)
        write_bytes_of(indexes, count, 8, &columns[1]);
    else if (choices > 256)
        write_high_nibbles(indexes, count, &columns[1]);
}

static void write_times(const struct encoder *encoder, const uint32_t *ticks,
                        struct bytes columns[2])
{
    struct number_writer times = {
        bytes_reserve(&columns[0], encoder->event_count),
        bytes_reserve(&columns[1], sizeof *ticks * encoder->event_count + NUMBERS_PADDING)};

    encoder->coder->put_steps(&times, ticks, encoder->event_count);
    columns[0].size = times.head - columns[0].data;
    columns[1].size = times.tail - columns[1].data;
}

void encoder_write_outline(struct encoder *encoder, uint64_t base_ticks, struct chunk_draft *draft)
{
    struct bytes *columns = draft->columns;

    if (encoder->has_new_shapes)
        list_shapes(&encoder->batch, &encoder->shape_list);
    encoder->has_new_shapes = false;
    bytes_put(&columns[COLUMN_SHAPES], encoder->shape_list.data, encoder->shape_list.size);
    bytes_put_uint(&columns[COLUMN_LAYOUT], base_ticks);
    bytes_put(&columns[COLUMN_LAYOUT], encoder->layout.data, encoder->layout.size);
}

void encoder_write_events(struct encoder *encoder, struct batch_order order,
                          struct chunk_draft *draft)
{
    const struct batch *batch = &encoder->batch;
    struct bytes *columns = draft->columns;

    code_waiting(encoder);
    encoder->used_shape_count = count_used_shapes(batch);
    write_layout(encoder, &encoder->layout);
    bytes_put(&columns[COLUMN_TEXT], encoder->text.data, encoder->text.size);
    write_indexes(order.lanes, encoder->event_count, batch->lane_count,
                  &columns[COLUMN_EVENT_LANES]);
    write_indexes(encoder->event_shapes, encoder->event_count, batch->shape_count,
                  &columns[COLUMN_EVENT_SHAPES]);
    write_times(encoder, order.ticks, &columns[COLUMN_TIMES]);
    for (int i = 0; i < TRACE_MAX_FIELDS; i++) {
        const uint8_t *heads = encoder->field_columns[i].heads;
        const uint8_t *tails = encoder->field_columns[i].tails;

        bytes_put(&columns[COLUMN_FIELDS + 2 * i], heads, encoder->fields[i].head - heads);
        bytes_put(&columns[COLUMN_FIELDS + 2 * i + 1], tails, encoder->fields[i].tail - tails);
    }
}
