#include "libtrace/format/chunk_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { SCAN_BLOCK = 16 << 10 };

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

bool chunk_file_read_before(const struct chunk_file *file, uint64_t offset, struct chunk *chunk)
{
    for (struct chunk_header header; chunk_file_find_before(file, offset, &header);
         offset = header.offset)
        if (chunk_file_read(file, header.offset, chunk) == CHUNK_INTACT)
            return true;
    return false;
}
