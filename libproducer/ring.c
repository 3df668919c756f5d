#include "libproducer/ring.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libproducer/area.h"
#include "libproducer/process.h"
#include "libproducer/spare.h"
#include "libproducer/thread.h"
#include "shm-layout/clock.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

enum {
    MAX_RESTARTS = 16, /* A debugger's single steps restart the sequence for ever. */
    MAX_STRIDE = 1 << 20,
    STRIDE_MS = 50,
};

static bool is_spare(const struct shm_ring_view *view)
{
    return view >= &session()->rings[session()->geometry.core_count];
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

    if ((size_t)(view - session()->rings) < SHM_MAX_RINGS &&
        !atomic_exchange(&process()->populated[view - session()->rings], true))
        madvise((void *)start, view->mask + 1, MADV_POPULATE_READ);
}

/* Only the slow path can find that a killed collector has a successor with another segment. So a
 * stride lasts about as long at any rate of events. */
static int64_t next_stride(struct shm_ring *ring, int64_t longest, uint64_t size)
{
    const uint32_t now_ms = (uint32_t)(shm_read_ns(CLOCK_MONOTONIC_COARSE) / 1000000);
    const uint32_t last = atomic_load_explicit(&ring->stride, memory_order_relaxed);
    const bool was_quick =
        now_ms - atomic_load_explicit(&ring->stride_ms, memory_order_relaxed) < STRIDE_MS;
    const int64_t stride = was_quick ? MIN(2 * (int64_t)last + (int64_t)size, longest) : 0;

    atomic_store_explicit(&ring->stride, (uint32_t)stride, memory_order_relaxed);
    atomic_store_explicit(&ring->stride_ms, now_ms, memory_order_relaxed);
    return stride;
}

bool ring_make_room(const struct shm_ring_view *view, uint64_t write_pos, uint64_t size)
{
    int64_t capacity = (int64_t)view->mask + 1;
    int64_t stride = capacity / 8 < MAX_STRIDE ? capacity / 8 : MAX_STRIDE;

    if (write_pos + size <= atomic_load(&view->ring->write_limit))
        return true;
    int64_t fill = fill_of(view, write_pos + size), room = capacity - fill;
    if (fill >= stride)
        shm_ring_doorbell(session()->header, SHM_CHIME_FILLING);
    if (room < 0)
        return false;
    /* The fast path cannot check the counter, so it stays shut once that is in doubt. */
    if (session()->geometry.clock == SHM_CLOCK_COUNTER && shm_clock_is_checked(session()))
        return true;
    const int64_t step = next_stride(view->ring, stride, size);
    atomic_store(&view->ring->write_limit, write_pos + size + MIN(room - RSEQ_SMALL_SIZE, step));
    if (step == stride)
        populate(view);
    return true;
}

const struct shm_ring_view *ring_try_write(uint64_t tag, const uint64_t *words)
{
    struct rseq_area *area = area_of_thread();

    if (!area)
        return spare_write(tag, words);
    for (int restarts = 0; restarts < MAX_RESTARTS; restarts++) {
        uint32_t cpu = SHM_ONCE(area->cpu_id);
        uint64_t process_id = SHM_ONCE(process()->id);

        if (!thread_owns(tag))
            return NULL;
        /* A left-out core's ring keeps a limit of 0, which shuts the fast path there. */
        if (cpu >= session()->geometry.core_count ||
            !shm_ranges_hold(&session()->header->settings.cores, cpu))
            break;
        const struct shm_ring_view *view = &session()->rings[cpu];
        uint64_t write_pos = atomic_load(&view->ring->write_pos);
        if (!ring_make_room(view, write_pos, ring_record_size(tag)))
            return view;
        const struct rseq_place place = {
            cpu,
            view->ring,
            write_pos,
            view->data + (write_pos & view->mask),
            shm_clock_is_checked(session()) ? ring_ticks_in_order(view, 0) : 0,
            &process()->id,
            process_id};
        if (rseq_write_at(area, &place, tag, words))
            return NULL;
    }
    return spare_write_undisturbed(tag, words);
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
    uint64_t end = atomic_load(&ring->write_pos) + ring_record_size(tag) + 8 * is_spare(view);
    if (fill_of(view, end) > (int64_t)view->mask + 1)
        shm_futex_wait(&ring->wake_count, wake_count, timeout_ns);
    return true;
}

bool ring_core_is_left_out(void)
{
    const struct shm_ranges *cores = &session()->header->settings.cores;

    return cores->count && !shm_ranges_hold(cores, (uint32_t)sched_getcpu());
}
