/*
 * A name that a program got before it met this segment lies at an address of its own. So the
 * program maps a page of mirrors there: entries that repeat the tag and the state of another.
 */
#ifndef SHM_LAYOUT_MIRRORS_H
#define SHM_LAYOUT_MIRRORS_H

#include "shm-layout/segment.h"

/* `count` mirrors in a row, all on. NULL if the segment has no more. */
struct shm_entry *shm_mirrors_take(const struct shm_segment *segment, uint32_t count);

void shm_mirror_point(struct shm_entry *mirror, const struct shm_entry *name);

/* For collectord, after it has changed the state of names. */
void shm_mirrors_update(const struct shm_segment *segment);

#endif
