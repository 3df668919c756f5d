#include "libtrace/format/chunk.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum { CHECKSUM_SIZE = 8 };

void chunk_seal(struct bytes *out, struct chunk_header *header)
{
    memcpy(header->magic, FORMAT_MAGIC, FORMAT_MAGIC_SIZE);
    header->version = FORMAT_VERSION;
    header->header_size = sizeof *header;
    header->size = out->size + CHECKSUM_SIZE;
    header->checksum = XXH3_64bits(header, offsetof(struct chunk_header, checksum));
    memcpy(out->data, header, sizeof *header);

    uint64_t checksum = XXH3_64bits(out->data, out->size);
    bytes_put(out, &checksum, CHECKSUM_SIZE);
}

/* A write that stopped part of the way, below a later one, leaves zeros where the checksum goes. */
static enum chunk_state judge_checksum(const uint8_t *data, size_t size)
{
    uint64_t stored;

    memcpy(&stored, data + size - CHECKSUM_SIZE, CHECKSUM_SIZE);
    if (stored == XXH3_64bits(data, size - CHECKSUM_SIZE))
        return CHUNK_INTACT;
    return stored == 0 ? CHUNK_UNFINISHED : CHUNK_BROKEN;
}

static bool header_is_possible(const struct chunk_header *header, uint64_t offset)
{
    unsigned __int128 duration =
        (unsigned __int128)(header->end_ticks - header->start_ticks) * header->ns_per_tick >> 32;

    return header->offset == offset && header->key_offset <= offset &&
           header->size >= sizeof *header + CHECKSUM_SIZE &&
           header->size <= FORMAT_MAX_CHUNK_SIZE && header->event_count <= FORMAT_MAX_EVENTS &&
           header->end_ticks >= header->start_ticks && duration < FORMAT_MAX_NS / 2 &&
           header->start_ns >= 0 && header->start_ns < FORMAT_MAX_NS / 2 &&
           header->origin_ns >= 0 && header->origin_ns < 2 * FORMAT_MAX_NS;
}

enum chunk_state chunk_parse_header(const uint8_t *data, size_t available, uint64_t offset,
                                    struct chunk_header *header)
{
    if (available == 0)
        return CHUNK_ABSENT;
    if (available < sizeof *header) {
        size_t compared = available < FORMAT_MAGIC_SIZE ? available : FORMAT_MAGIC_SIZE;

        return !data[0] || !memcmp(data, FORMAT_MAGIC, compared) ? CHUNK_UNFINISHED : CHUNK_BROKEN;
    }
    memcpy(header, data, sizeof *header);
    bool has_magic = memcmp(header->magic, FORMAT_MAGIC, FORMAT_MAGIC_SIZE) == 0;
    if (has_magic && header->version > FORMAT_VERSION && header->header_size >= 24 &&
        header->header_size <= available &&
        judge_checksum(data, header->header_size) == CHUNK_INTACT)
        return CHUNK_NEWER;

    enum chunk_state state = judge_checksum(data, sizeof *header);
    if (state != CHUNK_INTACT)
        return state;
    if (header->features & ~FORMAT_KNOWN_FEATURES)
        return CHUNK_NEWER;
    return has_magic && header_is_possible(header, offset) ? CHUNK_INTACT : CHUNK_BROKEN;
}

struct chunk_refusal chunk_refusal(const struct chunk_header *header)
{
    struct chunk_refusal refusal;

    snprintf(refusal.text, sizeof refusal.text,
             "trace format version %u with features %#x; this corering (%s) reads version %d with "
             "features %#x",
             header->version, header->features, CORERING_VERSION, FORMAT_VERSION,
             FORMAT_KNOWN_FEATURES);
    return refusal;
}

enum chunk_state chunk_parse(struct chunk *chunk)
{
    enum chunk_state state = judge_checksum(chunk->stored.data, chunk->stored.size);
    struct cursor cursor = cursor_over(&chunk->stored);
    size_t room = FORMAT_MAX_CHUNK_SIZE;

    if (state != CHUNK_INTACT)
        return state;
    memset(chunk->columns, 0, sizeof chunk->columns);
    cursor.at += sizeof chunk->header;
    cursor.end -= CHECKSUM_SIZE;
    while (cursor_has_more(&cursor)) {
        uint64_t column = cursor_uint(&cursor), size = cursor_below(&cursor, room + 1);
        struct cursor stored = cursor_take(&cursor, cursor_below(&cursor, size + 1));

        room -= size;
        if (column < COLUMN_COUNT) {
            chunk->columns[column].stored = stored;
            chunk->columns[column].size = size;
        }
    }
    return cursor.failed ? CHUNK_BROKEN : CHUNK_INTACT;
}

bool chunk_unpack(const struct chunk *chunk, ZSTD_DCtx *decompressor, unsigned column,
                  struct bytes *out)
{
    struct cursor stored = chunk->columns[column].stored;
    size_t size = chunk->columns[column].size, stored_size = stored.end - stored.at;

    /* Or columns that are huge in turn would each keep their memory. */
    if (out->capacity > 2 * size + (1u << 20))
        bytes_free(out);
    out->size = 0;
    memset(bytes_reserve(out, size) + size, 0, BYTES_PADDING);
    if (stored_size == size)
        bytes_put(out, stored.at, size);
    else if (ZSTD_decompressDCtx(decompressor, out->data, size, stored.at, stored_size) == size)
        out->size = size;
    return out->size == size;
}
