/* Turns the config's filters into the segment's rules. */
#ifndef COLLECTORD_SEGMENT_FILTERS_H
#define COLLECTORD_SEGMENT_FILTERS_H

#include "collectord/config/config.h"
#include "shm-layout/segment.h"

/* Also pauses or resumes, as `events.start_paused` says. */
void filters_install(struct shm_segment *segment, const struct config *config);

/* Leaves a pause as it is. */
void filters_reload(struct shm_segment *segment, const struct config *config);

/* Whether the segment's rules came from other filters than these. */
bool filters_differ(const struct shm_segment *segment, const struct config *config);

#endif
