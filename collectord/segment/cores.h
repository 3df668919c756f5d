/* The cores that collectord runs on. What it starts later inherits them. */
#ifndef COLLECTORD_SEGMENT_CORES_H
#define COLLECTORD_SEGMENT_CORES_H

#include "collectord/config/config.h"

/* Keeps to those of collector.cores that it may use already, so it never leaves a job's allocation.
 * Call it before there are other threads. */
void cores_confine(const struct config *config);

unsigned cores_count(void);

#endif
