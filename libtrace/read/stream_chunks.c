#include "libtrace/read/stream_chunks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "libtrace/read/stream_gaps.h"
#include "libtrace/read/stream_survey.h"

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
    stream->has_time_fields = has_times;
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

static bool may_reach_window(const struct stream *stream)
{
    const struct supplied_reach reach = stream->load.status.reach;

    return stream->stage == STREAM_SKIMMING_BEFORE
               ? stream_aligned(stream, chunk_end_ns(&stream->header) + reach.ahead_ns) >=
                     stream->playback->options.from_ns
               : stream_aligned(stream, stream->header.start_ns - reach.behind_ns) <=
                     stream_window_end(stream);
}

static bool has_supplied_times(const struct load *load)
{
    for (uint32_t i = 0; i < load->decoded.batch.shape_count; i++) {
        const struct trace_kind *kind =
            catalog_look_up(&load->map, DEFINES_KIND, load->decoded.batch.shapes[i].kind);

        if (trace_supplied_fields(kind).count && load->decoded.batch.shape_is_used[i])
            return true;
    }
    return false;
}

static bool skim_chunk(struct stream *stream)
{
    struct load *load = &stream->load;

    if (!may_reach_window(stream))
        return true;
    if (!load_definitions(load))
        return false;
    if (!has_supplied_times(load))
        return true;
    if (!load_events(load))
        return false;
    prepare_events(stream);
    return true;
}

static bool size_of_file(const struct stream *stream, uint32_t number, uint64_t *size)
{
    char path[PATH_MAX];
    struct stat status;

    folder_file_path(stream->folder, number, path);
    bool is_there = fstatat(stream->walk.base, path, &status, 0) == 0;
    *size = is_there ? (uint64_t)status.st_size : 0;
    return is_there;
}

/* Adds a new chunk to the stream's size. It counts anew where keep_size may have deleted some of
 * what was added, and at the end. */
static void count_bytes(struct stream *stream)
{
    struct file_list files = {0};
    uint64_t size;

    stream->public.bytes += stream->header.size;
    if ((stream->header.flags & CHUNK_CLOSED ||
         (stream->walk.place.file == stream->oldest_counted && stream->header.offset == 0) ||
         !size_of_file(stream, stream->oldest_counted, &size)) &&
        folder_list_at(stream->walk.base, stream->folder, &files) && files.count) {
        stream->oldest_counted = files.numbers[0];
        stream->public.bytes = stream->header.offset + stream->header.size;
        for (size_t i = 0; i < files.count && files.numbers[i] < stream->walk.place.file; i++)
            if (size_of_file(stream, files.numbers[i], &size))
                stream->public.bytes += size;
    }
    free(files.numbers);
}

static bool take_chunk(struct stream *stream, uint64_t late_before)
{
    struct load *load = &stream->load;
    bool is_first = stream->fresh;

    if (!load_definitions(load))
        return false;
    stream->fresh = false;
    stream_publish_status(stream);
    if (stream->header.sequence >= stream->unseen_sequence) {
        stream->unseen_sequence = stream->header.sequence + 1;
        count_bytes(stream);
        stream_extend(stream, &stream->header);
    }
    if (is_first && stream->header.flags & CHUNK_KEY) {
        if (!load_snapshot(load))
            return false;
        align_snapshot(&load->stacks, &stream->clock.alignment);
    }
    if (!is_first && !stream->quiet_before && load->status.totals.late > late_before)
        stream->playback->counts.late += load->status.totals.late - late_before;
    if (stream_is_left_out(stream))
        stream->stage = STREAM_DONE;
    if (stream_is_left_out(stream) || !sift(stream) || stream->header.event_count == 0)
        return true;
    if (!load_events(load))
        return false;
    prepare_events(stream);
    return true;
}

static bool is_beyond(struct walk_place place, struct walk_place other)
{
    return place.file > other.file || (place.file == other.file && place.offset > other.offset);
}

/* A reader that is slower than the job would never come to the end of a live trace. */
static bool has_passed_its_end(const struct stream *stream)
{
    return !stream->playback->options.follow && is_beyond(stream->walk.place, stream->surveyed_end);
}

static void start_afresh(struct stream *stream)
{
    stacks_clear(&stream->load.stacks);
    stream->fresh = true;
    stream->skipping = false;
}

bool stream_load_next(struct stream *stream)
{
    const struct chunk_header *header = &stream_current_chunk(stream)->header;
    struct stacks *stacks = &stream->load.stacks;
    const struct trace_totals *totals = &stream->load.status.totals;
    uint64_t late_before = totals->late;

    stream->position = stream->quick_end = stream->load.decoded.event_count = 0;
    if (!walk_next(&stream->walk, stream_current_chunk(stream)) || has_passed_its_end(stream))
        return false;
    bool makes_sense = load_status(&stream->load);
    bool after_gap = stream->walk.after_damage || stream->walk.overtaken;
    if (header->sequence >= stream->quiet_before)
        stream->quiet_before = 0;
    if (after_gap)
        stream_enter_gap(stream, header->start_ns, totals->events);
    if (after_gap && stream->stage == STREAM_PLAYING &&
        stream_aligned(stream, header->start_ns) > stream_window_end(stream))
        stream_close_window(stream);
    if (stream->header.size && header->segment_id != stream->header.segment_id) {
        stream_end_cpu_states(stream);
        stream_end_pause(stream);
        stacks_close_all(stacks, TRACE_TRUNCATED);
        stacks_clear(stacks);
    }
    if (after_gap && header->flags & CHUNK_KEY && !stream->quiet_before)
        start_afresh(stream);
    if (stream->stage == STREAM_SKIMMING_BEFORE &&
        is_beyond(stream->walk.place, stream->window_key)) {
        stream->stage = STREAM_BEFORE_WINDOW;
        start_afresh(stream);
    }
    stream->header = *header;
    stream->events_passed = totals->events;
    if (!makes_sense ||
        !(stream_is_skimming(stream) ? skim_chunk(stream) : take_chunk(stream, late_before)))
        walk_report(&stream->walk, TRACE_DAMAGE,
                    "chunk %" PRIu64 " at byte %" PRIu64 " has a good checksum but makes no sense",
                    stream->header.sequence, stream->header.offset);
    if (after_gap)
        stream_leave_gap(stream);
    return true;
}
