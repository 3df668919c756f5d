#include "libtrace/read/stream_chunks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "libtrace/read/stream_gaps.h"

enum { SURVEY_TRIES = 100 };

static struct chunk *current_chunk(struct stream *stream)
{
    return &stream->playback->shared.chunk;
}

/* Only until a chunk has been seen: a stream that changed sides would leave its spans open. */
static void settle_writer(struct stream *stream)
{
    if (!stream->clock.origin_ns)
        stream->public.is_sampler = stream->load.is_sampler;
}

static void publish_status(struct stream *stream)
{
    const struct status *status = &stream->load.status;
    struct stream_facts *facts = &stream->load.facts;

    for (size_t i = 0; i < facts->ring_count && i < status->ring_count; i++) {
        facts->rings[i].fill = status->rings[i].fill;
        facts->rings[i].peak_fill = status->rings[i].peak_fill;
    }
    settle_writer(stream);
    stream->public.rings = facts->rings;
    stream->public.ring_count = facts->ring_count;
    stream->public.totals = status->totals;
    stream->public.totals.dropped += status->stranded;
    if (stream->public.is_sampler) {
        stream->public.totals.cpu_states = status->totals.events;
        stream->public.totals.events = stream->public.totals.late = 0;
    }
    stream->public.lag_ns = status->lag_ns;
    stream->public.wall_skew_ns = status->wall_skew_ns;
}

/* For a chunk that is the newest seen so far. */
static void extend(struct stream *stream, const struct chunk_header *header)
{
    const struct status *status = &stream->load.status;
    struct stream_clock *clock = &stream->clock;

    stream->end_ns = chunk_end_ns(header);
    stream->public.end_realtime_ns = header->origin_ns + stream->end_ns + status->wall_skew_ns;
    stream->public.closed = header->flags & CHUNK_CLOSED;
    stream->public.end_ns = align_to_trace(&clock->alignment, stream->end_ns);
    if (!clock->origin_ns ||
        memcmp(&clock->first, &status->first_clock, sizeof clock->first) != 0 ||
        memcmp(&clock->last, &status->last_clock, sizeof clock->last) != 0)
        stream->playback->clocks_changed = true;
    clock->origin_ns = header->origin_ns ? header->origin_ns : 1;
    clock->monotonic_offset_ns = status->monotonic_offset_ns;
    clock->first = status->first_clock;
    clock->last = status->last_clock;
}

/* Returns false if keep_size has deleted the first file meanwhile. */
static bool survey_start(struct stream *stream)
{
    const struct file_list *files = &stream->walk.inventory.own;
    struct chunk_header first;
    bool found = false, is_there = true;

    for (size_t i = 0; i < files->count && !found; i++) {
        struct chunk_file file;

        if (!chunk_file_open_at(&file, stream->walk.base, stream->folder, files->numbers[i])) {
            is_there &= errno != ENOENT;
            continue;
        }
        found = chunk_file_find_after(&file, 0, &first);
        if (found) {
            stream->first_ns = first.start_ns;
            stream->first_sequence = first.sequence;
        }
        if (chunk_file_read(&file, 0, current_chunk(stream)) == CHUNK_INTACT &&
            load_status(&stream->load))
            stream->events_passed = stream->load.status.totals.events;
        chunk_file_close(&file);
    }
    stream->public.rotated_away = stream->walk.inventory.oldest > 1;
    stream->public.events_before = stream->load.is_sampler ? 0 : stream->events_passed;
    return is_there;
}

/* No collector goes on after a newer one, so a newer format follows the last chunk that we know. */
static bool is_newer_after(struct stream *stream, uint32_t number, uint64_t offset,
                           char error[TRACE_ERROR_SIZE])
{
    struct chunk *chunk = current_chunk(stream);
    const struct file_list *files = &stream->walk.inventory.own;
    bool is_newer = false;

    for (size_t i = 0; i < files->count && !is_newer; i++) {
        uint32_t next = files->numbers[i];
        struct chunk_file file;

        if (next < number || !chunk_file_open_at(&file, stream->walk.base, stream->folder, next))
            continue;
        is_newer = chunk_file_read(&file, next == number ? offset : 0, chunk) == CHUNK_NEWER;
        chunk_file_close(&file);
    }
    if (is_newer)
        snprintf(error, TRACE_ERROR_SIZE, "%s is in %s", stream->shown_folder,
                 chunk_refusal(&chunk->header).text);
    return is_newer;
}

static void survey_end(struct stream *stream, const struct chunk_file *file, uint32_t number,
                       const struct chunk_header *last)
{
    const struct file_list *files = &stream->walk.inventory.own;
    struct chunk *chunk = current_chunk(stream);

    if (chunk_file_read(file, last->key_offset, chunk) == CHUNK_INTACT)
        load_status(&stream->load);
    if (chunk_file_read(file, last->offset, chunk) == CHUNK_INTACT && load_status(&stream->load))
        publish_status(stream);
    settle_writer(stream);
    extend(stream, last);
    stream->public.closed &=
        number == files->numbers[files->count - 1] && last->offset + last->size == file->size;
    stream->unseen_sequence = last->sequence + 1;
    stream->surveyed_end =
        (struct walk_place){number, last->offset + last->size, last->sequence + 1};
    stream->surveyed_events = stream->load.status.totals.events;
    stream->reach = stream->load.status.farthest;
}

/* It tries again if keep_size deletes the files while they are being looked at. */
bool stream_survey(struct stream *stream, char error[TRACE_ERROR_SIZE])
{
    struct inventory *inventory = &stream->walk.inventory;
    const char *slash = strrchr(stream->shown_folder, '/');
    struct chunk *chunk = current_chunk(stream);
    struct chunk_file file;

    snprintf(stream->load.facts.host, sizeof stream->load.facts.host, "%s",
             slash ? slash + 1 : stream->shown_folder);
    for (uint32_t tries = 0, oldest = 0; tries < SURVEY_TRIES; tries++) {
        if (!inventory_take(inventory, stream->walk.base, stream->folder)) {
            snprintf(error, TRACE_ERROR_SIZE, "cannot read %s: %s", stream->shown_folder,
                     strerror(errno));
            return false;
        }
        bool may_differ = inventory->oldest != oldest;
        oldest = inventory->oldest;
        stream->public.bytes = inventory->bytes;
        stream->oldest_counted = oldest;
        if (!survey_start(stream) && may_differ)
            continue;

        uint32_t number =
            folder_read_last_at(stream->walk.base, stream->folder, &inventory->own, chunk);
        struct chunk_header last = chunk->header;
        if (is_newer_after(stream, number, last.offset + last.size, error))
            return false;
        if (number && chunk_file_open_at(&file, stream->walk.base, stream->folder, number)) {
            survey_end(stream, &file, number, &last);
            chunk_file_close(&file);
            break;
        }
        if (!may_differ)
            break;
    }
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

/* Adds a new chunk to the stream's size. Once keep_size has deleted a file, it counts anew. */
static void count_bytes(struct stream *stream)
{
    struct file_list files = {0};
    uint64_t size;

    stream->public.bytes += stream->header.size;
    if (!size_of_file(stream, stream->oldest_counted, &size) &&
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
    publish_status(stream);
    if (stream->header.sequence >= stream->unseen_sequence) {
        stream->unseen_sequence = stream->header.sequence + 1;
        count_bytes(stream);
        extend(stream, &stream->header);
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
    const struct chunk_header *header = &current_chunk(stream)->header;
    struct stacks *stacks = &stream->load.stacks;
    const struct trace_totals *totals = &stream->load.status.totals;
    uint64_t late_before = totals->late;

    stream->position = stream->quick_end = stream->load.decoded.event_count = 0;
    if (!walk_next(&stream->walk, current_chunk(stream)) || has_passed_its_end(stream))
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
