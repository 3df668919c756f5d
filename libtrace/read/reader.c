#include "libtrace/include/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "libtrace/read/join.h"
#include "libtrace/read/tally.h"

#define MAX_STREAMS 65536
/* A follower holds the others back this long for a silent stream. Heartbeats come more often. */
#define PATIENCE_NS 2500000000
#define SAME_BOOT_NS 20000000000ull /* The real-time clock may have been set in between. */
#define RESCAN_NS 250000000
/* Each look at a stream costs system calls. So among many, one without news is given a rest. */
#define MANY_STREAMS 16
#define REST_FOR_EACH_STREAM_NS 500000
#define LONGEST_REST_NS 1000000000

struct source {
    struct stream *stream;
    const struct trace_event *next; /* NULL if it is not in the heap. */
    int64_t progress_ns, progress_seen_at;
    int64_t rests_until;
};

struct trace_reader {
    struct trace_ready *ready; /* That of `only`, or `none_ready`. */
    struct trace_ready none_ready;
    struct stream *only; /* If just one is played, and it needs no merging. */
    struct join join;
    bool is_joining; /* From the start, or for a follower from a new sampler's first event on. */
    struct playback playback;
    char *directory;
    void *known;         /* A tsearch() tree of the folders that are read, or were refused. */
    char *first_refused; /* In that tree. */
    struct source *sources;
    size_t count, capacity;
    uint32_t *heap; /* Of sources, by the time of their next event. */
    size_t heap_count, heap_capacity;
    bool top_was_returned;
    int64_t limit_ns; /* No stream outside the heap can still have an event before this. */
    int64_t position_ns, start_realtime_ns, rescanned_at;
    int64_t polled_at, awake_ns; /* The second leaves out most of any suspension. */
    struct trace_excerpt excerpt;
    struct trace_event
        early_pause; /* In force since before the wanted processes, if it has a kind. */
    struct trace_event restated;
    const struct trace_event *held; /* It comes after that pause. */
    struct trace_event delayed;
    int64_t delayed_from_ns;
    uint8_t *verdicts; /* On processes, by index: 0 if not asked, else 1 + whether it is wanted. */
    size_t verdict_capacity;
};

static int64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int compare_folders(const void *a, const void *b)
{
    return strcmp(a, b);
}

static char *remember_folder(struct trace_reader *reader, const char *shown)
{
    char **known = tsearch(must_copy(shown), &reader->known, compare_folders);

    if (!known)
        out_of_memory();
    return *known;
}

static __attribute__((format(printf, 3, 4))) void
refuse_folder(struct trace_reader *reader, const char *shown, const char *format, ...)
{
    const struct trace_options *options = &reader->playback.options;
    char message[2 * PATH_MAX];
    va_list arguments;

    char *known = remember_folder(reader, shown);
    reader->first_refused = reader->first_refused ?: known;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    reader->playback.counts.damaged_places++;
    if (options->on_problem)
        options->on_problem(options->context, TRACE_DAMAGE, message);
}

/* A folder that cannot be read must not pass for an empty one. */
static bool holds_trace_files(struct trace_reader *reader, const char *folder, const char *shown)
{
    struct file_list files = {0};
    struct stat status;
    int error = folder_list_at(reader->playback.directory_fd, folder, &files) ? 0 : errno;

    free(files.numbers);
    if (error == ENOENT &&
        fstatat(reader->playback.directory_fd, folder, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(status.st_mode))
        refuse_folder(reader, shown, "%s: it is a link to nothing, and may be a host", shown);
    else if (error && error != ENOENT && error != ENOTDIR)
        refuse_folder(reader, shown, "%s: %s", shown, strerror(error));
    return !error && files.count > 0;
}

static bool is_copy(const struct trace_reader *reader, const struct stream *stream)
{
    for (size_t i = 0; i < reader->count && stream->surveyed_end.file; i++) {
        const struct stream *other = reader->sources[i].stream;

        if (other->clock.origin_ns == stream->clock.origin_ns &&
            other->first_sequence < stream->surveyed_end.sequence &&
            stream->first_sequence < other->surveyed_end.sequence &&
            other->public.is_sampler == stream->public.is_sampler &&
            strcmp(other->public.host, stream->public.host) == 0)
            return true;
    }
    return false;
}

/* `folder` lies in the trace's, or is "." for that one itself. */
static bool add_stream(struct trace_reader *reader, const char *folder,
                       char error[TRACE_ERROR_SIZE])
{
    char shown[PATH_MAX];

    snprintf(shown, sizeof shown, *folder == '.' ? "%s" : "%s/%s", reader->directory, folder);
    if (tfind(shown, &reader->known, compare_folders) || !holds_trace_files(reader, folder, shown))
        return true;
    if (reader->count == MAX_STREAMS) {
        snprintf(error, TRACE_ERROR_SIZE, "%s has over %d streams", reader->directory, MAX_STREAMS);
        return false;
    }
    struct stream *stream = stream_open(&reader->playback, folder, shown, reader->count, error);
    if (!stream)
        return false;
    remember_folder(reader, shown);
    stream->public.is_copy = is_copy(reader, stream);
    ARRAY_REACH(reader->sources, reader->capacity, reader->count);
    ARRAY_REACH(reader->heap, reader->heap_capacity, reader->count);
    reader->sources[reader->count++] =
        (struct source){.stream = stream, .progress_seen_at = reader->awake_ns};
    return true;
}

static bool find_streams(struct trace_reader *reader, char error[TRACE_ERROR_SIZE])
{
    struct dirent **entries;
    int fd = reader->playback.directory_fd;
    int count = fd < 0 ? -1 : scandirat(fd, ".", &entries, NULL, versionsort);
    bool fine = true;

    if (count < 0) {
        snprintf(error, TRACE_ERROR_SIZE, "cannot read the trace folder %s: %s", reader->directory,
                 strerror(errno));
        return false;
    }
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        if (name[0] != '.' && entries[i]->d_type != DT_REG && strcmp(name, "lost+found") != 0)
            fine = fine && add_stream(reader, name, error);
        free(entries[i]);
    }
    free(entries);
    return fine && add_stream(reader, ".", error);
}

/* In real time, that of the host's start. */
static int64_t boot_ns(const struct stream_clock *clock)
{
    return (int64_t)((uint64_t)clock->origin_ns + (uint64_t)clock->monotonic_offset_ns);
}

/* A sampler's stream sorts right after its collector's, unless one of them came late. */
static void find_collector(const struct trace_reader *reader, size_t sampler)
{
    struct stream *stream = reader->sources[sampler].stream;

    for (size_t back = 1; back < reader->count && !stream->clock.leader; back++) {
        struct stream *other =
            reader->sources[(sampler + reader->count - back) % reader->count].stream;

        if (other->public.is_sampler || !other->clock.origin_ns ||
            strcmp(other->public.host, stream->public.host) != 0 ||
            (uint64_t)boot_ns(&other->clock) - boot_ns(&stream->clock) + SAME_BOOT_NS >
                2 * SAME_BOOT_NS)
            continue;
        stream->public.shares_host = true;
        stream->clock.leader = &other->clock;
        stream->load.map.stream = &other->public;
    }
}

/* The whole has reported what is wrong with their ends. */
static bool take_subset(struct trace_reader *reader, char error[TRACE_ERROR_SIZE])
{
    const struct trace_subset *subset = &reader->playback.options.subset;

    reader->sources = must_allocate(subset->count * sizeof *reader->sources);
    reader->heap = must_allocate(subset->count * sizeof *reader->heap);
    for (; reader->count < subset->count; reader->count++) {
        const struct stream *model = subset->whole->sources[subset->streams[reader->count]].stream;
        struct stream *stream = stream_open(&reader->playback, model->folder, model->shown_folder,
                                            model->public.index, error);

        if (!stream)
            return false;
        stream->public.is_copy = model->public.is_copy;
        reader->sources[reader->count].stream = stream;
    }
    return true;
}

static void align_as_whole(struct trace_reader *reader)
{
    const struct trace_reader *whole = reader->playback.options.subset.whole;

    reader->start_realtime_ns = whole->start_realtime_ns;
    for (size_t i = 0; i < reader->count; i++) {
        struct stream *stream = reader->sources[i].stream;

        stream->clock.alignment = whole->sources[stream->public.index].stream->clock.alignment;
    }
}

static void align(struct trace_reader *reader)
{
    struct stream_clock **clocks = must_allocate(reader->count * sizeof *clocks);

    for (size_t i = 0; i < reader->count; i++) {
        if (reader->sources[i].stream->public.is_sampler)
            find_collector(reader, i);
        clocks[i] = &reader->sources[i].stream->clock;
        clocks[i]->end_ns = reader->sources[i].stream->end_ns;
    }
    if (reader->playback.options.subset.whole)
        align_as_whole(reader);
    else
        align_streams(clocks, reader->count, &reader->start_realtime_ns);
    for (size_t i = 0; i < reader->count; i++) {
        struct stream *stream = reader->sources[i].stream;

        stream->public.aligned = stream->clock.alignment.measured;
        stream->public.uncertainty_ns = stream->clock.alignment.uncertainty_ns;
        stream->public.end_ns = align_to_trace(&stream->clock.alignment, stream->end_ns);
    }
    free(clocks);
    reader->playback.clocks_changed = false;
}

static struct stream *only_played(const struct trace_reader *reader)
{
    struct stream *only = NULL;

    if (reader->playback.options.processes.are_wanted)
        return NULL;
    for (size_t i = 0; i < reader->count; i++) {
        struct stream *stream = reader->sources[i].stream;

        if (stream_is_left_out(stream))
            continue;
        /* Without a chunk, it may yet turn out to be a sampler's. */
        if (only || stream->public.is_sampler || !stream->clock.origin_ns)
            return NULL;
        only = stream;
    }
    return only;
}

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

struct trace_reader *trace_open(const char *directory, const struct trace_options *options,
                                char error[TRACE_ERROR_SIZE])
{
    struct trace_reader *reader = must_allocate(sizeof *reader);
    struct trace_options *own = &reader->playback.options;
    struct trace_summary summary;

    if (options)
        *own = *options;
    load_shared_init(&reader->playback.shared, own->name_glob);
    reader->playback.shared.catalog.awaits_verdicts = own->processes.are_wanted;
    if (own->name_owners)
        reader->playback.shared.catalog.owners = own->name_owners;
    reader->directory = must_copy(directory);
    reader->playback.directory_fd = own->subset.whole
                                        ? own->subset.whole->playback.directory_fd
                                        : open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (own->subset.whole)
        own->on_problem = NULL;
    bool found = own->subset.whole ? take_subset(reader, error) : find_streams(reader, error);
    if (found && reader->count == 0)
        snprintf(error, TRACE_ERROR_SIZE, "%s holds no trace (%s%s)", directory,
                 reader->first_refused ? "cannot read " : "no HOST/00000001.crt",
                 reader->first_refused ?: "");
    if (!found || reader->count == 0) {
        trace_close(reader);
        return NULL;
    }
    align(reader);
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
    if (options && own->subset.whole) {
        own->on_problem = options->on_problem;
        reader->playback.counts.damaged_places = 0;
    }
    reader->only = only_played(reader);
    reader->ready = reader->only ? &reader->only->ready : &reader->none_ready;
    reader->limit_ns = -1;
    reader->rescanned_at = monotonic_ns();
    return reader;
}

void trace_close(struct trace_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->count; i++)
        stream_close(reader->sources[i].stream);
    join_free(&reader->join);
    load_shared_free(&reader->playback.shared);
    free(reader->sources);
    free(reader->heap);
    free(reader->verdicts);
    tdestroy(reader->known, free);
    if (reader->playback.directory_fd >= 0 && !reader->playback.options.subset.whole)
        close(reader->playback.directory_fd);
    free(reader->directory);
    free(reader);
}

/* ---- Merging ---- */

static bool is_earlier(const struct trace_reader *reader, uint32_t a, uint32_t b)
{
    int64_t left = reader->sources[a].next->time_ns, right = reader->sources[b].next->time_ns;

    return left < right || (left == right && a < b);
}

static void heap_replace_top(struct trace_reader *reader, uint32_t source)
{
    uint32_t *heap = reader->heap;
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < reader->heap_count; at = child) {
        child += child + 1 < reader->heap_count && is_earlier(reader, heap[child + 1], heap[child]);
        if (!is_earlier(reader, heap[child], source))
            break;
        heap[at] = heap[child];
    }
    heap[at] = source;
}

static void heap_add(struct trace_reader *reader, uint32_t source)
{
    size_t at = reader->heap_count++;

    for (; at && is_earlier(reader, source, reader->heap[(at - 1) / 2]); at = (at - 1) / 2)
        reader->heap[at] = reader->heap[(at - 1) / 2];
    reader->heap[at] = source;
}

static void advance_top(struct trace_reader *reader)
{
    uint32_t index = reader->heap[0];
    struct source *source = &reader->sources[index];

    reader->top_was_returned = false;
    source->next = stream_next(source->stream);
    if (!source->next) {
        if (source->stream->stage != STREAM_DONE && source->stream->now_ns < reader->limit_ns)
            reader->limit_ns = source->stream->now_ns;
        index = reader->heap[--reader->heap_count];
    }
    if (reader->heap_count)
        heap_replace_top(reader, index);
}

static int64_t rest_ns(const struct trace_reader *reader)
{
    if (!reader->playback.options.follow || reader->count < MANY_STREAMS)
        return 0;
    return MIN((int64_t)reader->count * REST_FOR_EACH_STREAM_NS, LONGEST_REST_NS);
}

/* Other hosts of a live job may start later. */
static void look_for_news(struct trace_reader *reader)
{
    char error[TRACE_ERROR_SIZE];
    size_t known = reader->count;
    int64_t now = monotonic_ns();

    if (reader->playback.options.follow &&
        now - reader->rescanned_at > MAX(RESCAN_NS, rest_ns(reader))) {
        reader->rescanned_at = now;
        find_streams(reader, error);
    }
    if (reader->playback.clocks_changed)
        align(reader);
    for (size_t i = known; i < reader->count; i++)
        stream_start(reader->sources[i].stream);
}

/* Collectors that were suspended with the follower have not been silent for all that time. */
static int64_t advance_awake_time(struct trace_reader *reader)
{
    int64_t now = monotonic_ns(), step = reader->polled_at ? now - reader->polled_at : 0;

    reader->polled_at = now;
    return reader->awake_ns += step < PATIENCE_NS / 2 ? step : PATIENCE_NS / 2;
}

static void poll_idle_sources(struct trace_reader *reader)
{
    int64_t now = advance_awake_time(reader);

    look_for_news(reader);
    reader->limit_ns = INT64_MAX;
    for (uint32_t i = 0; i < reader->count; i++) {
        struct source *source = &reader->sources[i];
        struct stream *stream = source->stream;

        if (source->next)
            continue;
        if (now >= source->rests_until) {
            source->next = stream_next(stream);
            if (source->next) {
                heap_add(reader, i);
                continue;
            }
            source->rests_until = now + rest_ns(reader);
        }
        if (stream->now_ns != source->progress_ns) {
            source->progress_ns = stream->now_ns;
            source->progress_seen_at = now;
        }
        if (stream->stage != STREAM_DONE && now - source->progress_seen_at < PATIENCE_NS &&
            stream->now_ns < reader->limit_ns)
            reader->limit_ns = stream->now_ns;
    }
}

static const struct trace_event *top_if_due(const struct trace_reader *reader)
{
    const struct trace_event *event =
        reader->heap_count ? reader->sources[reader->heap[0]].next : NULL;

    return event && event->time_ns <= reader->limit_ns ? event : NULL;
}

static const struct trace_event *join_top(struct trace_reader *reader,
                                          const struct trace_event *event)
{
    struct stream *stream = reader->sources[reader->heap[0]].stream;

    if (!reader->is_joining && stream->public.is_sampler) {
        reader->is_joining = true;
        for (size_t i = 0; i < reader->count; i++)
            if (reader->sources[i].stream->has_played)
                join_take_over(&reader->join, reader->sources[i].stream);
    }
    if (reader->is_joining)
        return join_event(&reader->join, stream, event);
    stream->has_played = true;
    return event;
}

static const struct trace_event *next_due(struct trace_reader *reader)
{
    if (reader->top_was_returned)
        advance_top(reader);
    const struct trace_event *event = top_if_due(reader);
    if (!event) {
        poll_idle_sources(reader);
        event = top_if_due(reader);
    }
    reader->top_was_returned = event;
    return event;
}

static bool is_wanted(struct trace_reader *reader, const struct trace_event *event)
{
    const struct trace_processes *processes = &reader->playback.options.processes;
    const struct trace_process *process = event->thread->process;

    if (!process->pid && event->time_ns < processes->first_ns &&
        (event->type == TRACE_PAUSE || event->type == TRACE_RESUME) &&
        event->args[0].u == TRACE_REACH_SESSION)
        reader->early_pause = event->type == TRACE_PAUSE ? *event : (struct trace_event){0};
    if (!process->pid)
        return event->time_ns >= processes->first_ns && event->time_ns <= processes->last_ns;
    ARRAY_REACH(reader->verdicts, reader->verdict_capacity, process->index);
    if (!reader->verdicts[process->index]) {
        const bool is_chosen = processes->are_wanted(processes->context, process);

        reader->verdicts[process->index] = 1 + is_chosen;
        if (is_chosen)
            catalog_want_process(&reader->playback.shared.catalog, process->index);
    }
    return reader->verdicts[process->index] - 1;
}

/* The stream has counted the event, which is taken back if it is left out. */
static bool passes(struct trace_reader *reader, const struct trace_event *event)
{
    struct trace_summary *counts = &reader->playback.counts;

    if (!reader->playback.options.processes.are_wanted || is_wanted(reader, event))
        return true;
    if (event->type == TRACE_DROPPED) {
        counts->dropped -= event->args[0].u;
    } else if (event->type == TRACE_WAIT) {
        counts->wait_ns -= event->args[0].u;
        counts->waits -= event->args[1].u;
    } else if (event->type == TRACE_END && event->flags & TRACE_TRUNCATED) {
        counts->truncated_spans--;
    }
    return false;
}

static const struct trace_event *restate_early_pause(struct trace_reader *reader,
                                                     const struct trace_event *first)
{
    static const union trace_arg reach = {.u = TRACE_REACH_SESSION};

    reader->held = first;
    reader->restated = reader->early_pause;
    reader->restated.time_ns = first->time_ns;
    reader->restated.flags = TRACE_CLIPPED;
    reader->restated.args = &reach;
    reader->restated.kind = trace_plain_kind(reader, TRACE_PAUSE);
    reader->restated.arg_count = 1;
    reader->early_pause.kind = NULL;
    return &reader->restated;
}

static const struct trace_event *next_merged(struct trace_reader *reader)
{
    const struct trace_event *event = reader->held;

    reader->held = NULL;
    if (event)
        return event;
    while ((event = next_due(reader)) &&
           !((event = join_top(reader, event)) && passes(reader, event)))
        continue;
    if (!event)
        return NULL;
    /* Only a follower meets this: a stream that fell silent, joined late, or was aligned anew. */
    if (event->time_ns < reader->position_ns) {
        reader->playback.counts.delayed_events++;
        reader->delayed_from_ns = event->time_ns;
        reader->delayed = *event;
        reader->delayed.time_ns = reader->position_ns;
        return &reader->delayed;
    }
    reader->position_ns = event->time_ns;
    if (reader->early_pause.kind && !(event->flags & TRACE_DISPLACED))
        return restate_early_pause(reader, event);
    return event;
}

const struct trace_event *trace_next_slowly(struct trace_reader *reader)
{
    if (!reader->only)
        return next_merged(reader);
    const struct trace_event *event = stream_play_on(reader->only);
    if (event)
        return event;
    look_for_news(reader);
    if (only_played(reader))
        return NULL;
    reader->position_ns = reader->only->now_ns;
    reader->only->has_played = true;
    reader->only = NULL;
    reader->ready = &reader->none_ready;
    return next_merged(reader);
}

int64_t trace_recorded_ns(const struct trace_reader *reader, const struct trace_event *event)
{
    return event == &reader->delayed ? reader->delayed_from_ns : event->time_ns;
}

bool trace_finished(const struct trace_reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        const struct stream *stream = reader->sources[i].stream;

        if (stream->stage != STREAM_DONE || stream->queue_next < stream->queue_count)
            return false;
    }
    return reader->heap_count == 0;
}

/* ---- Looking around ---- */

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
