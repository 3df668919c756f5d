/* Putting a record into a ring when the fast path could not. Safe in a signal handler. */
#ifndef LIBPRODUCER_RING_H
#define LIBPRODUCER_RING_H

#include "libproducer/patience.h"
#include "libproducer/thread.h"

static inline uint64_t ring_record_size(uint64_t tag)
{
    return SHM_RECORD_HEADER_SIZE + 8 * SHM_TAG_WORDS(tag);
}

/*
 * A time that keeps the order of the ring and of this thread, even if the cores' clocks disagree.
 * A coarse clock must not give ties either: between rings, they would lose the thread's order.
 * `ticks` is a reading that the caller has, or 0.
 */
static inline uint64_t ring_ticks_in_order(const struct shm_ring_view *view, uint64_t ticks)
{
    uint16_t index = (uint16_t)(view - session()->rings);
    uint64_t of_ring = atomic_load_explicit(&view->ring->last_ticks, memory_order_relaxed);
    uint64_t of_thread = self.last_ticks + (self.last_ring != index);

    ticks = thread_ticks_from(ticks, MAX(of_ring, of_thread));
    self.last_ring = index;
    /* Before the record is published, so that collectord's clock never stays behind it. */
    atomic_store_explicit(&view->ring->last_ticks, ticks, memory_order_relaxed);
    return ticks;
}

/* Moves write_limit on by a stride at most, so that the collector hears of a filling ring. */
bool ring_make_room(const struct shm_ring_view *view, uint64_t write_pos, uint64_t size);

/* Returns NULL once the record is written, or else the ring that is full or taken. */
const struct shm_ring_view *ring_try_write(uint64_t tag, const uint64_t *words);

/* Sleeps until the ring may have room for the tag's record. Returns false to give up. */
bool ring_wait(const struct shm_ring_view *view, uint64_t tag, struct patience *patience);

/* Whether `events.cores` leaves out the core that this thread is on. */
bool ring_core_is_left_out(void);

#endif
