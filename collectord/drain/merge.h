/* Puts the sorted lanes of a chunk into one order of time. */
#ifndef COLLECTORD_DRAIN_MERGE_H
#define COLLECTORD_DRAIN_MERGE_H

#include "libtrace/format/batch.h"

struct merge {
    uint32_t ticks[FORMAT_MAX_EVENTS], keys[FORMAT_MAX_EVENTS], spare[FORMAT_MAX_EVENTS];
    uint16_t lanes[FORMAT_MAX_EVENTS];
    struct lane_part {
        const uint32_t *next, *end; /* What is left after the slice being merged. */
        uint32_t size;              /* In that slice. */
    } parts[FORMAT_MAX_RINGS];
};

/* `ticks` holds the events' times, lane after lane, and no lane is empty. Of equal times, the lower
 * lane's come first. */
struct batch_order merge_lanes(struct merge *merge, const uint32_t *ticks,
                               const uint32_t *lane_sizes, uint32_t lane_count);

#endif
