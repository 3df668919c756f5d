/* Compresses the columns of a chunk. */
#ifndef LIBTRACE_WRITE_PACK_H
#define LIBTRACE_WRITE_PACK_H

#include <zstd.h>

#include "libtrace/format/bytes.h"
#include "libtrace/format/format.h"

/* How much time there is for compression. */
enum pack_pace { PACK_STEADILY, PACK_AT_LEISURE, PACK_IN_HASTE };

/* A chunk's columns before compression. An empty one is left out. */
struct chunk_draft {
    struct bytes columns[COLUMN_COUNT];
    enum pack_pace pace;
};

void chunk_draft_clear(struct chunk_draft *draft);
void chunk_draft_free(struct chunk_draft *draft);

/* For one thread at a time. */
struct packer {
    ZSTD_CCtx *compressor;
    /* These columns often repeat from one chunk to the next. */
    struct {
        struct bytes plain, packed;
    } last[COLUMN_SHAPES + 1];
    /* For haste: what a sample of each column has shown to be worth its time. */
    struct {
        uint8_t method, chunks_left;
    } trials[COLUMN_COUNT];
};

void packer_init(struct packer *packer);
void packer_free(struct packer *packer);

/* Replaces `out` with room for a header and the columns, ready for chunk_seal(). */
void packer_pack(struct packer *packer, const struct chunk_draft *draft, struct bytes *out);

/* Adds other columns to what packer_pack() gave. */
void packer_append(struct packer *packer, const struct chunk_draft *draft, struct bytes *out);

#endif
