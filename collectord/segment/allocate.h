/* Gives a new segment all its memory, so that a full /dev/shm is never a SIGBUS in the program. */
#ifndef COLLECTORD_SEGMENT_ALLOCATE_H
#define COLLECTORD_SEGMENT_ALLOCATE_H

#include "collectord/config/config.h"
#include "shm-layout/segment.h"

/* Sizes and maps the empty file. False after saying why; the segment may then be mapped. */
bool allocate_segment(struct shm_segment *segment, int fd, const struct config *config);

#endif
