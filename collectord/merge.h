/* Puts the sorted lanes of a chunk into one order of time. */
#ifndef COLLECTORD_MERGE_H
#define COLLECTORD_MERGE_H

#include "libtrace/batch.h"

/* `keys` holds ORDER_KEYs, lane after lane, with ticks of at most `max_ticks`. Both arrays have
 * room for all the keys. Returns the one that holds them sorted. */
const uint64_t *merge_lanes(uint64_t *keys, uint64_t *spare, const uint32_t *lane_sizes,
                            uint32_t lane_count, uint32_t max_ticks);

#endif
