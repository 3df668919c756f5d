/* Measures a segment's clock against CLOCK_MONOTONIC. */
#ifndef COLLECTORD_SEGMENT_CLOCK_H
#define COLLECTORD_SEGMENT_CLOCK_H

#include "libtrace/format/meta.h"
#include "shm-layout/segment.h"

/* The best of a few tries, since any one may be interrupted. */
struct clock_sample clock_take_sample(const struct shm_segment *segment, int tries);

/* The counter's rate in 32.32 fixed point, measured over 4 ms or more since a first sample. */
struct clock_sample clock_begin_calibration(void);
uint64_t clock_calibrate(enum shm_clock clock, struct clock_sample first);

#endif
