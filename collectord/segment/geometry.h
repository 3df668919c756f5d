/* Chooses the shape of a new segment from the config and the host. */
#ifndef COLLECTORD_SEGMENT_GEOMETRY_H
#define COLLECTORD_SEGMENT_GEOMETRY_H

#include "collectord/config/config.h"
#include "shm-layout/segment.h"

/* Default sizes shrink to suit `available` bytes. The result may still be too big for them. */
void geometry_choose(const struct config *config, uint64_t available,
                     struct shm_geometry *geometry);

/* Whether an existing segment has what the config asks for in so many words. */
bool geometry_suits(const struct config *config, const struct shm_geometry *geometry);

int geometry_node_of(uint32_t cpu); /* Its NUMA node, or -1. */

#endif
