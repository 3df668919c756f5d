/* Takes a chunk's worth of records from the rings, checks and encodes them, and merges them. */
#ifndef COLLECTORD_DRAIN_GATHER_H
#define COLLECTORD_DRAIN_GATHER_H

#include "collectord/drain/describe.h"
#include "collectord/drain/drain.h"
#include "collectord/drain/merge.h"
#include "collectord/segment/roster.h"
#include "libtrace/write/encode.h"

struct gather {
    struct drain *drain;
    struct describer *describer;
    struct roster *roster;
    struct merge *merge;
    uint32_t max_events;
    uint64_t window_ticks; /* About a chunk's worth, when the rings hold more than that. */
    bool keeps_shapes;     /* For the next chunk. */

    /* What the last gathering gave. Its arguments stay where they were, until they are released. */
    struct encoder *encoder;
    struct batch_order order;
    uint64_t base_ticks; /* What the events' ticks count from. */
    uint64_t cut_ticks;  /* Everything before this has been taken. */
    uint32_t late, spare_events, own_events, word_count;
    uint32_t struck; /* Records left out: their code was excluded once it had a name. */

    /* While one is under way. */
    uint32_t event_limit;
    uint64_t full_at; /* The time of the record that did not fit, or 0. */
};

void gather_init(struct gather *gather, struct drain *drain, struct describer *describer,
                 struct roster *roster, uint32_t max_events);
void gather_free(struct gather *gather);

/* Takes the oldest records before the watermark, with the roster's own. Records before
 * `start_ticks` are given that time. Returns how many there are. */
uint32_t gather_chunk(struct gather *gather, uint64_t start_ticks, uint64_t watermark);

#endif
