#include "libproducer/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/area.h"
#include "libproducer/patience.h"
#include "libproducer/process.h"
#include "libproducer/signals.h"
#include "libproducer/spare.h"
#include "shm-layout/clock.h"
#include "shm-layout/text.h"

/* Past this many keys, pthread_setspecific() calls malloc(). */
enum { KEYS_WITHOUT_MALLOC = 32 };
/* Searching a full table costs as much as a thousand events. */
enum { SEARCH_EVERY_NS = 10000000 };
enum { MIN_CLAIMS_PER_ROLL_CALL = 32 };
enum { SIGNAL_FRAME_SIZE = 1024 }; /* The kernel takes at least this from the stack. */

#define NO_CPU                                                                                     \
    {                                                                                              \
        .cpu_id = UINT32_MAX                                                                       \
    }

static struct rseq_area first_gate = NO_CPU;
static pthread_key_t exit_key;
static _Atomic bool has_exit_key;

__thread struct thread self __attribute__((tls_model("initial-exec"))) = {
    .gate = &first_gate, .attachment = &unattached, .closed_gate = NO_CPU};

void thread_take_own_gate(void)
{
    if (self.gate == &first_gate)
        thread_close_gate();
}

void thread_close_gate(void)
{
    self.gate = &self.closed_gate;
    self.spare_gate_is_open = false;
    atomic_signal_fence(memory_order_seq_cst);
}

static uint64_t state_word(enum shm_slot_state state)
{
    return SHM_STATE_WORD(state, atomic_load(&process()->slot), self.tid);
}

static void take_kernel_name(struct shm_thread *slot)
{
    /* Not prctl(), for the reason given at shm_share_bytes(). */
    if (!atomic_load(&slot->named_by_program))
        syscall(SYS_prctl, PR_GET_NAME, slot->name);
}

void thread_share_name(struct shm_thread *slot)
{
    atomic_store(&slot->named_by_program, 1);
    shm_share_bytes(slot->name, self.name, sizeof slot->name - 1);
}

static void announce_exit(struct shm_thread *slot, uint64_t live)
{
    /* [exit] Pairs with roster_scan() in collectord/segment/roster.c. */
    atomic_compare_exchange_strong(&slot->state, &live, SHM_IN_STATE(live, SHM_EXITING));
    atomic_fetch_add(&session()->header->thread_exits, 1);
}

/*
 * Finds the threads of this process that went without saying so: by a bare system call, with a span
 * open in a destructor, or after a first event that came too late for a destructor of ours. Each
 * roll call is paid for by as many new threads as it found alive.
 */
static void call_the_roll(void)
{
    uint32_t used = atomic_load(&session()->header->threads_used),
             own = atomic_load(&process()->slot);
    int32_t living = 0;
    pid_t pid = getpid();

    for (uint32_t index = 1; index < MIN(used, session()->thread_capacity); index++) {
        uint64_t word = atomic_load(&session()->threads[index].state);

        if (SHM_STATE_OF(word) != SHM_LIVE || SHM_GROUP_OF(word) != own)
            continue;
        /* The flag is read after the word, since it is set before a lent slot is claimed. */
        if (!atomic_load(&process()->has_lent_slot) &&
            syscall(SYS_tgkill, pid, SHM_ID_OF(word), 0) != 0 && errno == ESRCH)
            announce_exit(&session()->threads[index], word);
        else
            living++;
    }
    atomic_store(&process()->claims_until_roll_call, living);
}

static uint32_t claim_slot(void)
{
    struct shm_header *header = session()->header;
    uint32_t start = atomic_load(&header->next_thread);

    for (uint32_t i = 0; i < session()->thread_capacity; i++) {
        uint32_t index = (start + i) % session()->thread_capacity;
        uint64_t expected = SHM_FREE;
        struct shm_thread *slot = &session()->threads[index];

        if (index == 0 || atomic_load(&slot->state) != SHM_FREE)
            continue;
        shm_raise(&header->threads_used, index + 1);
        /* [death] Before the claim, or scan_processes() would free the process and not this. */
        atomic_store(&session()->processes[atomic_load(&process()->slot)].has_threads, 1);
        /* [free] Pairs with roster_free_thread() in collectord/segment/roster.c. */
        if (!atomic_compare_exchange_strong(&slot->state, &expected, state_word(SHM_CLAIMED)))
            continue;
        atomic_store(&header->next_thread, index + 1);
        if (index % (session()->thread_capacity / 4) == 0)
            shm_ring_doorbell(header, SHM_CHIME_FLUSH);
        if (!self.start_ticks)
            self.start_ticks = shm_ticks(session());
        slot->start_ticks = self.start_ticks;
        atomic_store(&slot->worker, (int32_t)self.worker - 1);
        if (self.has_name)
            thread_share_name(slot);
        take_kernel_name(slot);
        /* [thread] Pairs with roster_scan() in collectord/segment/roster.c. */
        atomic_store(&slot->state, state_word(SHM_LIVE));
        return index;
    }
    return 0;
}

static uint32_t find_slot(void)
{
    struct patience patience = {0};

    self.tid = gettid();
    if (getpid() !=
        SHM_ID_OF(atomic_load(&session()->processes[atomic_load(&process()->slot)].state)))
        atomic_store(&process()->has_lent_slot, true);
    uint32_t slot = claim_slot();
    if (atomic_fetch_sub(&process()->claims_until_roll_call, 1) == -MIN_CLAIMS_PER_ROLL_CALL ||
        (!slot && !self.next_search_ns))
        call_the_roll();
    while (!slot && patience_wait_for_slot(&patience))
        slot = claim_slot();
    return slot;
}

static void forget_parent(void)
{
    self = (struct thread){.gate = &self.closed_gate,
                           .attachment = self.attachment,
                           .closed_gate = NO_CPU,
                           .paused = self.paused,
                           .worker = self.worker};
}

/* A frame that longjmp() has left behind is one that no later call lies below. */
static bool has_interrupted_event(void)
{
    stack_t stack;

    return spare_is_writing() ||
           (self.slow_frame &&
            ((const char *)__builtin_frame_address(0) + SIGNAL_FRAME_SIZE < self.slow_frame ||
             (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK)));
}

void thread_move_to(struct attachment *next)
{
    if (self.attachment != &unattached && has_interrupted_event())
        return;

    const uint64_t mask = signals_block();
    thread_close_gate();
    self.attachment = next;
    self.slow_frame = NULL;
    self.slot = self.process_id = self.start_ticks = self.last_ticks = self.next_search_ns = 0;
    self.gap = (struct gap){0};
    self.has_gap = false;
    self.hidden_track_depth = self.calls_while_exiting = self.spans_while_exiting = 0;
    self.last_spare = self.watched_events = 0;
    self.has_hidden_state = self.states[0] != 0;
    spare_forget();
    signals_restore(mask);
}

/* A thread can still record after its destructor has run, unless collectord was quicker. */
static bool revive(void)
{
    uint64_t seen = state_word(SHM_EXITING);
    struct shm_thread *slot = &session()->threads[self.slot];

    /* [revival] Pairs with roster_scan(). The slot may be another thread's by now. */
    if (!atomic_compare_exchange_strong(&slot->state, &seen, state_word(SHM_LIVE)))
        return seen == state_word(SHM_LIVE);
    atomic_store(&slot->exit_ticks, 0);
    return true;
}

static void enter(void)
{
    if (self.process_id && self.process_id != process()->id)
        forget_parent();
    if (!process_enter() || (self.slot && (!self.exiting || revive())))
        return;
    self.process_id = process()->id;
    if (!atomic_load(&process()->gates_are_own) && gettid() == getpid())
        process_trust_gates();
    self.slot = find_slot();
    if (self.slot && !self.exiting && atomic_load(&has_exit_key))
        pthread_setspecific(exit_key, &self);
}

struct shm_thread *thread_enter(void)
{
    if (!self.slot && self.next_search_ns && shm_read_ns(CLOCK_MONOTONIC) < self.next_search_ns)
        return NULL;
    if (!self.slot || self.exiting || self.process_id != process()->id) {
        uint64_t mask = signals_block();

        enter();
        if (!self.slot)
            self.next_search_ns = shm_read_ns(CLOCK_MONOTONIC) + SEARCH_EVERY_NS;
        else if (self.exiting)
            self.calls_while_exiting++;
        signals_restore(mask);
    }
    return self.slot ? &session()->threads[self.slot] : NULL;
}

/* A signal handler's call must not give up the slot under the call that it has interrupted. */
static void leave_while_exiting(void)
{
    uint64_t mask = signals_block();

    if (--self.calls_while_exiting == 0 && !self.spans_while_exiting) {
        atomic_store(&session()->threads[self.slot].exit_ticks, thread_ticks(0));
        announce_exit(&session()->threads[self.slot], state_word(SHM_LIVE));
    }
    signals_restore(mask);
}

void thread_leave(void)
{
    if (self.exiting) {
        leave_while_exiting();
        return;
    }
    struct rseq_area *area = area_of_thread();
    if (area && session()->geometry.clock != SHM_CLOCK_COUNTER)
        return;
    for (unsigned kind = 0; kind < PREPARED_KINDS; kind++)
        self.tags[kind] = SHM_TAG(self.slot, 0, kind, kind >= SHM_KIND_COUNTER);
    atomic_signal_fence(memory_order_seq_cst);
    /* Opened first: a signal handler may leave a gap, or change the area, just after the test. */
    self.gate = area ?: &self.closed_gate;
    self.spare_gate_is_open = !area;
    atomic_signal_fence(memory_order_seq_cst);
    if (self.has_gap || self.paused || self.has_hidden_state || area != area_of_thread() ||
        !thread_owns(self.tags[0]) ||
        (!thread_may_be_in_span() && SHM_ONCE(session()->header->settings.counter_set_count)))
        thread_close_gate();
}

static bool has_slot(void)
{
    return self.slot && self.process_id == process()->id;
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    if (!has_slot())
        return;
    int saved_errno = errno;
    spare_abandon();
    take_kernel_name(&session()->threads[self.slot]);
    self.calls_while_exiting = 1;
    atomic_signal_fence(memory_order_seq_cst);
    self.exiting = true;
    atomic_signal_fence(memory_order_seq_cst);
    thread_close_gate();
    leave_while_exiting();
    errno = saved_errno;
}

static void before_fork(void)
{
    spare_prepare_fork();
    process_follow_namespace(false);
}

static void on_fork_child(void)
{
    area_follow_fork();
    attachment_follow_fork();
    process_follow_namespace(true);
    /* An earlier handler may have recorded an event already. */
    if (has_slot() && self.tid == gettid())
        return;
    process_forget_parent();
    forget_parent();
}

__attribute__((constructor)) static void install_hooks(void)
{
    pthread_atfork(before_fork, NULL, on_fork_child);
    /* Without the key, a thread's slot is freed by a roll call, or when its process ends. */
    if (pthread_key_create(&exit_key, on_thread_exit) == 0)
        atomic_store(&has_exit_key, exit_key < KEYS_WITHOUT_MALLOC);
}

__attribute__((destructor)) static void take_last_name(void)
{
    if (has_slot() && !self.exiting)
        take_kernel_name(&session()->threads[self.slot]);
}
