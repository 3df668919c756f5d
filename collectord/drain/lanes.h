/* Checks the records that belong to a window, and adds them to its encoder: a lane for each ring.
 */
#ifndef COLLECTORD_DRAIN_LANES_H
#define COLLECTORD_DRAIN_LANES_H

#include "collectord/drain/gather.h"

/* Per event that a chunk may have. They bound the memory of collectord and of every reader. */
enum { WORDS_PER_EVENT = 4, TEXT_PER_EVENT = 16, MAX_WORDS = WORDS_PER_EVENT * FORMAT_MAX_EVENTS };

/* Replaces the encoder's shapes with those that another gathering has found. */
void lanes_adopt_shapes(struct gather *gather, const struct batch_shape *shapes, size_t count);

/* These stop at the cut's time, or set `full_at`. The first notes in `after` how far it has got. */
void lanes_add_ring(struct gather *gather, uint32_t ring);
void lanes_add_own(struct gather *gather); /* Last, so that an exit follows records of its time. */

#endif
