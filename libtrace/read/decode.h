/* Turns the columns of a chunk back into events. Memory follows the size of the chunk. */
#ifndef LIBTRACE_READ_DECODE_H
#define LIBTRACE_READ_DECODE_H

#include "libtrace/format/batch.h"
#include "libtrace/format/chunk.h"
#include "libtrace/format/numbers.h"

/* Used only while one chunk is decoded, so that all the streams of a reader can share one. */
struct decode_scratch {
    ZSTD_DCtx *decompressor;
    const struct number_coder *coder;
    struct bytes columns[COLUMN_COUNT];
    struct bytes meta, turns, indexes, lane_events, histories, lane_cursors;
};

struct decoded_event {
    uint32_t args_at; /* In `words`. */
    uint16_t shape;
    uint16_t stretch;
};

struct decoded {
    struct batch batch; /* Stretches of the same thread and CPU are mostly joined. */
    uint64_t base_ticks;
    uint32_t event_count;
    struct decoded_event *events; /* In time order. */
    int64_t *times_ns;            /* On the stream's clock. */
    uint64_t *words;              /* Text fields hold pointers. */
    struct {
        struct bytes shapes, uses, stretches, lanes, events, words, times, text;
    } memory;
};

void decode_scratch_init(struct decode_scratch *scratch, const struct number_coder *coder);
void decode_scratch_free(struct decode_scratch *scratch);
void decoded_free(struct decoded *decoded);

/* False means that the chunk makes no sense. Between the two calls, the caller fills in each
 * shape's field_count and text_fields from its kind. */
bool decode_layout(const struct chunk *chunk, struct decode_scratch *scratch, struct decoded *out);
bool decode_events(const struct chunk *chunk, struct decode_scratch *scratch, struct decoded *out);

#endif
