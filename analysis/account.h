/* The one account of a thread's time, which every table and finding reads. */
#ifndef ANALYSIS_ACCOUNT_H
#define ANALYSIS_ACCOUNT_H

#include <jansson.h>

#include "libtrace/include/replay.h"

/* The parts of an account are the activities, the time in which work was kept off the core, and the
 * time that may or may not have been work. */
enum { ACCOUNT_PREEMPTED = TRACE_ACTIVITY_COUNT, ACCOUNT_UNKNOWN, ACCOUNT_PARTS };

struct account {
    int64_t ns[ACCOUNT_PARTS]; /* They add up to the thread's selected time. */
    int64_t unmarked_wait_ns;  /* Of the waiting: blocked, though no span said so. */
    /* Of that: woken, but still without a core. It is not counted as pre-empted work, since a
     * thread that competes for a lock often wakes only to wait again. */
    int64_t waking_ns;
    int64_t spinning_ns, polling_ns; /* Of the waiting, too, and likewise in no span that waits. */
    int64_t unmarked_runtime_ns;     /* Of the runtime: only the samples showed it. */
};

/* Up to the thread's now_ns. Time whose CPU state was lost counts as without a sampler. */
struct account account_as_seen(const struct replay_thread *thread);

/* Likewise, but if a fifth of the time is known, the rest is shared out in the same proportions.
 * Otherwise the rest is unknown. */
struct account account_of(const struct replay_thread *thread);

static inline int64_t useful_ns(const struct replay_thread *thread)
{
    return account_of(thread).ns[TRACE_WORKING];
}

/* For how long it had work to do, with or without a core. */
static inline int64_t ready_ns(const struct replay_thread *thread)
{
    const struct account account = account_of(thread);

    return account.ns[TRACE_WORKING] + account.ns[ACCOUNT_PREEMPTED];
}

/* The thread's selected time. */
static inline int64_t recorded_ns(const struct replay_thread *thread)
{
    int64_t sum = 0;

    for (int activity = TRACE_WORKING; activity < TRACE_ACTIVITY_COUNT; activity++)
        sum += thread->activity_ns[activity];
    return sum;
}

/* The part of it in which it is neither idle, waiting nor pre-empted. Cheap enough for every event.
 */
static inline int64_t busy_ns(const struct replay_thread *thread)
{
    return recorded_ns(thread) - thread->activity_ns[TRACE_IDLE] -
           thread->activity_ns[TRACE_WAITING] -
           (thread->is_sampled ? replay_cpu_ns(thread, TRACE_CPU_PREEMPTED, TRACE_WORKING) : 0);
}

/* Sets working_ns, idle_ns and so on, and their sum as total_ns. */
void put_activities(json_t *row, const trace_sum ns[ACCOUNT_PARTS]);

/* Sets running_ns, preempted_ns, blocked_ns and the kernel's counts, with null for the unknown. */
void put_cpu_use(json_t *row, const struct replay_thread *thread);

#endif
