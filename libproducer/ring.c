#include "libproducer/ring.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libproducer/process.h"
#include "libproducer/thread.h"
#include "shm-layout/clock.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

enum {
    MAX_RESTARTS = 16, /* A debugger's single steps restart the sequence for ever. */
    MAX_CLAIM_ROUNDS = 64,
    MAX_STRIDE = 1 << 20,
    CLAIM_NAP_NS = 1000000,
};

static uint64_t record_size(uint64_t tag)
{
    return SHM_RECORD_HEADER_SIZE + 8 * SHM_TAG_WORDS(tag);
}

static bool is_spare(const struct shm_ring_view *view)
{
    return view >= &session.rings[session.geometry.core_count];
}

/* Negative if the collector has passed a write position that was loaded a while ago. */
static int64_t fill_of(const struct shm_ring_view *view, uint64_t write_pos)
{
    /* [release] [waiters] Pairs with drain_release() in collectord/drain/drain.c. */
    return (int64_t)(write_pos - atomic_load(&view->ring->read_pos));
}

/* Page faults would cost more than the events. Short-lived processes seldom get this far. */
static void populate(const struct shm_ring_view *view)
{
    uintptr_t start = (uintptr_t)view->data & ~(uintptr_t)(getauxval(AT_PAGESZ) - 1);

    if (!atomic_exchange(&process.populated[view - session.rings], true))
        madvise((void *)start, view->mask + 1, MADV_POPULATE_READ);
}

/* Moves write_limit on by a stride at most, so that the collector hears of a filling ring. */
static bool make_room(const struct shm_ring_view *view, uint64_t write_pos, uint64_t size)
{
    int64_t capacity = (int64_t)view->mask + 1;
    int64_t stride = capacity / 8 < MAX_STRIDE ? capacity / 8 : MAX_STRIDE;

    if (write_pos + size <= atomic_load(&view->ring->write_limit))
        return true;
    int64_t fill = fill_of(view, write_pos + size), room = capacity - fill;
    if (fill >= stride)
        shm_ring_doorbell(session.header, SHM_CHIME_FILLING);
    if (room < 0)
        return false;
    /* The fast path cannot check the counter, so it stays shut once that is in doubt. */
    if (session.geometry.clock == SHM_CLOCK_COUNTER && shm_clock_is_checked(&session))
        return true;
    atomic_store(&view->ring->write_limit, write_pos + size + MIN(room - RSEQ_SMALL_SIZE, stride));
    if (write_pos)
        populate(view);
    return true;
}

/* A time that keeps the order of the ring and of this thread, even if the cores' clocks disagree.
 * A coarse clock must not give ties either: between rings, they would lose the thread's order. */
static inline uint64_t ticks_in_order(const struct shm_ring_view *view)
{
    uint16_t index = (uint16_t)(view - session.rings);
    uint64_t of_ring = atomic_load_explicit(&view->ring->last_ticks, memory_order_relaxed);
    uint64_t of_thread = self.last_ticks + (self.last_ring != index);
    uint64_t ticks = thread_ticks(MAX(of_ring, of_thread));

    self.last_ring = index;
    /* Before the record is published, so that collectord's clock never stays behind it. */
    atomic_store_explicit(&view->ring->last_ticks, ticks, memory_order_relaxed);
    return ticks;
}

static bool write_claimed(const struct shm_ring_view *view, uint64_t tag, const uint64_t *words)
{
    struct shm_ring *ring = view->ring;
    uint64_t write_pos = atomic_load(&ring->write_pos), size = record_size(tag) + 8;

    if (!make_room(view, write_pos, size))
        return false;
    shm_order_clock();
    uint64_t *record = (uint64_t *)(view->data + (write_pos & view->mask & ~7ull));
    record[0] = ticks_in_order(view);
    record[1] = tag + SHM_TAG(0, 0, 0, 1);
    for (unsigned i = 0; i < SHM_TAG_WORDS(tag); i++)
        record[2 + i] = words[i];
    record[2 + SHM_TAG_WORDS(tag)] = (uint64_t)sched_getcpu();
    /* [publish] Pairs with drain_look() in collectord/drain/drain.c. */
    atomic_store_explicit(&ring->write_pos, write_pos + size, memory_order_release);
    return true;
}

/* Signals are blocked, so only the death of the whole process can leave a claim behind. */
static const struct shm_ring_view *write_spare(uint64_t tag, const uint64_t *words)
{
    const struct shm_ring_view *spares = &session.rings[session.geometry.core_count], *full = NULL;
    uint32_t count = session.geometry.spare_count, owner = atomic_load(&process.slot);
    uint64_t mask = signals_block();

    for (uint32_t tries = 0; tries < count * MAX_CLAIM_ROUNDS; tries++) {
        uint32_t index = (self.last_spare + tries) % count, nobody = 0;
        struct shm_ring *ring = spares[index].ring;

        /* [claim] Pairs with the store below, and with roster_scan() for a dead owner. */
        if (atomic_compare_exchange_strong(&ring->owner, &nobody, owner)) {
            bool written = write_claimed(&spares[index], tag, words);

            /* [claim] Pairs with the next owner's exchange. */
            atomic_store_explicit(&ring->owner, 0, memory_order_release);
            if (written) {
                self.last_spare = (uint8_t)index;
                signals_restore(mask);
                return NULL;
            }
            full = &spares[index];
        }
        if (tries % count == count - 1) {
            if (full)
                break;
            sched_yield();
        }
    }
    signals_restore(mask);
    return full ? full : spares;
}

const struct shm_ring_view *ring_try_write(uint64_t tag, const uint64_t *words)
{
    struct rseq_area *area = thread_rseq();

    for (int restarts = 0; area && restarts < MAX_RESTARTS; restarts++) {
        uint32_t cpu = SHM_ONCE(area->cpu_id);

        /* A left-out core's ring keeps a limit of 0, which shuts the fast path there. */
        if (cpu >= session.geometry.core_count ||
            !shm_ranges_hold(&session.header->settings.cores, cpu))
            break;
        const struct shm_ring_view *view = &session.rings[cpu];
        uint64_t write_pos = atomic_load(&view->ring->write_pos);
        if (!make_room(view, write_pos, record_size(tag)))
            return view;
        const struct rseq_place place = {cpu, view->ring, write_pos,
                                         view->data + (write_pos & view->mask),
                                         shm_clock_is_checked(&session) ? ticks_in_order(view) : 0};
        if (rseq_write_at(area, &place, tag, words))
            return NULL;
    }
    return write_spare(tag, words);
}

bool ring_wait(const struct shm_ring_view *view, uint64_t tag, struct patience *patience)
{
    struct shm_ring *ring = view->ring;
    uint64_t timeout_ns = patience_left(patience);

    if (!timeout_ns)
        return false;
    uint32_t wake_count = atomic_load(&ring->wake_count);
    /* [waiters] Pairs with drain_wake_waiters(): either it sees the flag, or we see the room. */
    atomic_store(&ring->has_waiters, 1);
    uint64_t end = atomic_load(&ring->write_pos) + record_size(tag) + 8 * is_spare(view);
    if (fill_of(view, end) > (int64_t)view->mask + 1)
        shm_futex_wait(&ring->wake_count, wake_count, timeout_ns);
    else if (is_spare(view) && atomic_load(&ring->owner))
        shm_sleep(CLAIM_NAP_NS);
    return true;
}

bool ring_core_is_left_out(void)
{
    const struct shm_ranges *cores = &session.header->settings.cores;

    return cores->count && !shm_ranges_hold(cores, (uint32_t)sched_getcpu());
}
