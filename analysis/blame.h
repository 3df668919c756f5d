/*
 * Puts each wait down to its cause. Whoever knows who ended a wait calls blame_wait(). That
 * compares the two threads since they last met, and shares the wait out between the things on which
 * the other spent more time. Where that was a wait of its own, the cause is already known, so blame
 * passes along chains of any length. causes.c makes the findings.
 */
#ifndef ANALYSIS_BLAME_H
#define ANALYSIS_BLAME_H

#include "analysis/analysis.h"
#include "analysis/past.h"

enum cause_kind {
    CAUSE_WORK, /* That nobody has waited for. */
    CAUSE_SETUP,
    CAUSE_OUTSIDE, /* It waits for requests or input: it is idle. */
    CAUSE_PREEMPTED,
    CAUSE_ASLEEP, /* No thread in the trace ended the wait. */
    CAUSE_IO,
    CAUSE_GPU,
    CAUSE_RUNTIME,
    CAUSE_COMMUNICATING,
    CAUSE_WAITING,
    CAUSE_IDLE,
    /* From here on: work that others waited for, by how they did. */
    CAUSE_LATE,
    CAUSE_IMBALANCE,
    CAUSE_SERIAL,
    CAUSE_LAST,
    CAUSE_BOTTLENECK,
    CAUSE_LOCK,
    CAUSE_ABROAD, /* Whatever held up this thread of another host: see relays.c. */
    CAUSE_KINDS,
};

enum way {
    WAY_SENDER,
    WAY_RECEIVER,
    WAY_COLLECTIVE,
    WAY_BARRIER,
    WAY_LOCK,
    WAY_TEAM,    /* Idle between parallel regions. */
    WAY_UNBORN,  /* Not started yet, or ended with its whole team. */
    WAY_JOIN,    /* Also for one that has exited before its siblings. */
    WAY_SIGNAL,  /* A condition variable or a semaphore. */
    WAY_GUESSED, /* Only the sampler saw it. */
    WAYS,
};

/* What the ender's work becomes. */
extern const enum cause_kind kind_of_way[WAYS];

struct wait {
    const struct replay_thread *waiter, *ender;
    int64_t from_ns, until_ns;
    enum way way;
    const struct trace_name *name; /* Of the span that waits, or NULL. */
    const void *lock;              /* What locks.c knows it by. */
    int64_t held_since_ns;         /* Of a lock: by the ender. */
    bool loses_nothing;            /* As for a thread that only oversees others. */
};

/* Two threads are compared by their time in each of these. All waits for others are one. */
enum { BLAME_CLASSES = CAUSE_LATE + 1 };

/* Waits that a thread of another host has ended at one moment, as their own host saw them. */
struct claim {
    int64_t until_ns, longest_ns;
    uint32_t way, count;
    /* Sums over the waits, which may wrap only in a forged trace. The last two are of the time
     * before each. */
    uint64_t waited_ns, compared_ns, own_ns[BLAME_CLASSES];
};

typedef void claim_handler(void *context, const struct wait *wait, const struct claim *claim);

/* What is known of a thread's present. */
struct timeline {
    const struct replay_thread *thread;
    enum trace_activity activity;
    enum trace_cpu_state cpu_state;
    bool is_waiting;
    bool is_followed;         /* The present wait has had an ender. */
    bool is_asleep;           /* It is known to have none. */
    bool is_idle;             /* If it has none, it waits for something to do. */
    bool has_blocked;         /* In the present wait. */
    bool is_unmarked;         /* No span or state says that it waits. */
    bool is_for_gpu;          /* The present wait. */
    bool has_marked_partners; /* An adapter sees how it waits for others. */
    uint32_t setup_depth;
    const struct trace_name *place;  /* The span or state of the present wait, or NULL. */
    const struct trace_name *region; /* The parallel region that it is in, or NULL. */
    int64_t since_ns;                /* Of the present wait, or the end of the last. */
    int64_t active_ns;               /* How long it had not waited before that wait. */
    int64_t written_ns;              /* `doings` go up to here. */
    int64_t followed_ns;             /* Its last wait with an ender went up to here. */
    int64_t met_ns;                  /* When it was last in step with others. */
    int64_t meets_ns;                /* The same, once the present wait is over. */
    int64_t off_from_ns, off_to_ns;  /* Its last time without a core. */
    struct trace_extent polls;       /* Its last polls that found nothing. */
    int64_t preempted_ns;            /* In the present wait. */
    struct past doings;              /* Of causes. */
    struct past samples;             /* Of struct trace_call. */
    struct ledger_entry *own[CAUSE_LATE];
};

struct blame {
    struct report *report;
    GPtrArray *timelines;
    /* By thread, with the kind as number, the region or span as name and the lock as detail. Its
     * time is what the thread itself spent on it. */
    struct ledger causes;
    /* What others lost: by cause (the detail), way (the number), waiting span, and waiter if it may
     * be no worker. `amount` is the part in which nobody else had waited for that cause. */
    struct ledger charges;
    GArray *marks;        /* By a cause's order: up to when it has been counted. */
    GArray *profiles;     /* By a charge's order: struct contrast. */
    struct ledger relays; /* What claims were put down to: by ender, with the cause as detail. */
    uint32_t most_doings; /* In a thread's past. */
    claim_handler *on_claim;
    void *claim_context;

    /* These are set by wakers.c, and called just before a wait or a thread's time ends. */
    void (*on_wake)(void *context, struct timeline *timeline);
    void (*on_start)(void *context, struct timeline *timeline);
    void (*on_exit)(void *context, struct timeline *timeline);
    void *context;
};

/* The samples behind a charge, by stack: `total` is the culprit's time and `self` the waiters'. */
struct contrast {
    struct cells stacks;
    trace_sum compared_ns; /* The time that they cover... */
    trace_sum once_ns;     /* ...and the same, if several waiters at once count as one. */
};

struct timeline *blame_add_timeline(struct blame *blame, const struct replay_thread *thread);

static inline struct timeline *blame_timeline(struct blame *blame,
                                              const struct replay_thread *thread)
{
    const uint32_t index = thread->thread->index;

    return G_LIKELY(index < blame->timelines->len && blame->timelines->pdata[index])
               ? blame->timelines->pdata[index]
               : blame_add_timeline(blame, thread);
}

/* Call it before the waiter goes on. A wait of no length still says that the two have met.
 * It may change `from_ns`. */
void blame_wait(struct blame *blame, struct wait *wait);

/* The same for time in which `count` threads like the waiter did not exist. */
void blame_absence(struct blame *blame, struct wait wait, uint32_t count);

/* For one host among several. Pasts are then kept exactly, so that other hosts' claims find them
 * so, until they are shortened. */
void blame_send_claims(struct blame *blame, claim_handler *handler, void *context);
void blame_claim(struct blame *blame, const struct replay_thread *ender,
                 const struct trace_name *name, const struct claim *claim);
void blame_shorten_pasts(struct blame *blame);

/* relays.c: once the hosts are merged. */
void blame_follow_relays(struct blame *blame);

/* How long the thread has worked, or wanted to, since then. */
int64_t blame_work_since(struct blame *blame, const struct replay_thread *thread, int64_t from_ns);

static inline enum cause_kind kind_of(const struct ledger_entry *cause)
{
    return (enum cause_kind)cause->key.number;
}

/* A runtime's own locks and sleeps are part of the wait in which it makes them. */
static inline bool is_part_of_wait(const struct replay_span *span)
{
    return REPLAY_BIT(span[-1].activity) &
           (REPLAY_BIT(TRACE_IDLE) | REPLAY_BIT(TRACE_WAITING) | REPLAY_BIT(TRACE_COMMUNICATING));
}

/* When a call began to wait, with the polls that led up to it. */
static inline int64_t start_with_polls(const struct replay_thread *thread,
                                       const struct replay_span *call)
{
    const int64_t pause_ns = call->entered_ns - thread->polled_until_ns;

    return call->entered_ns -
           (pause_ns >= 0 && pause_ns < thread->polled_ns / 10 ? thread->polled_ns : 0);
}

/* The waiter has something to do as soon as the other is ready, so it is held up and not idle. */
static inline bool is_in_lockstep(enum way way)
{
    return way <= WAY_LOCK;
}

#endif
