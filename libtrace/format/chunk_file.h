/* Finding and reading the chunks in one file, which may be damaged or have holes. */
#ifndef LIBTRACE_FORMAT_CHUNK_FILE_H
#define LIBTRACE_FORMAT_CHUNK_FILE_H

#include "libtrace/format/chunk.h"

struct chunk_file {
    int fd;
    uint64_t size;
};

void chunk_file_close(struct chunk_file *file);
enum chunk_state chunk_file_read(const struct chunk_file *file, uint64_t offset,
                                 struct chunk *chunk);

/* The nearest sound header that starts at or after `offset`, or before it. */
bool chunk_file_find_after(const struct chunk_file *file, uint64_t offset,
                           struct chunk_header *header);
bool chunk_file_find_before(const struct chunk_file *file, uint64_t offset,
                            struct chunk_header *header);

/* The last intact chunk that starts before `offset`. */
bool chunk_file_read_before(const struct chunk_file *file, uint64_t offset, struct chunk *chunk);

#endif
