/* Makes chunks of single events that come in time order. */
#include <stdlib.h>
#include <sys/param.h>

#include "libtrace/format/kinds.h"
#include "libtrace/write/private.h"

/* These keep a chunk below FORMAT_MAX_CHUNK_SIZE, however long its names and texts are. */
enum { MAX_SHAPES = 2048, MAX_WORDS = 4 * FORMAT_MAX_EVENTS, TEXT_PER_EVENT = 32 };

struct lane_of_events {
    struct parcel parcel;
    uint64_t base_ticks, last_ticks;
    uint32_t late, word_count;
    uint8_t types[MAX_SHAPES];
    uint64_t words[MAX_WORDS + TRACE_MAX_FIELDS];
};

static uint16_t find_shape(struct writer *writer, const struct writer_event *event)
{
    struct encoder *encoder = writer->added->parcel.encoder;
    const uint64_t key = (uint64_t)event->kind << 32 | (uint64_t)event->name << 16 | 1;
    const uint32_t slot = encoder_find_slot(encoder, key);

    if (encoder->slot_keys[slot])
        return encoder->slot_shapes[slot];

    struct description description = {.definition = {DEFINES_KIND, event->kind, .text = ""}};
    writer->client.describe(writer->client.context, &description);
    const struct kind_outline kind = kind_outline(description.definition.kind);
    const uint16_t shape = encoder_shape(encoder, key, kind.field_count, kind.text_fields);
    encoder_watch_times(encoder, shape, kind.times);
    writer->added->types[shape] = kind.type;
    return shape;
}

static void follow(const struct lane_of_events *added, struct stream_state *state)
{
    const struct encoder *encoder = added->parcel.encoder;
    const struct batch *batch = &encoder->batch;
    const uint64_t base_ticks = added->base_ticks - state->next.start_ticks;

    state->status.totals.late += added->late;
    for (uint32_t stretch = 0, event = 0; stretch < batch->stretch_count; stretch++) {
        for (uint32_t end = event + batch->stretches[stretch].count; event < end; event++) {
            const struct batch_shape shape = batch->shapes[encoder->event_shapes[event]];
            const struct stack_event step = {
                .type = added->types[encoder->event_shapes[event]],
                .thread = batch->stretches[stretch].thread,
                .kind = shape.kind,
                .name = shape.name,
                .arg_count = shape.text_fields & 1 ? 0 : shape.field_count,
                .args = added->words + encoder->event_args[event],
                .ns = chunk_ns(&state->next, base_ticks + encoder->event_ticks[event])};

            state->status.totals.events += trace_type_is_event(step.type);
            state->status.totals.samples += step.type == TRACE_SAMPLE;
            if (step.type == TRACE_SAMPLES_LOST)
                state->status.totals.lost_samples += step.args[0];
            if (stacks_follow(step.type))
                stacks_apply(&state->stacks, &step);
        }
    }
}

/* Only one write is in flight at a time, so a writer that is killed leaves no hole in the file. */
static bool write_added(struct writer *writer, uint64_t end_ticks)
{
    struct lane_of_events *added = writer->added;

    if (!writer_wait(writer) || !writer_prepare(writer) || !writer_wait(writer))
        return false;
    /* on_news() may have added a notice, or flushed. */
    if (!added->parcel.encoder->event_count)
        return true;
    encoder_end_lane(added->parcel.encoder);
    parcel_pack(&added->parcel, (struct batch_order){added->parcel.encoder->event_ticks, NULL},
                added->base_ticks, writer->state->timebase.nominal_rate);
    writer_begin_chunk(writer, &added->parcel, MAX(end_ticks, added->last_ticks));
    follow(added, writer->state);
    writer_end_chunk(writer);
    encoder_reset(added->parcel.encoder, 0);
    added->late = added->word_count = 0;
    return true;
}

static bool is_full(const struct writer *writer, uint64_t ticks)
{
    const struct lane_of_events *added = writer->added;
    const struct encoder *encoder = added->parcel.encoder;
    const uint32_t max_events = writer_max_events(writer);

    return encoder->event_count &&
           (encoder->event_count >= max_events || encoder->batch.shape_count == MAX_SHAPES ||
            added->word_count >= MAX_WORDS || encoder->text.size >= TEXT_PER_EVENT * max_events ||
            ticks > added->base_ticks + UINT32_MAX);
}

bool writer_add(struct writer *writer, const struct writer_event *event)
{
    if (!writer->added) {
        writer->added = must_allocate(sizeof *writer->added);
        parcel_init(&writer->added->parcel);
    }
    if (is_full(writer, event->ticks) && !write_added(writer, 0))
        return false;

    struct lane_of_events *added = writer->added;
    struct encoder *encoder = added->parcel.encoder;
    const struct batch_stretch *next = &encoder->batch.stretches[encoder->batch.stretch_count];
    const uint16_t shape = find_shape(writer, event);
    const struct batch_shape fields = encoder->batch.shapes[shape];
    uint64_t *words = added->words + added->word_count;

    added->last_ticks = MAX(event->ticks, MAX(added->last_ticks, writer->state->next.start_ticks));
    added->late += event->ticks < added->last_ticks;
    if (!encoder->event_count)
        added->base_ticks = added->last_ticks;
    if (!encoder->event_count || next[-1].thread != event->thread || next[-1].cpu != event->cpu)
        encoder_start_stretch(encoder, event->thread, event->cpu, added->words);
    for (unsigned i = 0; i < fields.field_count; i++) {
        const union trace_arg arg = event->args[i];
        const bool is_text = fields.text_fields >> i & 1;

        words[i] = is_text ? 0 : arg.u;
        if (is_text)
            bytes_put_string(&encoder->text, arg.text, strnlen(arg.text, FORMAT_MAX_STRING));
    }
    encoder_add(encoder, added->last_ticks - added->base_ticks, shape, added->word_count);
    added->word_count += fields.field_count;
    return true;
}

static bool has_added(const struct writer *writer)
{
    return writer->added && writer->added->parcel.encoder->event_count;
}

bool writer_flush(struct writer *writer, uint64_t ticks)
{
    /* A notice that is added meanwhile must not end up behind the heartbeat. */
    if (!has_added(writer) && !writer_prepare(writer))
        return false;
    if (!has_added(writer))
        return writer_heartbeat(writer, ticks);
    return write_added(writer, ticks) && writer_wait(writer);
}

bool writer_finish(struct writer *writer, uint64_t ticks)
{
    writer_hurry(writer, true);

    bool is_closed = writer_follow_folder(writer, true) && writer_flush(writer, ticks) &&
                     writer_write_empty(writer, CHUNK_CLOSED, 0);
    return writer_sync(writer) && is_closed;
}

void writer_free_added(struct writer *writer)
{
    if (writer->added)
        parcel_free(&writer->added->parcel);
    free(writer->added);
}
