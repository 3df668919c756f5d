#define ZSTD_STATIC_LINKING_ONLY /* For one parameter; refused, it would only cost space. */
#include "libtrace/write/pack.h"

#include <string.h>
#include <sys/param.h>

enum { MIN_WORTH_COMPRESSING = 48, MAX_PREFIX_SIZE = 16, MAX_REMEMBERED_SIZE = 256 << 10 };
enum { SAMPLE_SIZE = 8 << 10, MIN_WORTH_A_TRIAL = 1 << 10, CHUNKS_PER_TRIAL = 32 };
enum { SMALL_PART = 64 };

/* Each takes about twice as long as the one before, or more. */
enum method { STORE, CODE_BYTES, FIND_LONG_REPEATS, FIND_ALL_REPEATS };

void chunk_draft_clear(struct chunk_draft *draft)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        draft->columns[i].size = 0;
    draft->pace = PACK_STEADILY;
}

void chunk_draft_free(struct chunk_draft *draft)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        bytes_free(&draft->columns[i]);
}

void packer_init(struct packer *packer)
{
    *packer = (struct packer){.compressor = ZSTD_createCCtx()};
    if (!packer->compressor)
        out_of_memory();
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_contentSizeFlag, 0);
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
}

void packer_free(struct packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    for (size_t i = 0; i < sizeof packer->last / sizeof *packer->last; i++) {
        bytes_free(&packer->last[i].plain);
        bytes_free(&packer->last[i].packed);
    }
}

/* Returns `size` if there is no gain. `out` has room for ZSTD_compressBound(size). */
static size_t compress(ZSTD_CCtx *compressor, enum method method, const void *data, size_t size,
                       void *out)
{
    bool is_thorough = method == FIND_ALL_REPEATS;

    if (method == STORE || size < MIN_WORTH_COMPRESSING)
        return size;
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, is_thorough ? 6 : 1);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, is_thorough ? 5 : 7);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, is_thorough ? 12 : 10);
    /* At level 1 this is the step of the search. */
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_targetLength,
                           method == CODE_BYTES ? ZSTD_TARGETLENGTH_MAX : 0);
    size_t packed = ZSTD_compress2(compressor, out, ZSTD_compressBound(size), data, size);
    return ZSTD_isError(packed) || packed > size ? size : packed;
}

/* A slower method must save a third. But where nearly all repeats, finding that is the quickest. */
static enum method try_methods(ZSTD_CCtx *compressor, const struct bytes *plain)
{
    uint8_t packed[ZSTD_COMPRESSBOUND(SAMPLE_SIZE)];
    size_t size = MIN(plain->size, SAMPLE_SIZE), best_size = size;
    const uint8_t *sample = plain->data + (plain->size - size) / 2;
    enum method best = STORE;

    for (enum method method = CODE_BYTES; method <= FIND_LONG_REPEATS; method++) {
        size_t packed_size = compress(compressor, method, sample, size, packed);

        if (3 * packed_size <= 2 * best_size || 16 * packed_size <= size) {
            best = method;
            best_size = packed_size;
        }
    }
    return best;
}

static enum method choose_method(struct packer *packer, unsigned column,
                                 const struct chunk_draft *draft)
{
    __auto_type trial = &packer->trials[column];

    if (draft->pace == PACK_AT_LEISURE)
        return FIND_ALL_REPEATS;
    if (draft->pace == PACK_STEADILY || draft->columns[column].size < MIN_WORTH_A_TRIAL)
        return FIND_LONG_REPEATS;
    if (trial->chunks_left-- == 0) {
        trial->method = try_methods(packer->compressor, &draft->columns[column]);
        trial->chunks_left = CHUNKS_PER_TRIAL - 1;
    }
    return trial->method;
}

static void pack_column(struct packer *packer, unsigned column, const struct bytes *plain,
                        enum method method, struct bytes *out)
{
    /* With this much reserved, writing the prefix cannot move the buffer. */
    uint8_t *packed =
        bytes_reserve(out, 2 * MAX_PREFIX_SIZE + ZSTD_compressBound(plain->size)) + MAX_PREFIX_SIZE;
    size_t stored = compress(packer->compressor, method, plain->data, plain->size, packed);

    bytes_put_uint(out, column);
    bytes_put_uint(out, plain->size);
    bytes_put_uint(out, stored);
    memmove(out->data + out->size, stored < plain->size ? packed : plain->data, stored);
    out->size += stored;
}

static void pack_unless_repeated(struct packer *packer, unsigned column,
                                 const struct chunk_draft *draft, struct bytes *out)
{
    const struct bytes *plain = &draft->columns[column];
    struct bytes *last = &packer->last[column].plain, *packed = &packer->last[column].packed;

    if (last->size != plain->size || memcmp(last->data, plain->data, plain->size) != 0) {
        last->size = packed->size = 0;
        bytes_put(last, plain->data, plain->size);
        pack_column(packer, column, plain, choose_method(packer, column, draft), packed);
    }
    bytes_put(out, packed->data, packed->size);
}

/* These two are packed in the order of the chunks, where time is dearest, and never repeat. */
static bool is_left_plain(const struct chunk_draft *draft, unsigned column, size_t chunk_size)
{
    return (column == COLUMN_STATUS || column == COLUMN_LAYOUT) && draft->pace == PACK_IN_HASTE &&
           draft->columns[column].size < chunk_size / SMALL_PART;
}

void packer_pack(struct packer *packer, const struct chunk_draft *draft, struct bytes *out)
{
    out->size = 0;
    bytes_reserve(out, sizeof(struct chunk_header));
    out->size = sizeof(struct chunk_header);
    packer_append(packer, draft, out);
}

void packer_append(struct packer *packer, const struct chunk_draft *draft, struct bytes *out)
{
    for (unsigned column = 0; column < COLUMN_COUNT; column++) {
        size_t size = draft->columns[column].size;

        if (size && is_left_plain(draft, column, out->size))
            pack_column(packer, column, &draft->columns[column], STORE, out);
        else if (size && column <= COLUMN_SHAPES && size <= MAX_REMEMBERED_SIZE)
            pack_unless_repeated(packer, column, draft, out);
        else if (size)
            pack_column(packer, column, &draft->columns[column],
                        choose_method(packer, column, draft), out);
    }
}
