#include "libtrace/encode.h"

#include <stdlib.h>

/* Pages that a workload never reaches are never touched, and cost nothing. */
void encoder_init(struct encoder *encoder)
{
    struct batch *batch = &encoder->batch;

    *encoder = (struct encoder){0};
    batch->lane_sizes = must_allocate(FORMAT_MAX_RINGS * sizeof *batch->lane_sizes);
    batch->stretches = must_allocate(FORMAT_MAX_EVENTS * sizeof *batch->stretches);
    batch->shapes = must_allocate(FORMAT_MAX_EVENTS * sizeof *batch->shapes);
    batch->events = must_allocate(FORMAT_MAX_EVENTS * sizeof *batch->events);
    batch->words = must_allocate(BATCH_MAX_WORDS * sizeof *batch->words);
    encoder->slots = must_allocate(ENCODER_SLOTS * sizeof *encoder->slots);
    encoder->used_slots = must_allocate(FORMAT_MAX_EVENTS * sizeof *encoder->used_slots);
    for (int i = 0; i < NUMBERS_COUNT; i++) {
        encoder->starts[i].head = must_allocate(9 * FORMAT_MAX_EVENTS);
        encoder->starts[i].tail = encoder->starts[i].head + FORMAT_MAX_EVENTS;
    }
    encoder_reset(encoder);
}

void encoder_free(struct encoder *encoder)
{
    free(encoder->batch.lane_sizes);
    free(encoder->batch.stretches);
    free(encoder->batch.shapes);
    free(encoder->batch.events);
    free(encoder->batch.words);
    free(encoder->slots);
    free(encoder->used_slots);
    for (int i = 0; i < NUMBERS_COUNT; i++)
        free(encoder->starts[i].head);
    bytes_free(&encoder->text);
    bytes_free(&encoder->layout);
}

void encoder_reset(struct encoder *encoder)
{
    struct batch *batch = &encoder->batch;

    for (uint32_t i = 0; i < batch->shape_count; i++)
        encoder->slots[encoder->used_slots[i]].key = 0;
    batch->lane_count = batch->stretch_count = batch->shape_count = 0;
    encoder->lane_start = encoder->stretch_start = 0;
    encoder->text.size = 0;
    memcpy(encoder->numbers, encoder->starts, sizeof encoder->numbers);
    encoder->cursor = (struct encoder_cursor){0, TRACE_MAX_FIELDS, encoder->starts[NUMBERS_SHAPE],
                                              encoder->starts[NUMBERS_FIELD]};
}

void encoder_add_shape(struct encoder *encoder, struct shape_slot *slot, uint64_t key,
                       unsigned field_count, unsigned text_fields)
{
    uint32_t shape = encoder->batch.shape_count++;

    *slot = (struct shape_slot){.key = key, .shape = shape};
    encoder->used_slots[shape] = slot - encoder->slots;
    encoder->batch.shapes[shape] =
        (struct batch_shape){(uint16_t)(key >> 16), (uint16_t)key, field_count, text_fields};
}

static void end_stretch(struct encoder *encoder)
{
    uint32_t count = encoder->cursor.event_count - encoder->stretch_start;

    if (count)
        encoder->batch.stretches[encoder->batch.stretch_count - 1].count = count;
    encoder->stretch_start = encoder->cursor.event_count;
}

void encoder_start_stretch(struct encoder *encoder, uint16_t thread, int16_t cpu)
{
    end_stretch(encoder);
    encoder->batch.stretches[encoder->batch.stretch_count++] =
        (struct batch_stretch){0, thread, cpu};
}

void encoder_end_lane(struct encoder *encoder)
{
    uint32_t count = encoder->cursor.event_count - encoder->lane_start;

    end_stretch(encoder);
    if (count)
        encoder->batch.lane_sizes[encoder->batch.lane_count++] = count;
    encoder->lane_start = encoder->cursor.event_count;
}

static void write_layout(const struct batch *batch, struct bytes *out)
{
    out->size = 0;
    bytes_put_uint(out, batch->shape_count);
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        bytes_put_uint(out, batch->shapes[i].kind);
        bytes_put_uint(out, batch->shapes[i].name);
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

static void write_order(struct encoder *encoder, const uint64_t *order, uint64_t base_ticks)
{
    struct number_writer times = encoder->starts[NUMBERS_TIME];
    struct number_writer lanes = encoder->starts[NUMBERS_LANE];
    uint32_t count = encoder->cursor.event_count;
    uint64_t previous = -base_ticks;

    for (uint32_t i = 0; i < count; i++) {
        uint64_t ticks = ORDER_TICKS(order[i]);

        number_put(&times, ticks - previous);
        previous = ticks;
    }
    if (encoder->batch.lane_count > 1)
        for (uint32_t i = 0; i < count; i++)
            number_put(&lanes, ORDER_LANE(order[i]));
    encoder->numbers[NUMBERS_TIME] = times;
    encoder->numbers[NUMBERS_LANE] = lanes;
}

void encoder_write(struct encoder *encoder, const uint64_t *order, uint64_t base_ticks,
                   ZSTD_CCtx *compressor, struct bytes *out)
{
    if (encoder->cursor.event_count == 0)
        return;
    write_layout(&encoder->batch, &encoder->layout);
    write_order(encoder, order, base_ticks);
    encoder->numbers[NUMBERS_SHAPE] = encoder->cursor.shapes;
    encoder->numbers[NUMBERS_FIELD] = encoder->cursor.first_field;

    chunk_put_column(out, compressor, COLUMN_LAYOUT, encoder->layout.data, encoder->layout.size);
    chunk_put_column(out, compressor, COLUMN_TEXT, encoder->text.data, encoder->text.size);
    for (int i = 0; i < NUMBERS_COUNT; i++) {
        const struct number_writer *start = &encoder->starts[i], *end = &encoder->numbers[i];

        chunk_put_column(out, compressor, COLUMN_NUMBERS + 2 * i, start->head,
                         end->head - start->head);
        chunk_put_column(out, compressor, COLUMN_NUMBERS + 2 * i + 1, start->tail,
                         end->tail - start->tail);
    }
}
