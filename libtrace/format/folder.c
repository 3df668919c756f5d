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
