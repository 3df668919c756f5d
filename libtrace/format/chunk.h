/* One chunk's container: its header, checksums and compressed columns. */
#ifndef LIBTRACE_FORMAT_CHUNK_H
#define LIBTRACE_FORMAT_CHUNK_H

#include <zstd.h>

#include "libtrace/format/bytes.h"
#include "libtrace/format/format.h"

/* Completes what packer_pack() began. Fills in the header's magic, version, sizes and checksum. */
void chunk_seal(struct bytes *out, struct chunk_header *header);

enum chunk_state {
    CHUNK_INTACT,
    CHUNK_ABSENT,     /* The file ends here. */
    CHUNK_UNFINISHED, /* It looks like a write that has not been completed. */
    CHUNK_BROKEN,
    CHUNK_NEWER, /* Its version and features are in the header. */
};

struct chunk {
    struct chunk_header header;
    struct bytes stored;
    struct {
        struct cursor stored;
        size_t size;
    } columns[COLUMN_COUNT];
};

/* Judges the `available` bytes at `offset` of a file as a header. */
enum chunk_state chunk_parse_header(const uint8_t *data, size_t available, uint64_t offset,
                                    struct chunk_header *header);

/* For CHUNK_NEWER: "trace format version 2 with ...; this corering reads ...". */
struct chunk_refusal {
    char text[160];
};
struct chunk_refusal chunk_refusal(const struct chunk_header *header);

/* Checks chunk->stored against chunk->header, and finds the columns. */
enum chunk_state chunk_parse(struct chunk *chunk);

/* A column that is absent is empty. */
bool chunk_unpack(const struct chunk *chunk, ZSTD_DCtx *decompressor, unsigned column,
                  struct bytes *out);

#endif
