/* The files of a stream. A `base` is to `folder` as in openat(). */
#ifndef LIBTRACE_FORMAT_FOLDER_H
#define LIBTRACE_FORMAT_FOLDER_H

#include <fcntl.h>
#include <limits.h>

#include "libtrace/format/chunk_file.h"

/* Files are numbered from 1. */
struct file_list {
    uint32_t *numbers; /* Ascending. */
    size_t count, capacity;
};

/* False, with errno, if the folder cannot be read. Free list->numbers afterwards. */
bool folder_list_at(int base, const char *folder, struct file_list *list);
void folder_file_path(const char *folder, uint32_t number, char path[PATH_MAX]);
uint64_t folder_file_size_at(int base, const char *folder, uint32_t number);

/* Where an open folder is now. False if it has been deleted, or the kernel does not say. */
bool folder_path_of(int fd, char path[PATH_MAX]);

bool file_is_removed(int fd);

/* The name of this host's stream. */
void folder_host_name(char name[HOST_NAME_MAX + 1]);

bool chunk_file_open_at(struct chunk_file *file, int base, const char *folder, uint32_t number);

/* Reads the last intact chunk of a stream, and returns its file's number, or 0. */
uint32_t folder_read_last_at(int base, const char *folder, const struct file_list *list,
                             struct chunk *chunk);

#endif
