/* Makes chunks, gives them their place in a file, and sees that they get there. */
#include <sys/param.h>

#include "libtrace/write/private.h"

#define RETRY_NS 200000000ull
/* A seek decodes about this many events at most, or this long a part of a slow trace. */
#define KEY_EVERY_EVENTS (1u << 18)
#define KEY_EVERY_NS 10000000000ull
/* A large snapshot makes key chunks rarer: one byte costs as much time as this many events. That
 * stretches KEY_EVERY_EVENTS by a factor of four at most. */
#define KEY_COST 64

/* ---- Starting and finishing writes ---- */

static void start_writing(struct writer *writer, struct pending_chunk *chunk)
{
    struct chunk_header *header = &chunk->header;

    if (writer->state->next.flags & CHUNK_KEY)
        writer->state->next.key_offset = writer->store.end;
    *header = writer->state->next;
    header->offset = writer->store.end;
    chunk_seal(&chunk->write.data, header);
    chunk->write = (struct write){chunk->write.data, writer->store.fd, header->offset, 0, false, 0};
    queue_start(&writer->queue, &chunk->write);
    writer->store.end += header->size;
    if (header->flags & CHUNK_KEY || writer->counted.end)
        writer->counted.end = writer->store.end;
    writer->space.headroom -= header->size;
    if (header->event_count)
        writer->recent_chunk_size =
            MAX(header->size, writer->recent_chunk_size - writer->recent_chunk_size / 16);
}

static void release(struct writer *writer, const struct pending_chunk *chunk)
{
    writer->state->next.released++;
    if (writer->client.on_written)
        writer->client.on_written(writer->client.context, chunk->header.sequence);
    writer->state->bytes_written += chunk->write.data.size;
    store_written(&writer->store, &writer->queue, chunk->write.offset + chunk->write.data.size);
    if (chunk->header.offset == 0)
        writer_retain(writer);
}

/* Releases in order what has been written, and waits until at most `allowed` chunks are not. */
static bool settle(struct writer *writer, uint64_t allowed)
{
    while (writer->state->next.released < writer->state->next.sequence) {
        struct pending_chunk *chunk = &writer->pending[writer->state->next.released % QUEUE_DEPTH];
        bool is_within = writer->state->next.sequence - writer->state->next.released <= allowed;

        queue_reap(&writer->queue, false);
        if (chunk->write.error && timebase_now_ns(CLOCK_MONOTONIC) >= writer->retry_at_ns) {
            queue_start(&writer->queue, &chunk->write);
            while (chunk->write.in_flight)
                queue_reap(&writer->queue, true);
            if (chunk->write.error)
                writer->retry_at_ns = timebase_now_ns(CLOCK_MONOTONIC) + RETRY_NS;
        }
        if (chunk->write.error) {
            writer_set_error(writer, chunk->write.error);
            return false;
        }
        if (!chunk->write.in_flight)
            release(writer, chunk);
        else if (is_within)
            return true;
        else
            queue_reap(&writer->queue, true);
    }
    writer_set_error(writer, 0);
    return true;
}

bool writer_wait(struct writer *writer)
{
    return settle(writer, 0);
}

/* ---- Making chunks ---- */

static void begin_chunk(struct writer *writer, uint32_t flags, uint64_t end_ticks)
{
    struct stream_state *state = writer->state;
    struct chunk_header *header = &state->next;

    state->status.reach = (struct supplied_reach){0};
    header->flags = flags;
    header->event_count = 0;
    header->end_ticks = MAX(end_ticks, header->start_ticks);
    header->ns_per_tick =
        timebase_rate_from(&state->timebase, header->start_ticks, header->start_ns);
    chunk_draft_clear(&writer->draft);
}

void writer_end_chunk(struct writer *writer)
{
    struct chunk_header *header = &writer->state->next;
    struct pending_chunk *chunk = &writer->pending[header->sequence % QUEUE_DEPTH];
    struct bytes *columns = writer->draft.columns;

    if (writer->client.on_chunk)
        writer->client.on_chunk(writer->client.context, columns);
    writer_index_clock(writer);
    status_put_skew(&columns[COLUMN_WALL_SKEW], &writer->state->status);
    status_put(&columns[COLUMN_STATUS], &writer->state->status);
    status_put_reach(&columns[COLUMN_SUPPLIED], &writer->state->status);
    if (header->event_count)
        packer_append(&writer->packer, &writer->draft, &chunk->write.data);
    else
        packer_pack(&writer->packer, &writer->draft, &chunk->write.data);
    start_writing(writer, chunk);
    header->start_ns = chunk_end_ns(header);
    header->start_ticks = header->end_ticks;
    header->sequence++;
}

void writer_write_key(struct writer *writer)
{
    begin_chunk(writer, CHUNK_KEY, 0);
    stream_facts_put(&writer->draft.columns[COLUMN_STREAM], &writer->state->facts);
    definitions_write_for_key(&writer->definitions, writer->draft.columns);
    writer_index_key(writer);
    writer->key_size = writer->draft.columns[COLUMN_SNAPSHOT].size;
    writer_end_chunk(writer);
    writer->state->needs_key = false;
    writer->events_since_key = 0;
    writer->key_ticks = writer->state->next.start_ticks;
}

bool writer_write_empty(struct writer *writer, uint32_t flags, uint64_t end_ticks)
{
    if (!writer_wait(writer))
        return false;
    begin_chunk(writer, flags, end_ticks);
    writer_end_chunk(writer);
    return writer_wait(writer);
}

/* Finds how far the times that programs supplied lie outside a chunk, for readers that seek. */
static void measure_spread(struct status *status, const struct encoder *encoder,
                           const struct chunk_header *header)
{
    struct supplied_reach *reach = &status->reach;

    if (encoder->earliest_word > encoder->latest_word)
        return;
    int64_t earliest_ns = status_time_field_ns(status, header, encoder->earliest_word);
    int64_t latest_ns = status_time_field_ns(status, header, encoder->latest_word);

    reach->behind_ns = MAX(header->start_ns - earliest_ns, 0);
    reach->ahead_ns = MAX(latest_ns - chunk_end_ns(header), 0);
    /* No clock gives such a word, and the conversion may wrap it round. */
    if (encoder->earliest_word < -FORMAT_MAX_NS)
        *reach = (struct supplied_reach){SUPPLIED_UNKNOWN_NS, SUPPLIED_UNKNOWN_NS};
    status->farthest.behind_ns = MAX(status->farthest.behind_ns, reach->behind_ns);
    status->farthest.ahead_ns = MAX(status->farthest.ahead_ns, reach->ahead_ns);
}

void writer_begin_chunk(struct writer *writer, struct parcel *parcel, uint64_t end_ticks)
{
    struct chunk_header *header = &writer->state->next;
    struct encoder *encoder = parcel->encoder;
    struct bytes *data = &writer->pending[header->sequence % QUEUE_DEPTH].write.data, idle = *data;

    begin_chunk(writer, 0, end_ticks ?: parcel->last_ticks);
    *data = parcel->packed;
    parcel->packed = idle;
    header->event_count = encoder->event_count;
    writer->events_since_key += encoder->event_count;
    writer->file_is_new = false;
    writer->draft.pace = parcel->pace;
    definitions_write_for_events(&writer->definitions, encoder, writer->draft.columns);
    writer_index_events(writer, encoder, parcel->base_ticks - header->start_ticks);
    measure_spread(&writer->state->status, encoder, header);
    encoder_write_outline(encoder, parcel->base_ticks - header->start_ticks, &writer->draft);
}

/* ---- New files and key chunks ---- */

static bool file_is_full(const struct writer *writer)
{
    return !writer->file_is_new &&
           writer->store.end + 2 * writer->recent_chunk_size > writer->rotate_size;
}

static bool key_is_due(const struct writer *writer)
{
    uint64_t age = writer->state->next.start_ticks - writer->key_ticks;
    uint64_t events = writer->events_since_key, size = writer->key_size;

    /* A big key chunk must not outweigh the events, nor in a busy stream their cost. */
    return writer->state->needs_key ||
           events >= MAX(MAX(KEY_EVERY_EVENTS, size), MIN(KEY_COST * size, 4 * KEY_EVERY_EVENTS)) ||
           (events > size && age > timebase_ticks_in(&writer->state->timebase, KEY_EVERY_NS));
}

bool writer_rotate(struct writer *writer)
{
    if (!writer_wait(writer) || !writer_follow_folder(writer, false))
        return false;
    if (!store_rotate(&writer->store))
        return writer_tell_store_error(writer);
    writer_write_key(writer);
    writer->file_is_new = true;
    return writer_wait(writer);
}

bool writer_prepare(struct writer *writer)
{
    if (!settle(writer, QUEUE_DEPTH - 1) || !writer_has_room(writer))
        return false;
    if (file_is_full(writer) && timebase_now_ns(CLOCK_MONOTONIC) >= writer->rotate_retry_at_ns &&
        writer_has_inode(writer) && !writer_rotate(writer))
        writer->rotate_retry_at_ns =
            timebase_now_ns(CLOCK_MONOTONIC) + (writer->removed_at_ns ? 1 : 25) * RETRY_NS;
    if (!writer->state->error && key_is_due(writer) && settle(writer, QUEUE_DEPTH - 1))
        writer_write_key(writer);
    return settle(writer, QUEUE_DEPTH - 1);
}

bool writer_heartbeat(struct writer *writer, uint64_t ticks)
{
    writer->file_is_new = false;
    return writer->state->next.start_ticks >= ticks || writer_write_empty(writer, 0, ticks);
}
