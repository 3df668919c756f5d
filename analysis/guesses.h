/* Who ended a wait that only the sampler saw. The kernel does not tell a user that. */
#ifndef ANALYSIS_GUESSES_H
#define ANALYSIS_GUESSES_H

#include "analysis/blame.h"

struct guesses *guesses_new(struct report *report);

/* The thread has got this core, or has just left a wait for descriptors. */
void guesses_take_core(struct guesses *guesses, const struct replay_thread *thread, int cpu);
void guesses_take_input(struct guesses *guesses, const struct replay_thread *thread);

/* For each core of the thread's host: the timeline that ran there before, and the one that ran
 * last. Either may be NULL. */
GPtrArray *guesses_cores(struct guesses *guesses, const struct replay_thread *thread);

/* Call it once, as the wait ends. NULL if no thread is likely to have ended it. */
const struct timeline *guesses_waker(struct guesses *guesses, const struct timeline *waiter);

/* Until when the thread was last active. */
static inline int64_t active_until(const struct timeline *timeline, int64_t now_ns)
{
    return timeline->is_waiting ? timeline->since_ns
           : timeline->activity ? now_ns
                                : timeline->thread->now_ns;
}

static inline bool has_exited_from(const struct timeline *child, const struct timeline *parent)
{
    return child->thread->exited &&
           child->thread->thread->process->parent_pid == parent->thread->thread->process->pid;
}

#endif
