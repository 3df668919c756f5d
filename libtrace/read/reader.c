#include "libtrace/include/reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "libtrace/read/sources.h"
#include "libtrace/read/tally.h"

static int64_t shifted(int64_t ns, int64_t shift_ns)
{
    return ns == INT64_MAX ? ns : MAX(ns + shift_ns, 0);
}

/* The streams of several cuts may have been put together, or a cut's with others. */
static struct trace_excerpt find_excerpt(const struct trace_reader *reader)
{
    struct trace_excerpt all = {.from_ns = INT64_MAX};

    for (size_t i = 0; i < reader->count; i++) {
        const struct trace_excerpt *own = &reader->sources[i].stream->load.excerpt;
        const int64_t shift_ns = own->start_realtime_ns - reader->start_realtime_ns;
        const bool is_cut = own->start_realtime_ns && format_is_time(shift_ns);

        all.start_realtime_ns = is_cut ? reader->start_realtime_ns : all.start_realtime_ns;
        all.from_ns = MIN(all.from_ns, is_cut ? shifted(own->from_ns, shift_ns) : 0);
        all.to_ns = MAX(all.to_ns, is_cut ? shifted(own->to_ns, shift_ns) : INT64_MAX);
        all.lacks_threads |= own->lacks_threads;
        all.lacks_start |= own->lacks_start;
        all.has_gaps |= own->has_gaps;
    }
    return all;
}

static bool find_streams(struct trace_reader *reader, char error[TRACE_ERROR_SIZE])
{
    if (!sources_find(reader, error))
        return false;
    return reader->count > 0 ||
           trace_fail(error, "%s holds no trace (%s%s)", reader->directory,
                      reader->first_refused ? "cannot read " : "no HOST/00000001.crt",
                      reader->first_refused ?: "");
}

struct trace_reader *trace_open(const char *directory, const struct trace_options *options,
                                char error[TRACE_ERROR_SIZE])
{
    struct trace_reader *reader = must_allocate(sizeof *reader);
    struct trace_options *own = &reader->playback.options;
    struct trace_summary summary;

    if (options)
        *own = *options;
    load_shared_init_borrowing(
        &reader->playback.shared, own->name_glob,
        own->subset.whole ? &own->subset.whole->playback.shared.catalog : NULL,
        own->subset.lender ? own->subset.lender->playback.shared.scratch : NULL);
    reader->playback.shared.catalog.awaits_verdicts = own->processes.are_wanted;
    if (own->name_owners)
        reader->playback.shared.catalog.owners = own->name_owners;
    reader->directory = must_copy(directory);
    reader->playback.directory_fd = own->subset.whole
                                        ? own->subset.whole->playback.directory_fd
                                        : open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (own->subset.whole)
        sources_take_subset(reader);
    if (!own->subset.whole && !find_streams(reader, error)) {
        trace_close(reader);
        return NULL;
    }
    sources_align(reader);
    reader->excerpt = find_excerpt(reader);
    trace_summarize(reader, &summary);
    if (own->last_ns > 0 && summary.end_ns - own->last_ns > own->from_ns)
        own->from_ns = summary.end_ns - own->last_ns;
    own->from_ns = MAX(own->from_ns, reader->excerpt.from_ns);
    if (reader->excerpt.to_ns < (own->has_to ? own->to_ns : INT64_MAX)) {
        own->to_ns = reader->excerpt.to_ns;
        own->has_to = true;
    }
    for (size_t i = 0; i < reader->count; i++) {
        struct stream *stream = reader->sources[i].stream;

        stream_start(stream);
        reader->is_joining |= stream->public.is_sampler && !stream_is_left_out(stream);
    }
    merge_start(reader);
    return reader;
}

void trace_close(struct trace_reader *reader)
{
    if (!reader)
        return;
    sources_close(reader);
    join_free(&reader->join);
    load_shared_free(&reader->playback.shared);
    free(reader->verdicts);
    if (reader->playback.directory_fd >= 0 && !reader->playback.options.subset.whole)
        close(reader->playback.directory_fd);
    free(reader->directory);
    free(reader);
}

static int64_t position(const struct trace_reader *reader)
{
    int64_t reached = reader->position_ns, bound = reader->limit_ns;

    for (size_t i = 0; i < reader->count; i++) {
        int64_t now = stream_reached_ns(reader->sources[i].stream);

        reached = now > reached ? now : reached;
    }
    if (reader->only)
        return reached;
    if (reader->heap_count && reader->sources[reader->heap[0]].next->time_ns < bound)
        bound = reader->sources[reader->heap[0]].next->time_ns;
    if (bound < reached)
        reached = bound;
    return reached > reader->position_ns ? reached : reader->position_ns;
}

void trace_summarize(const struct trace_reader *reader, struct trace_summary *summary)
{
    const struct catalog_list *lists = reader->playback.shared.catalog.lists;
    const struct trace_processes *processes = &reader->playback.options.processes;

    *summary = reader->playback.counts;
    summary->start_realtime_ns = reader->start_realtime_ns;
    summary->position_ns = position(reader);
    summary->first_ns = INT64_MAX;
    summary->complete = true;
    for (size_t i = 0; i < reader->count; i++) {
        const struct stream *stream = reader->sources[i].stream;
        int64_t first = align_to_trace(&stream->clock.alignment, stream->first_ns);

        if (first < summary->first_ns)
            summary->first_ns = first > 0 ? first : 0;
        if (stream->public.rotated_away && first > summary->whole_ns)
            summary->whole_ns = first;
        if (stream->public.end_ns > summary->end_ns)
            summary->end_ns = stream->public.end_ns;
        if (stream->public.end_realtime_ns > summary->end_realtime_ns)
            summary->end_realtime_ns = stream->public.end_realtime_ns;
        summary->events -= stream->ready.end - stream->ready.next;
        summary->bytes += stream->public.bytes;
        summary->copied_streams += stream->public.is_copy;
        summary->sampler_count += stream->public.is_sampler;
        summary->host_count += !stream->public.shares_host;
        summary->complete &= stream->public.closed;
    }
    summary->excerpt = reader->excerpt;
    summary->first_ns = MAX(summary->first_ns, reader->excerpt.from_ns);
    if (summary->end_ns > reader->excerpt.to_ns) {
        summary->end_realtime_ns -= summary->end_ns - reader->excerpt.to_ns;
        summary->end_ns = reader->excerpt.to_ns;
    }
    if (processes->are_wanted && summary->end_ns >= processes->last_ns) {
        summary->end_ns = processes->last_ns;
        summary->complete = true;
    }
    if (reader->playback.options.subset.whole) {
        summary->first_ns = reader->playback.options.subset.summary->first_ns;
        summary->end_ns = reader->playback.options.subset.summary->end_ns;
        if (trace_finished(reader) && summary->position_ns < summary->end_ns)
            summary->position_ns = summary->end_ns;
    }
    summary->stream_count = reader->count;
    summary->process_count = lists[DEFINES_PROCESS].count;
    summary->thread_count = lists[DEFINES_THREAD].count;
}

void trace_take_census(struct trace_reader *reader, struct trace_census *census)
{
    const struct trace_hosts *hosts = &reader->playback.options.hosts;
    const struct stream *oldest = NULL;

    *census = (struct trace_census){0};
    for (size_t i = 0; i < reader->count; i++) {
        const struct stream *stream = reader->sources[i].stream;

        if (stream->clock.origin_ns && !stream->public.shares_host &&
            (!oldest || stream->end_ns - stream->first_ns > oldest->end_ns - oldest->first_ns))
            oldest = stream;
    }
    for (size_t i = 0; i < reader->count; i++) {
        struct stream *stream = reader->sources[i].stream;

        if (!stream->public.is_copy &&
            (!hosts->are_wanted || hosts->are_wanted(hosts->context, stream->public.host)))
            tally_stream(stream, stream == oldest, census);
    }
}

const struct trace_stream *trace_stream_at(const struct trace_reader *reader, uint32_t index)
{
    return &reader->sources[index].stream->public;
}

uint32_t trace_leader_of(const struct trace_reader *reader, uint32_t index)
{
    return reader->sources[index].stream->load.map.stream->index;
}

struct playback *reader_playback(const struct trace_reader *reader)
{
    return (struct playback *)&reader->playback;
}

const struct trace_process *trace_process_at(const struct trace_reader *reader, uint32_t index)
{
    return reader->playback.shared.catalog.lists[DEFINES_PROCESS].items[index];
}

const struct trace_thread *trace_thread_at(const struct trace_reader *reader, uint32_t index)
{
    return reader->playback.shared.catalog.lists[DEFINES_THREAD].items[index];
}

const struct trace_name *trace_name_at(const struct trace_reader *reader, uint32_t index)
{
    return reader->playback.shared.catalog.lists[DEFINES_NAME].items[index];
}

const struct trace_call *trace_call_at(const struct trace_reader *reader, uint64_t index)
{
    struct load_shared *shared = (struct load_shared *)&reader->playback.shared;

    /* Only a forged collector's stream has samples whose stacks were never looked up. */
    if (index >= shared->calls.count)
        return calls_look_up(&shared->calls, &shared->catalog, &(struct calls_map){0}, 0);
    return shared->calls.items[index];
}

const struct trace_kind *trace_plain_kind(const struct trace_reader *reader, enum trace_type type)
{
    return &reader->playback.shared.catalog.plain_kinds[type]->public;
}
