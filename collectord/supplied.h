/* Finds how far the times that programs supplied lie outside a chunk, for readers that seek. */
#ifndef COLLECTORD_SUPPLIED_H
#define COLLECTORD_SUPPLIED_H

#include "collectord/gather.h"

/* Sets the status's `reach` for the gathered chunk, and widens its `farthest`. */
void supplied_measure(struct status *status, const struct gather *gather,
                      const struct chunk_header *header);

#endif
