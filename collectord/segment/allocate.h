/* Gives a new segment all its memory, so that a full /dev/shm is never a SIGBUS in the program. */
#ifndef COLLECTORD_SEGMENT_ALLOCATE_H
#define COLLECTORD_SEGMENT_ALLOCATE_H

#include "collectord/config/config.h"
#include "shm-layout/segment.h"

/* Sizes and maps the empty file. False after saying why; the segment may then be mapped. */
bool allocate_segment(struct shm_segment *segment, int fd, const struct config *config);

/* The step of that which asks for each ring on its core's NUMA node, in huge pages. `node_of` gives
 * -1 where it does not know. */
void allocate_near_cores(const struct shm_segment *segment, int fd, int (*node_of)(uint32_t cpu));

#endif
