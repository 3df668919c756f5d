/* Brings the stacks and the totals up to date with a gathered chunk. */
#ifndef COLLECTORD_DRAIN_FOLLOW_H
#define COLLECTORD_DRAIN_FOLLOW_H

#include "collectord/drain/gather.h"

/* Has the stacks add drops and waits to the totals. */
void track_losses(struct stacks *stacks, struct status *status);

/* The chunk's threads have been introduced. */
void track_chunk(struct stacks *stacks, struct status *status, const struct gather *gather,
                 const struct chunk_header *header);

#endif
