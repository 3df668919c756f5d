#include "libtrace/format/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libtrace/include/compare.h"

#define FILE_NAME "%08u.crt"

enum { SCAN_BLOCK = 16 << 10 };

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool folder_list_at(int base, const char *folder, struct file_list *list)
{
    int fd = openat(base, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);

    list->count = 0;
    if (!directory) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(directory));) {
        uint32_t number = (uint32_t)strtoul(entry->d_name, NULL, 10);
        char expected[32];

        snprintf(expected, sizeof expected, FILE_NAME, number);
        if (number == 0 || number == UINT32_MAX || strcmp(expected, entry->d_name) != 0)
            continue;
        ARRAY_REACH(list->numbers, list->capacity, list->count);
        list->numbers[list->count++] = number;
    }
    closedir(directory);
    if (list->count)
        qsort(list->numbers, list->count, sizeof *list->numbers, compare_numbers);
    return true;
}

void folder_file_path(const char *folder, uint32_t number, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/" FILE_NAME, folder, number);
}

uint64_t folder_file_size_at(int base, const char *folder, uint32_t number)
{
    char path[PATH_MAX];
    struct stat status;

    folder_file_path(folder, number, path);
    return fstatat(base, path, &status, 0) == 0 ? (uint64_t)status.st_size : 0;
}

bool folder_path_of(int fd, char path[PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    const ssize_t suffix = sizeof deleted - 1;
    char link[32];
    struct stat status;

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX);
    if (length <= 0 || length == PATH_MAX || path[0] != '/')
        return false;
    path[length] = '\0';
    return length < suffix || strcmp(path + length - suffix, deleted) != 0 ||
           stat(path, &status) == 0;
}

/* On NFS, what another host deletes goes stale. */
bool file_is_removed(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 ? status.st_nlink == 0 : errno == ESTALE;
}

void folder_host_name(char name[HOST_NAME_MAX + 1])
{
    if (gethostname(name, HOST_NAME_MAX + 1) != 0 || !name[0])
        strcpy(name, "host");
    for (char *at = name; *at; at++)
        if (*at == '/' || (*at == '.' && at == name))
            *at = '_';
}

bool chunk_file_open_at(struct chunk_file *file, int base, const char *folder, uint32_t number)
{
    char path[PATH_MAX];
    struct stat status;

    folder_file_path(folder, number, path);
    *file = (struct chunk_file){openat(base, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), 0};
    if (file->fd < 0)
        return false;
    if (fstat(file->fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        chunk_file_close(file);
        errno = EINVAL;
        return false;
    }
    file->size = status.st_size;
    return true;
}

void chunk_file_close(struct chunk_file *file)
{
    close(file->fd);
    file->fd = -1;
}

static enum chunk_state read_header(const struct chunk_file *file, uint64_t offset,
                                    struct chunk_header *header)
{
    uint8_t data[FORMAT_MAX_HEADER_SIZE];
    ssize_t got = pread(file->fd, data, sizeof data, (off_t)offset);

    return got < 0 ? CHUNK_BROKEN : chunk_parse_header(data, got, offset, header);
}

enum chunk_state chunk_file_read(const struct chunk_file *file, uint64_t offset,
                                 struct chunk *chunk)
{
    enum chunk_state state = read_header(file, offset, &chunk->header);

    if (state != CHUNK_INTACT)
        return state;
    if (offset + chunk->header.size > file->size)
        return CHUNK_UNFINISHED;
    chunk->stored.size = 0;
    ssize_t got = pread(file->fd, bytes_reserve(&chunk->stored, chunk->header.size),
                        chunk->header.size, (off_t)offset);
    if (got != (ssize_t)chunk->header.size)
        return got < 0 ? CHUNK_BROKEN : CHUNK_UNFINISHED;
    chunk->stored.size = got;
    return chunk_parse(chunk);
}

/* Looks at the headers that start in [start, end), and keeps the first or the last. */
static bool scan_block(const struct chunk_file *file, uint64_t start, uint64_t end, bool first,
                       struct chunk_header *header)
{
    uint8_t data[SCAN_BLOCK + sizeof *header];
    ssize_t got = pread(file->fd, data, end - start + sizeof *header, (off_t)start);
    const uint8_t *at = data, *data_end = data + (got < 0 ? 0 : got);
    struct chunk_header candidate;
    bool found = false;

    for (; !(found && first) && (at = memmem(at, data_end - at, FORMAT_MAGIC, FORMAT_MAGIC_SIZE)) &&
           start + (at - data) < end;
         at++)
        if (chunk_parse_header(at, data_end - at, start + (at - data), &candidate) ==
            CHUNK_INTACT) {
            *header = candidate;
            found = true;
        }
    return found;
}

bool chunk_file_find_after(const struct chunk_file *file, uint64_t offset,
                           struct chunk_header *header)
{
    for (; offset < file->size; offset += SCAN_BLOCK) {
        off_t data = lseek(file->fd, (off_t)offset, SEEK_DATA);

        if (data < 0 && errno == ENXIO)
            break;
        if (data > (off_t)offset)
            offset = data;
        if (scan_block(file, offset, offset + SCAN_BLOCK, true, header))
            return true;
    }
    return false;
}

bool chunk_file_find_before(const struct chunk_file *file, uint64_t offset,
                            struct chunk_header *header)
{
    for (uint64_t stride = SCAN_BLOCK; offset > 0;) {
        uint64_t start = offset > stride ? offset - stride : 0;
        off_t data = lseek(file->fd, (off_t)start, SEEK_DATA);

        /* Holes are crossed in growing strides. */
        if (data < 0 ? errno == ENXIO : (uint64_t)data >= offset) {
            offset = start;
            stride *= 2;
        } else if (stride > SCAN_BLOCK) {
            stride /= 2;
        } else if (scan_block(file, start, offset, false, header)) {
            return true;
        } else {
            offset = start;
        }
    }
    return false;
}

/* The last intact chunk that starts before `offset`. */
static bool chunk_file_read_before(const struct chunk_file *file, uint64_t offset,
                                   struct chunk *chunk)
{
    for (struct chunk_header header; chunk_file_find_before(file, offset, &header);
         offset = header.offset)
        if (chunk_file_read(file, header.offset, chunk) == CHUNK_INTACT)
            return true;
    return false;
}

uint32_t folder_read_last_at(int base, const char *folder, const struct file_list *list,
                             struct chunk *chunk)
{
    for (size_t i = list->count; i-- > 0;) {
        struct chunk_file file;

        if (!chunk_file_open_at(&file, base, folder, list->numbers[i]))
            continue;
        bool found = chunk_file_read_before(&file, file.size, chunk);
        chunk_file_close(&file);
        if (found)
            return list->numbers[i];
    }
    return 0;
}
