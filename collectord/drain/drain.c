#include "collectord/drain/drain.h"

#include <sys/param.h>

#include "shm-layout/clock.h"
#include "shm-layout/common_ring.h"
#include "shm-layout/kinds.h"

#define MAX_SKEW_NS 2000000000ull /* An unchecked record further in the future is damage. */
#define MAX_WAKE_BATCH 4096

/* A collector that was killed may have blanked only some of the records that it was releasing. */
static void finish_blanking(const struct shm_segment *segment)
{
    const struct shm_ring_view *view = shm_common_ring(segment);
    const uint64_t from = atomic_load(&view->ring->read_pos);
    const uint64_t to = atomic_load(&view->ring->blanking_to);

    if (to - from > view->mask + 1)
        return;
    shm_common_blank(segment, from, to);
    atomic_store(&view->ring->read_pos, to);
}

void drain_init(struct drain *drain, struct session *session)
{
    const struct shm_segment *segment = &session->segment;

    finish_blanking(segment);
    drain->session = session;
    for (uint32_t i = 0; i < segment->ring_count; i++) {
        uint64_t position = atomic_load(&segment->rings[i].ring->read_pos);

        drain->lanes[i] = (struct lane){position, position, position, 0, 1, false};
    }
}

void drain_give_up(struct drain *drain, uint32_t ring, uint64_t end, const char *damage)
{
    session_note_damage(drain->session, damage);
    drain->lanes[ring].is_damaged = true;
    drain->lanes[ring].written = end;
}

void drain_look(struct drain *drain)
{
    const struct shm_segment *segment = &drain->session->segment;

    drain->now_ticks = shm_session_ticks(segment);
    atomic_store_explicit(&segment->header->looked_ticks, drain->now_ticks, memory_order_relaxed);
    /* ring_make_room() in libproducer/ring.c then leaves the fast path shut. */
    if (segment->geometry.clock == SHM_CLOCK_COUNTER && shm_clock_is_checked(segment))
        session_call_in(drain->session);
    shm_order_clock();
    for (uint32_t i = 0; i < segment->ring_count; i++) {
        struct lane *lane = &drain->lanes[i];
        /* [publish] Pairs with rseq.h and spare.c in libproducer/, and shm_common_publish(). */
        uint64_t written =
            atomic_load_explicit(&segment->rings[i].ring->write_pos, memory_order_acquire);
        uint64_t fill = written - lane->released;

        if (lane->is_damaged)
            continue;
        if (fill > segment->rings[i].mask + 1 || fill < lane->written - lane->released ||
            (written | lane->taken) % 8) {
            drain_give_up(drain, i, lane->taken, "a ring has an impossible write position");
            continue;
        }
        lane->written = written;
        if (fill > lane->peak_fill)
            lane->peak_fill = fill;
    }
}

bool drain_is_filled_to(const struct drain *drain, unsigned one_in)
{
    const struct shm_segment *segment = &drain->session->segment;

    for (uint32_t i = 0; i < segment->ring_count; i++)
        if (drain->lanes[i].written - drain->lanes[i].taken > segment->rings[i].mask / one_in)
            return true;
    return false;
}

bool drain_has_records(const struct drain *drain)
{
    for (uint32_t i = 0; i < drain->session->segment.ring_count; i++)
        if (drain->lanes[i].taken != drain->lanes[i].written)
            return true;
    return false;
}

/* A record that is still in the future comes from a core whose clock is ahead of this one's. */
static bool catch_up_with(const struct shm_segment *segment, uint64_t ticks)
{
    if (ticks > shm_session_ticks(segment) + (MAX_SKEW_NS << 32) / segment->ns_per_tick)
        return false;
    shm_ticks_since(segment, ticks);
    return true;
}

struct backlog drain_survey(struct drain *drain)
{
    const struct shm_segment *segment = &drain->session->segment;
    struct backlog backlog = {.oldest_ticks = UINT64_MAX};

    for (uint32_t i = 0; i < segment->ring_count; i++) {
        const struct lane *lane = &drain->lanes[i];
        uint64_t bytes = lane->written - lane->taken;

        if (!bytes)
            continue;
        uint64_t ticks = SHM_ONCE(*drain_record_at(drain, i, lane->taken));
        /* It would block its ring for ever. */
        if (ticks > drain->now_ticks && !catch_up_with(segment, ticks)) {
            drain_give_up(drain, i, lane->taken, "a ring holds a record from the future");
            continue;
        }
        backlog.oldest_ticks = MIN(backlog.oldest_ticks, ticks);
        backlog.bytes += bytes;
    }
    return backlog;
}

void drain_release(struct drain *drain, uint32_t ring, uint64_t position)
{
    const struct shm_segment *segment = &drain->session->segment;

    if (drain->lanes[ring].released == position)
        return;
    if (&segment->rings[ring] == shm_common_ring(segment)) {
        atomic_store(&segment->rings[ring].ring->blanking_to, position);
        shm_common_blank(segment, drain->lanes[ring].released, position);
    }
    drain->lanes[ring].released = position;
    drain->lanes[ring].wake_batch = 1;
    /* [release] Pairs with fill_of() in libproducer/ring.c. */
    atomic_store_explicit(&segment->rings[ring].ring->read_pos, position, memory_order_release);
}

/* Waking all would have them fight over a little room; waking one stalls if it has no more to say.
 */
bool drain_wake_waiters(struct drain *drain, bool ring_was_released)
{
    const struct shm_segment *segment = &drain->session->segment;
    bool some_left = false;

    /* [waiters] Pairs with ring_wait() in libproducer/ring.c. One fence serves all the releases. */
    atomic_thread_fence(memory_order_seq_cst);
    for (uint32_t i = 0; i < segment->ring_count; i++) {
        struct shm_ring *ring = segment->rings[i].ring;
        struct lane *lane = &drain->lanes[i];

        if (!atomic_load(&ring->has_waiters))
            continue;
        uint64_t fill = atomic_load(&ring->write_pos) - lane->released;
        if (ring_was_released ? lane->wake_batch > 1 : fill > segment->rings[i].mask / 2) {
            some_left = true;
            continue;
        }
        atomic_store(&ring->has_waiters, 0);
        atomic_fetch_add(&ring->wake_count, 1);
        if (shm_futex_wake(&ring->wake_count, lane->wake_batch) == lane->wake_batch) {
            atomic_store(&ring->has_waiters, 1);
            some_left = true;
        }
        if (lane->wake_batch < MAX_WAKE_BATCH)
            lane->wake_batch *= 2;
    }
    return some_left;
}

uint64_t drain_count_left(const struct drain *drain)
{
    const struct shm_segment *segment = &drain->session->segment;
    uint64_t count = 0;

    for (uint32_t i = 0; i < segment->ring_count; i++) {
        const struct lane *lane = &drain->lanes[i];

        for (uint64_t done = 0; done < lane->written - lane->taken;) {
            const uint64_t *record = drain_record_at(drain, i, lane->taken + done);
            const uint64_t tag = SHM_ONCE(record[1]);

            count += shm_kind_is_event(SHM_TAG_KIND(tag)) &&
                     !shm_record_is_cancelled(segment, i, record, tag);
            done += SHM_RECORD_HEADER_SIZE + 8 * SHM_TAG_WORDS(tag);
        }
    }
    return count;
}
