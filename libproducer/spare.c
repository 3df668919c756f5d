/*
 * Signals stay open during a claim. A handler that records must not overtake the record that it has
 * interrupted, so it first publishes that record if it is complete, and else cancels it. The ring
 * stays claimed, since the interrupted stores may yet come. The last ring is the common one,
 * which is there for handlers, and for everybody else, whatever has become of the others.
 */
#include "libproducer/spare.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include "libproducer/ring.h"
#include "libproducer/signals.h"
#include "shm-layout/common_ring.h"

enum { MAX_CLAIM_ROUNDS = 64, MAX_CANCELLATIONS = 16, HANDOVER_TIMEOUT_NS = 50000000 };

enum { LOOKS_BEFORE_CANCELLING = 8 }; /* With a yield between them. */
enum { TOO_FEW_TICKS_TO_MOVE = 512 }; /* No thread gets to another CPU in half a microsecond. */

#define FRAME_MARK 0xc1a13ed5u

enum outcome { WRITTEN, TAKEN, FULL, CANCELLED, NESTED };

/* Apart from `self`, which a fork resets. Only signal handlers race for it. */
static __thread volatile struct {
    volatile uint32_t *frame; /* Points at FRAME_MARK on the stack of a write that is under way. */
    uint64_t end;             /* The position after its record, once that is complete. */
    uint64_t handlers_ticks;  /* Of the last record of a handler that has interrupted it. */
    uint64_t cpu_ticks;       /* When the thread was last known to be on `cpu`. */
    int32_t cpu;
    bool is_cancelled;
} claim __attribute__((tls_model("initial-exec")));

static const struct shm_ring_view *spares(void)
{
    return &session()->rings[session()->geometry.core_count];
}

static uint32_t open_count(void)
{
    return session()->geometry.spare_count - 1;
}

static uint32_t own_token(void)
{
    return SHM_OWNER(atomic_load_explicit(&process()->slot, memory_order_relaxed), self.slot);
}

/* arm64 tells a thread its CPU only through rseq or a system call. */
static uint64_t cpu_at(uint64_t ticks)
{
#ifdef __x86_64__
    if (ticks - claim.cpu_ticks - 1 >= TOO_FEW_TICKS_TO_MOVE)
        claim.cpu = sched_getcpu();
    claim.cpu_ticks = ticks;
    return (uint64_t)claim.cpu;
#else
    (void)ticks;
    return UINT64_MAX;
#endif
}

static __attribute__((noinline)) void hand_over(struct shm_ring *ring)
{
    int saved_errno = errno;

    atomic_store(&ring->is_wanted, 0);
    atomic_fetch_add(&spares()->ring->handovers, 1);
    shm_futex_wake(&spares()->ring->handovers, INT_MAX);
    errno = saved_errno;
}

/* No fence, which would cost a clock read. So a wish may be seen only by the next release. */
static inline void release(struct shm_ring *ring)
{
    /* [claim] Pairs with take(). */
    atomic_store_explicit(&ring->owner, 0, memory_order_release);
    if (atomic_load_explicit(&ring->is_wanted, memory_order_relaxed))
        hand_over(ring);
}

static inline bool take(struct shm_ring *ring, uint32_t token)
{
    uint32_t nobody = 0;

    /* [claim] Pairs with release(), and with collectord's free_spare_rings(). */
    if (!atomic_compare_exchange_strong(&ring->owner, &nobody, token))
        return false;
    if (!atomic_load(&ring->forked_by))
        return true;
    atomic_store(&ring->owner, 0);
    return false;
}

static void publish(struct shm_ring *ring, uint64_t end)
{
    /* [publish] Pairs with drain_look() in collectord/drain/drain.c. */
    atomic_store_explicit(&ring->write_pos, end, memory_order_release);
}

static inline void store_record(const struct shm_ring_view *view, uint64_t write_pos,
                                uint64_t ticks, uint64_t tag, const uint64_t *words, uint64_t cpu)
{
    /* Volatile, or the loop becomes a call of memcpy(). */
    volatile uint64_t *record = (uint64_t *)(view->data + (write_pos & view->mask & ~7ull));

#ifdef __x86_64__
    /* The next claim waits for these stores, so they must not miss the cache. */
    __asm__("prefetchw 1024(%0)" : : "r"(record));
#endif
    record[0] = ticks;
    record[1] = tag + SHM_TAG(0, 0, 0, 1);
    for (unsigned i = 0; i < SHM_TAG_WORDS(tag); i++)
        record[2 + i] = words[i];
    record[2 + SHM_TAG_WORDS(tag)] = cpu;
}

static void end_claim(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    claim.end = 0;
    claim.is_cancelled = false;
    claim.frame = NULL;
}

/* Settles the fate of an interrupted record, with signals blocked. Returns the ring it holds. */
static struct shm_ring *settle(void)
{
    struct shm_ring *ring = NULL;

    for (uint32_t i = 0; self.slot && i < open_count(); i++)
        if (atomic_load(&spares()[i].ring->owner) == own_token())
            ring = spares()[i].ring;
    if (!claim.end || claim.is_cancelled)
        claim.is_cancelled = true;
    else if (ring)
        publish(ring, claim.end);
    return ring;
}

void spare_abandon(void)
{
    if (!claim.frame)
        return;
    uint64_t mask = signals_block();
    struct shm_ring *ring = settle();
    if (ring)
        release(ring);
    end_claim();
    signals_restore(mask);
}

/* Both processes will go on with the record, so nobody else may have its ring while ours lives. */
void spare_prepare_fork(void)
{
    if (!claim.frame)
        return;
    uint64_t mask = signals_block();
    struct shm_ring *ring = settle();
    if (ring)
        atomic_store(&ring->forked_by, atomic_load(&process()->slot));
    signals_restore(mask);
}

/* A handler has left by longjmp() if the frame is in other use. The kernel reads it for us, since
 * its stack may be gone. */
static bool frame_is_dead(void)
{
    return syscall(SYS_futex, claim.frame, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, claim.frame,
                   FRAME_MARK) < 0 &&
           (errno == EAGAIN || errno == EFAULT);
}

bool spare_is_writing(void)
{
    const int saved_errno = errno;

    if (claim.frame && frame_is_dead())
        spare_abandon();
    errno = saved_errno;
    return claim.frame;
}

void spare_forget(void)
{
    claim.handlers_ticks = claim.cpu_ticks = 0;
}

static inline __attribute__((always_inline)) enum outcome
write_claimed(const struct shm_ring_view *view, uint64_t ticks, uint64_t cpu, uint64_t tag,
              const uint64_t *words, bool may_call)
{
    struct shm_ring *ring = view->ring;
    uint64_t write_pos = atomic_load_explicit(&ring->write_pos, memory_order_relaxed);
    uint64_t size = ring_record_size(tag) + 8;

    if (write_pos + size > atomic_load(&ring->write_limit) &&
        !(may_call && ring_make_room(view, write_pos, size)))
        return FULL;
    store_record(view, write_pos, ring_ticks_in_order(view, ticks), tag, words, cpu);
    atomic_signal_fence(memory_order_seq_cst);
    claim.end = write_pos + size;
    if (claim.is_cancelled)
        return CANCELLED;
    atomic_signal_fence(memory_order_seq_cst);
    publish(ring, write_pos + size);
    return WRITTEN;
}

static inline __attribute__((always_inline)) enum outcome
try_ring(uint32_t index, uint64_t tag, const uint64_t *words, bool may_call)
{
    enum outcome outcome = TAKEN;
    volatile uint32_t frame;

    if (claim.frame == &frame)
        spare_abandon();
    if (claim.frame)
        return NESTED;
    frame = FRAME_MARK;
    claim.frame = &frame;
    atomic_signal_fence(memory_order_seq_cst);
    /* Until here, a signal handler may have moved a quick write's thread to another segment. */
    const struct shm_ring_view *view = &spares()[may_call ? index : self.last_spare];
    /* The slow steps come before the claim, so that few threads are pre-empted with one. */
    uint64_t ticks = shm_ticks(session()), cpu = cpu_at(ticks);
    uint32_t token = own_token();
    atomic_signal_fence(memory_order_seq_cst);
    if (!thread_owns(tag)) {
        outcome = NESTED;
    } else if (take(view->ring, token)) {
        outcome = write_claimed(view, ticks, cpu, tag, words, may_call);
        release(view->ring);
    }
    if (claim.is_cancelled)
        self.last_ticks = MAX(self.last_ticks, claim.handlers_ticks) + 1;
    end_claim();
    return outcome;
}

bool spare_write_quickly(uint64_t tag, const uint64_t *words)
{
    return try_ring(0, tag, words, false) == WRITTEN;
}

/*
 * All open rings are with threads that were pre-empted, which need a core to go on. Returns false
 * if they seem stopped for good. Then nobody here waits again until one of those rings has moved.
 */
static bool wait_for_handover(void)
{
    static _Atomic uint64_t stuck_at;
    _Atomic uint32_t *handovers = &spares()->ring->handovers;
    uint32_t seen = atomic_load(handovers);
    uint64_t progress = 1;

    for (uint32_t i = 0; i < open_count(); i++)
        atomic_store(&spares()[i].ring->is_wanted, 1);
    for (uint32_t i = 0; i < open_count(); i++) {
        struct shm_ring *ring = spares()[i].ring;

        if (!atomic_load(&ring->owner) && !atomic_load(&ring->forked_by))
            return true;
        progress += atomic_load(&ring->write_pos);
    }
    if (atomic_load(&stuck_at) == progress)
        return false;
    shm_futex_wait(handovers, seen, HANDOVER_TIMEOUT_NS);
    if (atomic_load(handovers) == seen)
        atomic_store(&stuck_at, progress);
    return true;
}

const struct shm_ring_view *spare_write(uint64_t tag, const uint64_t *words)
{
    const uint32_t count = open_count(), first = self.last_spare;

    for (int rounds = 0; count && rounds < MAX_CLAIM_ROUNDS; rounds++) {
        const struct shm_ring_view *full = NULL;

        for (uint32_t i = 0; i < count; i++) {
            uint32_t index = (first + i) % count;
            enum outcome outcome = CANCELLED;

            for (int tries = 0; outcome == CANCELLED && tries < MAX_CANCELLATIONS; tries++)
                outcome = try_ring(index, tag, words, true);
            if (outcome == WRITTEN) {
                self.last_spare = (uint8_t)index;
                return NULL;
            }
            if (outcome == FULL)
                full = &spares()[index];
            else if (outcome != TAKEN)
                return spare_write_undisturbed(tag, words);
        }
        if (full)
            return full;
        if (!wait_for_handover())
            break;
    }
    return spare_write_undisturbed(tag, words);
}

/* ---- With signals blocked ---- */

static uint64_t fresh_ticks(const struct shm_ring_view *view)
{
    shm_order_clock();
    return claim.handlers_ticks = ring_ticks_in_order(view, 0);
}

static enum outcome try_open_ring(const struct shm_ring_view *view, uint64_t tag,
                                  const uint64_t *words)
{
    if (!take(view->ring, SHM_OWNER(atomic_load(&process()->slot), 0)))
        return TAKEN;

    const uint64_t write_pos = atomic_load(&view->ring->write_pos);
    const uint64_t size = ring_record_size(tag) + 8;
    const bool has_room = ring_make_room(view, write_pos, size);
    if (has_room) {
        store_record(view, write_pos, fresh_ticks(view), tag, words, (uint64_t)sched_getcpu());
        publish(view->ring, write_pos + size);
    }
    release(view->ring);
    return has_room ? WRITTEN : FULL;
}

/* Another thread's unfinished record in the common ring. */
struct obstacle {
    uint64_t position;
    unsigned looks;
};

static enum outcome try_common_ring(uint64_t tag, const uint64_t *words, struct obstacle *obstacle)
{
    const struct shm_ring_view *view = shm_common_ring(session());
    const uint64_t write_pos = atomic_load(&view->ring->write_pos);
    bool is_written = false;

    tag += SHM_TAG(0, 0, 0, 1);
    if (!ring_make_room(view, write_pos, ring_record_size(tag)))
        return FULL;
    if (shm_common_reserve(session(), write_pos, tag))
        is_written = shm_common_fill(session(), write_pos, fresh_ticks(view), tag, words,
                                     (uint64_t)sched_getcpu());
    else if (obstacle->position != write_pos)
        *obstacle = (struct obstacle){write_pos, 1};
    else if (++obstacle->looks >= LOOKS_BEFORE_CANCELLING)
        shm_common_cancel(session(), write_pos, fresh_ticks(view));
    shm_common_publish(session());
    return is_written ? WRITTEN : TAKEN;
}

static const struct shm_ring_view *write_anywhere(uint64_t tag, const uint64_t *words)
{
    struct obstacle obstacle = {0};

    for (int rounds = 0; rounds < MAX_CLAIM_ROUNDS; rounds++) {
        const struct shm_ring_view *full = NULL;

        for (uint32_t i = open_count() + 1; i-- > 0;) {
            const enum outcome outcome = i == open_count()
                                             ? try_common_ring(tag, words, &obstacle)
                                             : try_open_ring(&spares()[i], tag, words);

            if (outcome == WRITTEN)
                return NULL;
            if (outcome == FULL)
                full = &spares()[i];
        }
        if (full)
            return full;
        sched_yield();
    }
    return shm_common_ring(session());
}

const struct shm_ring_view *spare_write_undisturbed(uint64_t tag, const uint64_t *words)
{
    const uint64_t mask = signals_block();

    if (claim.frame && frame_is_dead())
        spare_abandon();
    else if (claim.frame)
        settle();
    const struct shm_ring_view *full = thread_owns(tag) ? write_anywhere(tag, words) : NULL;
    signals_restore(mask);
    return full;
}
