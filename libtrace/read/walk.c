#include "libtrace/read/walk.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLLS_PER_LISTING = 32 };

void walk_report(struct walk *walk, enum trace_problem problem, const char *format, ...)
{
    char message[PATH_MAX + 256];
    va_list arguments;

    folder_file_path(walk->shown_folder, walk->place.file, message);
    char *end = stpcpy(message + strlen(message), ": ");
    va_start(arguments, format);
    vsnprintf(end, message + sizeof message - end, format, arguments);
    va_end(arguments);
    walk->after_damage |= problem == TRACE_DAMAGE;
    walk->on_problem(walk->context, problem, message);
}

struct neighbours {
    bool has_earlier, has_same;
    uint32_t later; /* The next, or 0. */
};

static struct neighbours look_around(const struct walk *walk)
{
    struct file_list files = {0};
    struct neighbours found = {0};

    folder_list_at(walk->base, walk->folder, &files);
    for (size_t i = 0; i < files.count && !found.later; i++) {
        found.has_earlier |= files.numbers[i] < walk->place.file;
        found.has_same |= files.numbers[i] == walk->place.file;
        found.later = files.numbers[i] > walk->place.file ? files.numbers[i] : 0;
    }
    free(files.numbers);
    return found;
}

/* A follower asks often, so the folder is listed only now and then. */
static uint32_t later_file(struct walk *walk)
{
    char path[PATH_MAX];

    folder_file_path(walk->folder, walk->place.file + 1, path);
    if (faccessat(walk->base, path, F_OK, 0) == 0)
        return walk->place.file + 1;
    if (walk->place.file >= walk->inventory.newest && ++walk->polls % POLLS_PER_LISTING)
        return 0;
    return look_around(walk).later;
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
    walk->overtaken &= header->sequence != expected;
    if (expected != UINT64_MAX && header->sequence > expected && !walk->after_damage &&
        !walk->overtaken)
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
    /* A collector makes the next file only once this one has its key chunk. */
    if (file_is_final && file->size == 0)
        walk_report(walk, TRACE_DAMAGE, "the file is empty");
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

static enum step refuse_file(struct walk *walk, uint32_t *later, const char *why)
{
    if (walk->refused_file != walk->place.file)
        walk_report(walk, TRACE_DAMAGE, "%s", why);
    walk->refused_file = walk->place.file;
    *later = later_file(walk);
    return *later ? FILE_DONE : AT_END;
}

/* keep_size deletes the oldest files first, so it leaves none before one that it has deleted. */
static enum step step_over_absence(struct walk *walk, uint32_t *later)
{
    struct neighbours neighbours = look_around(walk);
    struct stat status;

    if (neighbours.has_same)
        return refuse_file(walk, later, "it is a link to nothing");
    *later = neighbours.later;
    walk->overtaken |= neighbours.later && !neighbours.has_earlier;
    walk->lacks_file = !neighbours.later;
    walk->is_gone = fstatat(walk->base, walk->folder, &status, 0) != 0 || status.st_nlink == 0;
    return *later ? FILE_DONE : AT_END;
}

static bool is_stray(const struct walk *walk)
{
    const struct file_list *strays = &walk->inventory.strays;

    for (size_t i = 0; i < strays->count; i++)
        if (strays->numbers[i] == walk->place.file)
            return true;
    return false;
}

static bool is_foreign(struct walk *walk, const struct chunk_header *header)
{
    if (walk->inventory.origin_ns < 0)
        walk->inventory.origin_ns = header->origin_ns;
    return header->origin_ns != walk->inventory.origin_ns;
}

/* Whether another trace has taken the place of a file that has been read in part. */
static bool was_replaced(struct walk *walk, const struct chunk_file *file)
{
    struct chunk_header first;

    return walk->place.offset && chunk_file_find_after(file, 0, &first) && is_foreign(walk, &first);
}

/* `later` is looked up before the second try: once it exists, this file has stopped growing. */
static enum step step(struct walk *walk, struct chunk *chunk, uint32_t *later)
{
    static const char stray[] = "it belongs to another trace, or is a copy of another file";
    struct chunk_file file;
    enum step result = AT_END;

    if (is_stray(walk))
        return refuse_file(walk, later, stray);
    for (int second_try = 0; second_try < 2 && result == AT_END; second_try++) {
        if (second_try)
            *later = later_file(walk);
        if (!chunk_file_open_at(&file, walk->base, walk->folder, walk->place.file))
            return errno == ENOENT
                       ? step_over_absence(walk, later)
                       : refuse_file(walk, later,
                                     errno == EINVAL ? "it is not a plain file" : strerror(errno));
        bool is_intact = chunk_file_read(&file, walk->place.offset, chunk) == CHUNK_INTACT;
        if (is_intact && !is_foreign(walk, &chunk->header))
            result = accept(walk, &chunk->header);
        else if (second_try && was_replaced(walk, &file))
            walk->is_gone = true;
        else if (second_try && is_intact)
            result = refuse_file(walk, later, stray);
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
        walk->lacks_file = false;
        enum step result = step(walk, chunk, &later);
        if (result == FOUND_CHUNK || result == AT_END)
            return result == FOUND_CHUNK;
        if (result == FILE_DONE)
            walk->place = (struct walk_place){later, 0, walk->place.sequence};
    }
}

static bool file_starts_before(const struct walk *walk, uint32_t number, int64_t ns)
{
    struct chunk_file file;
    struct chunk_header header;

    if (!chunk_file_open_at(&file, walk->base, walk->folder, number))
        return false;
    bool before = chunk_file_find_after(&file, 0, &header) && header.start_ns < ns;
    chunk_file_close(&file);
    return before;
}

void walk_seek(struct walk *walk, int64_t ns)
{
    const struct file_list *files = &walk->inventory.own;
    size_t first = 0;
    struct chunk_file file;

    for (size_t end = files->count; end - first > 1;) {
        size_t middle = first + (end - first) / 2;

        if (file_starts_before(walk, files->numbers[middle], ns))
            first = middle;
        else
            end = middle;
    }
    walk->place = (struct walk_place){first ? files->numbers[first] : walk->inventory.oldest ?: 1,
                                      0, UINT64_MAX};
    if (ns <= 0 || is_stray(walk) ||
        !chunk_file_open_at(&file, walk->base, walk->folder, walk->place.file))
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
