/* Putting a record into a ring when the fast path could not. Safe in a signal handler. */
#ifndef LIBPRODUCER_RING_H
#define LIBPRODUCER_RING_H

#include "libproducer/patience.h"
#include "shm-layout/segment.h"

/* Returns NULL once the record is written, or else the ring that is full or taken. */
const struct shm_ring_view *ring_try_write(uint64_t tag, const uint64_t *words);

/* Sleeps until the ring may have room for the tag's record. Returns false to give up. */
bool ring_wait(const struct shm_ring_view *view, uint64_t tag, struct patience *patience);

/* Whether `events.cores` leaves out the core that this thread is on. */
bool ring_core_is_left_out(void);

#endif
