/* Brings the stacks and the totals up to date with what remains of a chunk. */
#ifndef COLLECTORD_DRAIN_FOLLOW_H
#define COLLECTORD_DRAIN_FOLLOW_H

#include "collectord/drain/gather.h"
#include "collectord/drain/reduce.h"

/* The chunk's threads have been introduced. */
void follow_chunk(struct stacks *stacks, struct status *status, const struct gather *gather,
                  const struct remainder *remainder, const struct chunk_header *header);

#endif
