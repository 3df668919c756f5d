#include "libproducer/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libproducer/patience.h"
#include "libproducer/process.h"
#include "shm-layout/clock.h"

/* Past this many keys, pthread_setspecific() calls malloc(). */
enum { KEYS_WITHOUT_MALLOC = 32 };
/* Searching a full table costs as much as a thousand events. */
enum { SEARCH_EVERY_NS = 10000000 };

/* Weak, because glibc before 2.35 has neither. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned int __rseq_size __attribute__((weak));

#define NO_CPU                                                                                     \
    {                                                                                              \
        .cpu_id = UINT32_MAX                                                                       \
    }

static struct rseq_area first_gate = NO_CPU;
static pthread_key_t exit_key;
static _Atomic bool has_exit_key;

__thread struct thread self
    __attribute__((tls_model("initial-exec"))) = {.gate = &first_gate, .closed_gate = NO_CPU};

struct rseq_area *thread_rseq(void)
{
    if (!&__rseq_size || __rseq_size == 0)
        return NULL;
    return (struct rseq_area *)((char *)__builtin_thread_pointer() + __rseq_offset);
}

void thread_take_own_gate(void)
{
    if (self.gate == &first_gate)
        thread_close_gate();
}

void thread_close_gate(void)
{
    self.gate = &self.closed_gate;
    atomic_signal_fence(memory_order_seq_cst);
}

static uint32_t state_word(enum shm_slot_state state)
{
    return SHM_THREAD_STATE(state, atomic_load(&process.slot));
}

static void take_kernel_name(struct shm_thread *slot)
{
    if (!atomic_load(&slot->named_by_program))
        prctl(PR_GET_NAME, slot->name);
}

static uint32_t claim_slot(void)
{
    struct shm_header *header = session.header;
    uint32_t start = atomic_load(&header->next_thread);

    for (uint32_t i = 0; i < session.thread_capacity; i++) {
        uint32_t index = (start + i) % session.thread_capacity, expected = SHM_FREE;
        struct shm_thread *slot = &session.threads[index];

        if (index == 0 || atomic_load(&slot->state) != SHM_FREE)
            continue;
        shm_raise(&header->threads_used, index + 1);
        atomic_store(&session.processes[atomic_load(&process.slot)].has_threads, 1);
        /* [slot] Pairs with roster_free_thread(), which has cleared the slot. */
        if (!atomic_compare_exchange_strong(&slot->state, &expected, state_word(SHM_CLAIMED)))
            continue;
        atomic_store(&header->next_thread, index + 1);
        if (index % (session.thread_capacity / 4) == 0)
            shm_ring_doorbell(header, SHM_CHIME_FLUSH);
        if (!self.start_ticks)
            self.start_ticks = shm_ticks(&session);
        slot->start_ticks = self.start_ticks;
        slot->tid = gettid();
        atomic_store(&slot->worker, (int32_t)self.worker - 1);
        take_kernel_name(slot);
        /* [slot] Pairs with roster_scan() in collectord/roster.c. */
        atomic_store(&slot->state, state_word(SHM_LIVE));
        return index;
    }
    return 0;
}

static void forget_parent(void)
{
    self = (struct thread){.gate = &self.closed_gate,
                           .closed_gate = NO_CPU,
                           .paused = self.paused,
                           .worker = self.worker};
}

/* A thread can still record after its destructor has run, unless collectord was quicker. */
static bool revive(void)
{
    uint32_t seen = state_word(SHM_EXITING);
    struct shm_thread *slot = &session.threads[self.slot];

    if (slot->start_ticks != self.start_ticks)
        return false;
    return atomic_compare_exchange_strong(&slot->state, &seen, state_word(SHM_LIVE)) ||
           seen == state_word(SHM_LIVE);
}

static void enter(void)
{
    struct patience patience = {0};

    if (self.process_id && self.process_id != process.id)
        forget_parent();
    if (!process_enter() || (self.slot && (!self.exiting || revive())))
        return;
    self.process_id = process.id;
    if (!atomic_load(&process.gates_are_own) && gettid() == getpid())
        process_trust_gates();
    while (!(self.slot = claim_slot()) && patience_wait_for_slot(&patience))
        continue;
    if (self.slot && !self.exiting && atomic_load(&has_exit_key))
        pthread_setspecific(exit_key, &self);
}

struct shm_thread *thread_enter(void)
{
    if (!self.slot && self.next_search_ns && shm_read_ns(CLOCK_MONOTONIC) < self.next_search_ns)
        return NULL;
    if (!self.slot || self.exiting || self.process_id != process.id) {
        uint64_t mask = signals_block();

        enter();
        if (!self.slot)
            self.next_search_ns = shm_read_ns(CLOCK_MONOTONIC) + SEARCH_EVERY_NS;
        signals_restore(mask);
    }
    return self.slot ? &session.threads[self.slot] : NULL;
}

void thread_leave(void)
{
    struct rseq_area *area = thread_rseq();

    if (self.exiting) {
        struct shm_thread *slot = &session.threads[self.slot];
        uint32_t live = state_word(SHM_LIVE);

        if (self.spans_while_exiting || slot->start_ticks != self.start_ticks)
            return;
        atomic_store(&slot->exit_ticks, shm_ticks(&session));
        /* [slot] Pairs with roster_scan(), which then finds all this thread's records. */
        atomic_compare_exchange_strong(&slot->state, &live, state_word(SHM_EXITING));
        atomic_fetch_add(&session.header->thread_exits, 1);
    } else if (area && session.geometry.clock == SHM_CLOCK_COUNTER) {
        for (unsigned kind = 0; kind < PREPARED_KINDS; kind++)
            self.tags[kind] = SHM_TAG(self.slot, 0, kind, kind >= SHM_KIND_COUNTER);
        atomic_signal_fence(memory_order_seq_cst);
        /* Opened first: a signal handler may leave a gap just after the test. */
        self.gate = area;
        atomic_signal_fence(memory_order_seq_cst);
        if (self.has_gap || self.paused || self.has_hidden_state)
            thread_close_gate();
    }
}

static bool has_slot(void)
{
    return self.slot && self.process_id == process.id;
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    if (!has_slot())
        return;
    int saved_errno = errno;
    uint64_t mask = signals_block();
    take_kernel_name(&session.threads[self.slot]);
    thread_close_gate();
    self.exiting = true;
    thread_leave();
    signals_restore(mask);
    errno = saved_errno;
}

static void on_fork_child(void)
{
    /* An earlier handler may have recorded an event already. */
    if (has_slot() && session.threads[self.slot].tid == gettid())
        return;
    process_forget_parent();
    forget_parent();
}

__attribute__((constructor)) static void install_hooks(void)
{
    pthread_atfork(NULL, NULL, on_fork_child);
    /* Without the key, a thread's slot is freed when its process ends. */
    if (pthread_key_create(&exit_key, on_thread_exit) == 0)
        atomic_store(&has_exit_key, exit_key < KEYS_WITHOUT_MALLOC);
}

__attribute__((destructor)) static void take_last_name(void)
{
    if (has_slot() && !self.exiting)
        take_kernel_name(&session.threads[self.slot]);
}
