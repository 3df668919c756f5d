#include "libtrace/read/stream_survey.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { SURVEY_TRIES = 100 };

/* Only until a chunk has been seen: a stream that changed sides would leave its spans open. */
static void settle_writer(struct stream *stream)
{
    if (!stream->clock.origin_ns)
        stream->public.is_sampler = stream->load.is_sampler;
}

void stream_publish_status(struct stream *stream)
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

void stream_extend(struct stream *stream, const struct chunk_header *header)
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
        if (chunk_file_read(&file, 0, stream_current_chunk(stream)) == CHUNK_INTACT &&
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
    struct chunk *chunk = stream_current_chunk(stream);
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
        trace_fail(error, "%s is in %s", stream->shown_folder, chunk_refusal(&chunk->header).text);
    return is_newer;
}

static void survey_end(struct stream *stream, const struct chunk_file *file, uint32_t number,
                       const struct chunk_header *last)
{
    const struct file_list *files = &stream->walk.inventory.own;
    struct chunk *chunk = stream_current_chunk(stream);

    if (chunk_file_read(file, last->key_offset, chunk) == CHUNK_INTACT)
        load_status(&stream->load);
    if (chunk_file_read(file, last->offset, chunk) == CHUNK_INTACT && load_status(&stream->load))
        stream_publish_status(stream);
    settle_writer(stream);
    stream_extend(stream, last);
    stream->public.closed &=
        number == files->numbers[files->count - 1] && last->offset + last->size == file->size;
    stream->unseen_sequence = last->sequence + 1;
    stream->surveyed_end =
        (struct walk_place){number, last->offset + last->size, last->sequence + 1};
    stream->surveyed_events = stream->load.status.totals.events;
    stream->reach = stream->load.status.farthest;
}

/* It tries again if keep_size deletes the files while it looks, or the stream is closed meanwhile.
 */
bool stream_survey(struct stream *stream, char error[TRACE_ERROR_SIZE])
{
    struct inventory *inventory = &stream->walk.inventory;
    const char *slash = strrchr(stream->shown_folder, '/');
    struct chunk *chunk = stream_current_chunk(stream);
    struct chunk_file file;

    snprintf(stream->load.facts.host, sizeof stream->load.facts.host, "%s",
             slash ? slash + 1 : stream->shown_folder);
    for (uint32_t tries = 0, oldest = 0; tries < SURVEY_TRIES; tries++) {
        if (!inventory_take(inventory, stream->walk.base, stream->folder))
            return trace_fail(error, "cannot read %s: %s", stream->shown_folder, strerror(errno));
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
        if (number && last.flags & CHUNK_CLOSED && number == inventory->newest &&
            last.offset + last.size > inventory->newest_bytes)
            continue;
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

static void *copy_of(const void *array, size_t size)
{
    return size ? memcpy(must_allocate(size), array, size) : NULL;
}

static struct file_list copy_files(const struct file_list *files)
{
    return (struct file_list){.numbers = copy_of(files->numbers, files->count * sizeof(uint32_t)),
                              .count = files->count,
                              .capacity = files->count};
}

static void copy_load(struct load *load, const struct load *model)
{
    struct stream_facts *facts = &load->facts;
    struct status *status = &load->status;

    *facts = model->facts;
    facts->rings = copy_of(facts->rings, facts->ring_capacity * sizeof *facts->rings);
    *status = model->status;
    status->rings = copy_of(status->rings, status->ring_capacity * sizeof *status->rings);
    load->excerpt = model->excerpt;
    load->is_sampler = model->is_sampler;
}

void stream_copy_survey(struct stream *stream, const struct stream *model)
{
    const struct trace_stream own = stream->public;
    struct inventory *inventory = &stream->walk.inventory;

    *inventory = model->walk.inventory;
    inventory->own = copy_files(&inventory->own);
    inventory->strays = copy_files(&inventory->strays);
    copy_load(&stream->load, &model->load);
    stream->public = model->public;
    stream->public.host = own.host;
    stream->public.session = own.session;
    stream->public.clock = own.clock;
    stream->public.writer = own.writer;
    stream->public.idle_loops = own.idle_loops;
    stream->public.rings = stream->load.facts.rings;
    stream->public.shares_host = false;
    stream->clock = model->clock;
    stream->clock.leader = NULL;
    stream->first_ns = model->first_ns;
    stream->end_ns = model->end_ns;
    stream->surveyed_end = model->surveyed_end;
    stream->first_sequence = model->first_sequence;
    stream->surveyed_events = model->surveyed_events;
    stream->events_passed = model->events_passed;
    stream->reach = model->reach;
    stream->unseen_sequence = model->unseen_sequence;
    stream->oldest_counted = model->oldest_counted;
}
