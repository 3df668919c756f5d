/* This thread's place in the session. Everything here is safe in a signal handler. */
#ifndef LIBPRODUCER_THREAD_H
#define LIBPRODUCER_THREAD_H

#include <sys/param.h>

#include "libproducer/process.h"
#include "shm-layout/clock.h"
#include "shm-layout/kinds.h"

#pragma GCC visibility push(hidden)

#define STATE_HISTORY 9
#define WATCHED_EVENTS 32
#define PREPARED_KINDS (SHM_KIND_GAUGE + 1)

/* What went unrecorded since this thread's last record, so that readers can mend its spans. */
struct gap {
    uint32_t leaves; /* Suspends and finishes of tracks whose run was recorded. */
    uint32_t ends;   /* Ends of spans whose begin was recorded. */
    uint32_t begins; /* Still open. */
    uint32_t runs;   /* Likewise. */
};

/* Small, because dlopen() has little room for initial-exec storage. */
extern __thread struct thread {
    /* The rseq area while the fast path may be used; else one whose CPU is out of range. */
    struct rseq_area *gate;
    struct attachment *attachment;
    uint64_t tags[PREPARED_KINDS]; /* All but the name, for the commonest kinds. */
    struct rseq_area closed_gate;
    uint64_t slot; /* 0 until it has one. */
    uint64_t process_id;
    uint64_t start_ticks;
    uint64_t last_ticks;     /* The latest that thread_ticks() gave. */
    uint64_t next_search_ns; /* After a search for a slot has failed. */
    struct gap gap;
    /* What a pause has hidden, and must be said when recording goes on. */
    uint64_t hidden_track;
    uint32_t hidden_track_depth; /* gap.runs just after its run. */
    uint16_t hidden_track_name;
    bool has_hidden_state;
    bool has_gap;
    bool spare_gate_is_open; /* The gate of a thread without rseq. */
    bool paused;
    bool exiting;
    uint8_t last_spare;
    uint8_t watched_events; /* See thread_may_be_in_span(). */
    uint16_t last_ring;     /* That the slow path has read the clock for. */
    int32_t tid;
    uint32_t worker;              /* Plus 1. */
    uint32_t calls_while_exiting; /* Under way, between thread_enter() and thread_leave(). */
    uint32_t spans_while_exiting;
    uint16_t states[STATE_HISTORY]; /* Numbers of names, newest first. */
    bool is_exclusive;              /* In attachment_exclusively(). */
    bool has_name;
    const char *slow_frame; /* On the stack of a slow event that is under way. */
    char name[sizeof((struct shm_thread *)0)->name];
} self __attribute__((tls_model("initial-exec")));

static inline struct shm_segment *session(void)
{
    return &self.attachment->session;
}

static inline struct process *process(void)
{
    return &self.attachment->process;
}

/* The two above are of use once this has said ATTACHED. It keeps errno. */
static inline enum attachment_state process_attach(void)
{
    const struct attachment *own = self.attachment;

    return own != &unattached &&
                   own == atomic_load_explicit(&attachment_in_use, memory_order_relaxed)
               ? ATTACHED
               : attachment_update();
}

/* Does nothing in a signal handler that has interrupted an event, which must end where it began. */
void thread_move_to(struct attachment *next);

/* Brackets every use of the slow path. Returns NULL if there is no slot to be had. */
struct shm_thread *thread_enter(void);
void thread_leave(void);

/* False once a signal handler has forked in the middle of an event: the record is the parent's. */
static inline bool thread_owns(uint64_t tag)
{
    uint64_t slot = SHM_ONCE(self.slot);

    return slot && SHM_TAG_THREAD(tag) == slot && self.process_id == SHM_ONCE(process()->id);
}

/* The time: no earlier than `passed` or than this thread has seen, and after collectord's last
 * look, so that it cannot tie with a late record that was moved there. It is `reading` if that
 * will do. */
static inline uint64_t thread_ticks_from(uint64_t reading, uint64_t passed)
{
    uint64_t looked = atomic_load_explicit(&session()->header->looked_ticks, memory_order_relaxed);
    uint64_t own = SHM_ONCE(self.last_ticks), least = MAX(passed, MAX(looked + 1, own));

    return self.last_ticks = reading >= least ? reading : shm_ticks_since(session(), least);
}

static inline uint64_t thread_ticks(uint64_t passed)
{
    return thread_ticks_from(0, passed);
}

/* The fast path does not count spans. So in a session with PAPI counters, a thread keeps to the
 * slow path until it begins a span, track or state, but for WATCHED_EVENTS at most. */
static inline bool thread_may_be_in_span(void)
{
    return self.watched_events == WATCHED_EVENTS;
}

/* Gives the slot the name that the program has set. */
void thread_share_name(struct shm_thread *slot);

void thread_close_gate(void);

/* Every event stores to the gate, and new threads all share one. */
void thread_take_own_gate(void);

#pragma GCC visibility pop
#endif
