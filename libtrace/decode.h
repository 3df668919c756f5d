/* Turns the columns of a chunk back into events. Memory follows the size of the chunk. */
#ifndef LIBTRACE_DECODE_H
#define LIBTRACE_DECODE_H

#include "libtrace/batch.h"
#include "libtrace/chunk.h"

/* Used only during a call, so that all the streams of a reader can share one. */
struct decode_scratch {
    ZSTD_DCtx *decompressor;
    struct bytes columns[2 * NUMBERS_COUNT];
    struct bytes meta, lane_events, previous_at, lane_ends;
};

struct decoded {
    struct batch batch; /* Its events are in time order, and text fields hold pointers. */
    uint32_t event_count;
    int64_t *times_ns; /* On the stream's clock. */
    struct bytes shapes, stretches, lanes, events, words, times, text;
};

void decode_scratch_init(struct decode_scratch *scratch);
void decode_scratch_free(struct decode_scratch *scratch);
void decoded_free(struct decoded *decoded);

/* False means that the chunk makes no sense. Between the two calls, the caller fills in each
 * shape's field_count and text_fields from its kind. */
bool decode_layout(const struct chunk *chunk, struct decode_scratch *scratch, struct decoded *out);
bool decode_events(const struct chunk *chunk, struct decode_scratch *scratch, struct decoded *out);

#endif
