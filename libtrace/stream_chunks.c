#include "libtrace/stream_chunks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static struct chunk *current_chunk(struct stream *stream)
{
    return &stream->playback->shared.chunk;
}

static void publish_status(struct stream *stream)
{
    const struct status *status = &stream->load.status;
    struct stream_facts *facts = &stream->load.facts;

    for (size_t i = 0; i < facts->ring_count && i < status->ring_count; i++) {
        facts->rings[i].fill = status->rings[i].fill;
        facts->rings[i].peak_fill = status->rings[i].peak_fill;
    }
    stream->public.rings = facts->rings;
    stream->public.ring_count = facts->ring_count;
    stream->public.totals = status->totals;
    stream->public.totals.dropped += status->stranded;
    stream->public.lag_ns = status->lag_ns;
}

/* For a chunk that is the newest seen so far. */
static void extend(struct stream *stream, const struct chunk_header *header)
{
    const struct status *status = &stream->load.status;
    struct stream_clock *clock = &stream->clock;

    stream->end_ns = chunk_end_ns(header);
    stream->public.closed = header->flags & CHUNK_CLOSED;
    stream->public.end_ns = align_to_trace(&clock->alignment, stream->end_ns);
    if (!clock->origin_ns ||
        memcmp(&clock->first, &status->first_clock, sizeof clock->first) != 0 ||
        memcmp(&clock->last, &status->last_clock, sizeof clock->last) != 0)
        stream->playback->clocks_changed = true;
    clock->origin_ns = header->origin_ns ? header->origin_ns : 1;
    clock->first = status->first_clock;
    clock->last = status->last_clock;
}

static void survey_start(struct stream *stream)
{
    struct chunk_header first;
    struct chunk_file file;

    if (!chunk_file_open(&file, stream->folder, stream->files.numbers[0]))
        return;
    if (chunk_file_find_after(&file, 0, &first))
        stream->first_ns = first.start_ns;
    if (chunk_file_read(&file, 0, current_chunk(stream)) == CHUNK_INTACT)
        load_status(&stream->load);
    chunk_file_close(&file);
}

/* No collector goes on after a newer one, so a newer format follows the last chunk that we know. */
static bool is_newer_after(struct stream *stream, uint32_t number, uint64_t offset,
                           char error[TRACE_ERROR_SIZE])
{
    struct chunk *chunk = current_chunk(stream);
    bool is_newer = false;

    for (size_t i = 0; i < stream->files.count && !is_newer; i++) {
        uint32_t next = stream->files.numbers[i];
        struct chunk_file file;

        if (next < number || !chunk_file_open(&file, stream->folder, next))
            continue;
        is_newer = chunk_file_read(&file, next == number ? offset : 0, chunk) == CHUNK_NEWER;
        chunk_file_close(&file);
    }
    if (is_newer)
        snprintf(error, TRACE_ERROR_SIZE, "%s is in %s", stream->folder,
                 chunk_refusal(&chunk->header).text);
    return is_newer;
}

bool stream_survey(struct stream *stream, char error[TRACE_ERROR_SIZE])
{
    struct chunk *chunk = current_chunk(stream);
    struct chunk_file file;

    snprintf(stream->load.facts.host, sizeof stream->load.facts.host, "%s",
             strrchr(stream->folder, '/') ? strrchr(stream->folder, '/') + 1 : stream->folder);
    if (!folder_list(stream->folder, &stream->files)) {
        snprintf(error, TRACE_ERROR_SIZE, "cannot read %s: %s", stream->folder, strerror(errno));
        return false;
    }
    if (stream->files.count == 0)
        return true;
    for (size_t i = 0; i < stream->files.count; i++)
        stream->public.bytes += folder_file_size(stream->folder, stream->files.numbers[i]);
    stream->public.rotated_away = stream->files.numbers[0] > 1;
    stream->walk.newest_file = stream->files.numbers[stream->files.count - 1];
    survey_start(stream);

    uint32_t number = folder_read_last(stream->folder, &stream->files, chunk);
    struct chunk_header last = chunk->header;
    if (is_newer_after(stream, number, last.offset + last.size, error))
        return false;
    if (!number || !chunk_file_open(&file, stream->folder, number))
        return true;
    if (chunk_file_read(&file, last.key_offset, chunk) == CHUNK_INTACT)
        load_status(&stream->load);
    if (chunk_file_read(&file, last.offset, chunk) == CHUNK_INTACT && load_status(&stream->load))
        publish_status(stream);
    extend(stream, &last);
    stream->public.closed &=
        number == stream->walk.newest_file && last.offset + last.size == file.size;
    stream->unseen_sequence = last.sequence + 1;
    stream->surveyed_end = (struct walk_place){number, last.offset + last.size, last.sequence + 1};
    chunk_file_close(&file);
    return true;
}

static void align_frames(const struct alignment *alignment, struct frame *frames, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        frames[i].begin_ns = align_to_trace(alignment, frames[i].begin_ns);
}

static void align_parked(void *context, struct parked_track *parked)
{
    align_frames(context, parked->frames, parked->count);
}

static void align_snapshot(struct stacks *stacks, struct alignment *alignment)
{
    for (size_t i = 0; i < stacks->thread_capacity; i++) {
        align_frames(alignment, stacks->threads[i].frames, stacks->threads[i].count);
        stacks->threads[i].state.ns = align_to_trace(alignment, stacks->threads[i].state.ns);
    }
    for (size_t i = 0; i < stacks->phase_capacity; i++)
        stacks->phases[i].ns = align_to_trace(alignment, stacks->phases[i].ns);
    stacks_each_parked(stacks, align_parked, alignment);
}

static void convert_time_fields(struct stream *stream)
{
    const struct decoded *decoded = &stream->load.decoded;

    for (uint32_t i = 0; i < decoded->event_count; i++) {
        struct decoded_event event = decoded->events[i];
        const struct catalog_kind *kind = (const void *)stream->player.shapes[event.shape].kind;

        for (unsigned bits = kind->time_fields; bits; bits &= bits - 1) {
            uint64_t *word = &decoded->words[event.args_at + __builtin_ctz(bits)];

            *word = *word ? align_to_trace(
                                &stream->clock.alignment,
                                status_time_field_ns(&stream->load.status, &stream->header, *word))
                          : TRACE_NO_TIME;
        }
    }
}

static void align_events(struct stream *stream)
{
    const struct alignment alignment = stream->clock.alignment;
    int64_t *times = stream->load.decoded.times_ns, floor = stream->now_ns;
    uint32_t count = stream->load.decoded.event_count;

    if (alignment.drift != 0)
        for (uint32_t i = 0; i < count; i++)
            times[i] = align_to_trace(&alignment, times[i]);
    else if (alignment.offset_ns)
        for (uint32_t i = 0; i < count; i++)
            times[i] += alignment.offset_ns;
    for (uint32_t i = 0; i < count && times[i] < floor && !stream->quiet_before; i++)
        times[i] = floor;
}

static void prepare_events(struct stream *stream)
{
    const struct batch *batch = &stream->load.decoded.batch;
    bool has_times = false;

    player_prepare(&stream->player, &stream->load);
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        const struct catalog_kind *kind = (const void *)stream->player.shapes[i].kind;

        has_times |= kind->time_fields && batch->shape_is_used[i];
    }
    if (has_times)
        convert_time_fields(stream);
    align_events(stream);
}

static bool has_wanted_name(const struct load *load)
{
    for (uint32_t i = 0; i < load->decoded.batch.shape_count; i++) {
        const struct catalog_name *name =
            catalog_look_up(&load->map, DEFINES_NAME, load->decoded.batch.shapes[i].name);

        if (name->wanted && load->decoded.batch.shape_is_used[i])
            return true;
    }
    return false;
}

/* Spans cannot be followed through chunks that were skipped, so some must be read after all. */
static void go_back_for_skipped(struct stream *stream)
{
    struct walk_place key = {stream->walk.place.file, stream->header.key_offset, UINT64_MAX};

    stream->skipping = false;
    stream->quiet_before = stream->header.sequence;
    stream->walk.place = stream->skipped_from;
    if (key.file != stream->skipped_from.file || key.offset >= stream->skipped_from.offset) {
        stream->walk.place = key;
        stacks_clear(&stream->load.stacks);
        stream->fresh = true;
    }
}

/* Returns whether the chunk's events are to be decoded. */
static bool sift(struct stream *stream)
{
    if (!stream->playback->options.name_glob || stream->quiet_before ||
        stream->stage == STREAM_BEFORE_WINDOW || stream->wanted_open)
        return true;
    if (has_wanted_name(&stream->load)) {
        if (!stream->skipping)
            return true;
        go_back_for_skipped(stream);
    } else if (!stream->skipping) {
        stream->skipping = true;
        stream->skipped_from = (struct walk_place){stream->walk.place.file, stream->header.offset,
                                                   stream->header.sequence};
    }
    return false;
}

static bool take_chunk(struct stream *stream)
{
    struct load *load = &stream->load;
    uint64_t late_before = load->status.totals.late;
    bool is_first = stream->fresh;

    if (!load_status(load) || !load_definitions(load))
        return false;
    stream->fresh = false;
    publish_status(stream);
    if (stream->header.sequence >= stream->unseen_sequence) {
        stream->unseen_sequence = stream->header.sequence + 1;
        stream->public.bytes += stream->header.size;
        extend(stream, &stream->header);
    }
    if (is_first && stream->header.flags & CHUNK_KEY) {
        if (!load_snapshot(load))
            return false;
        align_snapshot(&load->stacks, &stream->clock.alignment);
    }
    if (!is_first && !stream->quiet_before && load->status.totals.late > late_before)
        stream->playback->counts.late += load->status.totals.late - late_before;
    if (!sift(stream) || stream->header.event_count == 0)
        return true;
    if (!load_events(load))
        return false;
    prepare_events(stream);
    return true;
}

/* A reader that is slower than the job would never come to the end of a live trace. */
static bool has_passed_its_end(const struct stream *stream)
{
    struct walk_place place = stream->walk.place, end = stream->surveyed_end;

    return !stream->playback->options.follow &&
           (place.file > end.file || (place.file == end.file && place.offset > end.offset));
}

bool stream_load_next(struct stream *stream)
{
    struct chunk *chunk = current_chunk(stream);
    struct stacks *stacks = &stream->load.stacks;

    stream->position = stream->quick_end = stream->load.decoded.event_count = 0;
    if (!walk_next(&stream->walk, chunk) || has_passed_its_end(stream))
        return false;
    bool new_segment = stream->header.size && chunk->header.segment_id != stream->header.segment_id;
    if (stream->walk.after_damage || new_segment)
        stacks_close_all(stacks, TRACE_TRUNCATED);
    if (new_segment)
        stacks_clear(stacks);
    stream->walk.after_damage = false;
    stream->header = chunk->header;
    if (stream->header.sequence >= stream->quiet_before)
        stream->quiet_before = 0;
    if (!take_chunk(stream))
        walk_report(&stream->walk, TRACE_DAMAGE,
                    "chunk %" PRIu64 " at byte %" PRIu64 " has a good checksum but makes no sense",
                    stream->header.sequence, stream->header.offset);
    return true;
}
