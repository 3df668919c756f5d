/*
 * The last spare ring, which nobody claims, so that no stopped thread can keep it from the others.
 *
 * Its free words are *blank*: they hold a value that stands for one lap of the ring. Writers only
 * ever exchange a blank for something else, so one that wakes up laps later changes nothing. The
 * tag reserves a record, and the last word decides it: that gets the CPU from the writer, or
 * SHM_CANCELLED from anyone who is tired of waiting. Anyone may publish a decided record.
 *
 * tests/model/common_ring.pml has the protocol. Everything here is safe in a signal handler.
 */
#ifndef SHM_LAYOUT_COMMON_RING_H
#define SHM_LAYOUT_COMMON_RING_H

#include "shm-layout/segment.h"

#define SHM_CANCELLED (UINT64_MAX - 1)

static inline const struct shm_ring_view *shm_common_ring(const struct shm_segment *segment)
{
    return &segment->rings[segment->ring_count - 1];
}

/* In the next three, `position` is a write position, however old. The ring had room there for the
 * caller's record, whose tag counts the word for the CPU too. */
bool shm_common_reserve(const struct shm_segment *segment, uint64_t position, uint64_t tag);

/* False if the record has been cancelled. The clock is read after the reservation. */
bool shm_common_fill(const struct shm_segment *segment, uint64_t position, uint64_t ticks,
                     uint64_t tag, const uint64_t *words, uint64_t cpu);

/* Does nothing to a record that is decided. */
void shm_common_cancel(const struct shm_segment *segment, uint64_t position, uint64_t ticks);

/* Moves the write position past the record there, if that is decided. */
void shm_common_publish(const struct shm_segment *segment);

/* For collectord, before it releases these positions. A new ring ends at position 0. */
void shm_common_blank(const struct shm_segment *segment, uint64_t from, uint64_t to);

/* For a published record of any ring. */
static inline bool shm_record_is_cancelled(const struct shm_segment *segment, uint32_t ring,
                                           const uint64_t *record, uint64_t tag)
{
    return ring == segment->ring_count - 1 && SHM_TAG_WORDS(tag) - 1u < SHM_MAX_RECORD_WORDS &&
           SHM_ONCE(record[1 + SHM_TAG_WORDS(tag)]) == SHM_CANCELLED;
}

#endif
