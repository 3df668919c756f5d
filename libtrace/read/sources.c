#include "libtrace/read/sources.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "libtrace/include/compare.h"

#define MAX_STREAMS 65536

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

static int compare_hosts(const struct stream *a, const struct stream *b)
{
    return strcmp(a->public.host, b->public.host);
}

static int compare_writers(const struct stream *a, const struct stream *b)
{
    return compare_hosts(a, b)
               ?: COMPARE(a->clock.origin_ns, b->clock.origin_ns)
               ?: COMPARE(a->public.is_sampler, b->public.is_sampler);
}

typedef int comparison(const struct stream *a, const struct stream *b);

static int compare_stably(const void *left, const void *right, void *compare)
{
    const struct stream *a = *(struct stream *const *)left, *b = *(struct stream *const *)right;

    return ((comparison *)compare)(a, b) ?: COMPARE(a->public.index, b->public.index);
}

/* Passes on each group of streams that compare as equal, in the order of their indexes. */
static void each_group(const struct trace_reader *reader, comparison *compare,
                       void (*take)(struct stream *const *group, size_t count))
{
    struct stream **sorted = must_allocate(reader->count * sizeof(struct stream *));

    for (size_t i = 0; i < reader->count; i++)
        sorted[i] = reader->sources[i].stream;
    qsort_r(sorted, reader->count, sizeof(struct stream *), compare_stably, compare);
    for (size_t first = 0, end = 0; first < reader->count; first = end) {
        while (end < reader->count && compare(sorted[first], sorted[end]) == 0)
            end++;
        take(sorted + first, end - first);
    }
    free(sorted);
}

static void mark_copies(struct stream *const *of_writer, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct stream *stream = of_writer[i];

        for (size_t earlier = 0; earlier < i && !stream->public.is_copy; earlier++)
            stream->public.is_copy =
                of_writer[earlier]->first_sequence < stream->surveyed_end.sequence &&
                stream->first_sequence < of_writer[earlier]->surveyed_end.sequence;
    }
}

static void add_source(struct trace_reader *reader, struct stream *stream)
{
    ARRAY_REACH(reader->sources, reader->capacity, reader->count);
    ARRAY_REACH(reader->heap, reader->heap_capacity, reader->count);
    reader->sources[reader->count++] =
        (struct source){.stream = stream, .progress_seen_at = reader->awake_ns};
}

/* `folder` lies in the trace's, or is "." for that one itself. */
static bool add_stream(struct trace_reader *reader, const char *folder,
                       char error[TRACE_ERROR_SIZE])
{
    char shown[PATH_MAX];

    snprintf(shown, sizeof shown, *folder == '.' ? "%s" : "%s/%s", reader->directory, folder);
    if (tfind(shown, &reader->known, compare_folders) || !holds_trace_files(reader, folder, shown))
        return true;
    if (reader->count == MAX_STREAMS)
        return trace_fail(error, "%s has over %d streams", reader->directory, MAX_STREAMS);
    struct stream *stream = stream_open(&reader->playback, folder, shown, reader->count, error);
    if (!stream)
        return false;
    remember_folder(reader, shown);
    add_source(reader, stream);
    return true;
}

bool sources_find(struct trace_reader *reader, char error[TRACE_ERROR_SIZE])
{
    struct dirent **entries;
    int fd = reader->playback.directory_fd;
    int count = fd < 0 ? -1 : scandirat(fd, ".", &entries, NULL, versionsort);
    const size_t known = reader->count;
    bool fine = true;

    if (count < 0)
        return trace_fail(error, "cannot read the trace folder %s: %s", reader->directory,
                          strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        if (name[0] != '.' && entries[i]->d_type != DT_REG && strcmp(name, "lost+found") != 0)
            fine = fine && add_stream(reader, name, error);
        free(entries[i]);
    }
    free(entries);
    fine = fine && add_stream(reader, ".", error);
    if (reader->count > known)
        each_group(reader, compare_writers, mark_copies);
    return fine;
}

void sources_take_subset(struct trace_reader *reader)
{
    const struct trace_subset *subset = &reader->playback.options.subset;

    for (uint32_t i = 0; i < subset->count; i++)
        add_source(reader, stream_open_like(&reader->playback,
                                            subset->whole->sources[subset->streams[i]].stream));
}

/* A sampler's stream sorts right after its collector's, unless one of them came late. */
static void find_collector(struct stream *const *of_host, size_t count, size_t sampler)
{
    struct stream *stream = of_host[sampler];

    for (size_t back = 1; back < count && !stream->clock.leader; back++) {
        struct stream *other = of_host[(sampler + count - back) % count];

        if (other->public.is_sampler || !other->clock.origin_ns)
            continue;
        stream->public.shares_host = true;
        stream->clock.leader = &other->clock;
        stream->load.map.stream = &other->public;
    }
}

static void find_collectors(struct stream *const *of_host, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (of_host[i]->public.is_sampler)
            find_collector(of_host, count, i);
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

void sources_align(struct trace_reader *reader)
{
    struct stream_clock **clocks = must_allocate(reader->count * sizeof *clocks);

    each_group(reader, compare_hosts, find_collectors);
    for (size_t i = 0; i < reader->count; i++) {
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

void sources_close(struct trace_reader *reader)
{
    for (size_t i = 0; i < reader->count; i++)
        stream_close(reader->sources[i].stream);
    free(reader->sources);
    free(reader->heap);
    tdestroy(reader->known, free);
}
