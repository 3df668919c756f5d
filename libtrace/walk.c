#include "libtrace/walk.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void walk_report(struct walk *walk, enum trace_problem problem, const char *format, ...)
{
    char message[PATH_MAX + 256];
    va_list arguments;

    folder_file_path(walk->folder, walk->place.file, message);
    char *end = stpcpy(message + strlen(message), ": ");
    va_start(arguments, format);
    vsnprintf(end, message + sizeof message - end, format, arguments);
    va_end(arguments);
    walk->after_damage |= problem == TRACE_DAMAGE;
    walk->on_problem(walk->context, problem, message);
}

/* A follower asks often, so the folder is listed only when there is reason to. */
static uint32_t later_file(struct walk *walk, bool current_is_gone)
{
    struct file_list files = {0};
    char path[PATH_MAX];
    uint32_t later = 0;

    folder_file_path(walk->folder, walk->place.file + 1, path);
    if (access(path, F_OK) == 0)
        return walk->place.file + 1;
    if (!current_is_gone && walk->place.file >= walk->newest_file)
        return 0;
    folder_list(walk->folder, &files);
    for (size_t i = files.count; i-- > 0 && files.numbers[i] > walk->place.file;)
        later = files.numbers[i];
    free(files.numbers);
    return later;
}

/* Writes finish out of order, so a hole is damage only if a later chunk says it was written. */
static bool was_written(const struct walk *walk, const struct chunk_file *file,
                        const struct chunk_header *next)
{
    uint64_t missing =
        walk->place.sequence == UINT64_MAX ? next->sequence - 1 : walk->place.sequence;
    struct chunk_header last;

    return chunk_file_find_before(file, file->size, &last) && last.released > missing;
}

enum step { FOUND_CHUNK, MOVED_ON, AT_END, FILE_DONE };

static enum step accept(struct walk *walk, const struct chunk_header *header)
{
    uint64_t expected = walk->place.sequence;

    walk->place.offset += header->size;
    if (expected != UINT64_MAX && header->sequence < expected) {
        walk_report(walk, TRACE_DAMAGE, "chunk %" PRIu64 " at byte %" PRIu64 " is out of order",
                    header->sequence, header->offset);
        return MOVED_ON;
    }
    if (expected != UINT64_MAX && header->sequence > expected && !walk->after_damage)
        walk_report(walk, TRACE_DAMAGE,
                    "chunks %" PRIu64 " to %" PRIu64 " are missing before byte %" PRIu64, expected,
                    header->sequence - 1, header->offset);
    walk->place.sequence = header->sequence + 1;
    return FOUND_CHUNK;
}

static enum step step_over_fault(struct walk *walk, const struct chunk_file *file,
                                 bool file_is_final, struct chunk *chunk)
{
    uint64_t offset = walk->place.offset;
    struct chunk_header next;
    bool has_next = chunk_file_find_after(file, offset + 1, &next);
    bool must_be_whole = file_is_final || (has_next && was_written(walk, file, &next));
    /* Read again: its write may have finished since the first look. */
    enum chunk_state state = chunk_file_read(file, offset, chunk);

    if (state == CHUNK_INTACT)
        return accept(walk, &chunk->header);
    if (state == CHUNK_ABSENT || file->size <= offset)
        return file_is_final ? FILE_DONE : AT_END;
    if (state == CHUNK_UNFINISHED && !must_be_whole) {
        walk->unfinished_bytes = file->size - offset;
        return AT_END;
    }
    walk->place.offset = has_next ? next.offset : file->size;
    if (state == CHUNK_NEWER)
        walk_report(walk, TRACE_DAMAGE, "byte %" PRIu64 " starts %s", offset,
                    chunk_refusal(&chunk->header).text);
    else if (has_next)
        walk_report(walk, TRACE_DAMAGE,
                    "bytes %" PRIu64 " to %" PRIu64 " are damaged; events resume at %.9f s", offset,
                    next.offset - 1, (double)next.start_ns / 1e9);
    else
        walk_report(walk, TRACE_DAMAGE, "bytes %" PRIu64 " to the end (%" PRIu64 ") are %s", offset,
                    file->size, state == CHUNK_UNFINISHED ? "a chunk cut short" : "damaged");
    return MOVED_ON;
}

/* `later` is looked up before the second try: once it exists, this file has stopped growing. */
static enum step step(struct walk *walk, struct chunk *chunk, uint32_t *later)
{
    struct chunk_file file;
    enum step result = AT_END;

    for (int second_try = 0; second_try < 2 && result == AT_END; second_try++) {
        if (second_try)
            *later = later_file(walk, false);
        if (!chunk_file_open(&file, walk->folder, walk->place.file)) {
            int error = errno;

            *later = later_file(walk, true);
            if (error != ENOENT && !walk->after_damage)
                walk_report(walk, TRACE_DAMAGE, "%s", strerror(error));
            return *later ? FILE_DONE : AT_END;
        }
        if (chunk_file_read(&file, walk->place.offset, chunk) == CHUNK_INTACT)
            result = accept(walk, &chunk->header);
        else if (second_try)
            result = step_over_fault(walk, &file, *later != 0, chunk);
        chunk_file_close(&file);
    }
    return result;
}

bool walk_next(struct walk *walk, struct chunk *chunk)
{
    for (;;) {
        uint32_t later = 0;

        walk->unfinished_bytes = 0;
        enum step result = step(walk, chunk, &later);
        if (result == FOUND_CHUNK || result == AT_END)
            return result == FOUND_CHUNK;
        if (result == FILE_DONE)
            walk->place = (struct walk_place){later, 0, walk->place.sequence};
    }
}

static bool file_starts_before(const char *folder, uint32_t number, int64_t ns)
{
    struct chunk_file file;
    struct chunk_header header;

    if (!chunk_file_open(&file, folder, number))
        return false;
    bool before = chunk_file_find_after(&file, 0, &header) && header.start_ns < ns;
    chunk_file_close(&file);
    return before;
}

void walk_seek(struct walk *walk, const struct file_list *files, int64_t ns)
{
    size_t first = 0;
    struct chunk_file file;

    for (size_t end = files->count; end - first > 1;) {
        size_t middle = first + (end - first) / 2;

        if (file_starts_before(walk->folder, files->numbers[middle], ns))
            first = middle;
        else
            end = middle;
    }
    walk->place = (struct walk_place){files->count ? files->numbers[first] : 1, 0, UINT64_MAX};
    if (ns <= 0 || !chunk_file_open(&file, walk->folder, walk->place.file))
        return;
    for (uint64_t low = 0, high = file.size; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct chunk_header header;

        if (chunk_file_find_after(&file, middle, &header) && header.start_ns < ns) {
            walk->place.offset = header.key_offset;
            low = header.offset + header.size;
        } else {
            high = middle;
        }
    }
    chunk_file_close(&file);
}
