/* Which part of the account a thread's time is, from its spans and from all that overrules them. */
#include "libtrace/replay/private.h"

bool replay_shows_work(const struct replay_thread *thread)
{
    const unsigned of_any_thread =
        REPLAY_BIT(TRACE_WAITING) | REPLAY_BIT(TRACE_IO) | REPLAY_BIT(TRACE_RUNTIME);

    return ((const struct thread *)thread)->activities_met & ~of_any_thread ||
           thread->thread->worker >= 0;
}

/* MPI starts threads that sleep in calls which no adapter sees. */
static bool may_only_sleep(const struct replay_thread *thread)
{
    const struct trace_process *process = thread->thread->process;

    return !thread->is_sampled && process->rank >= 0 && thread->thread->tid != process->pid &&
           !replay_shows_work(thread);
}

enum replay_part replay_part_now(const struct replay_thread *thread)
{
    const enum replay_part overruled = ((const struct thread *)thread)->overruled;
    const bool is_blocked = thread->cpu_state == TRACE_CPU_BLOCKED;

    if (thread->activity == TRACE_UNCLASSIFIED)
        return REPLAY_UNRECORDED;
    if (overruled)
        return overruled;
    if (thread->activity == TRACE_RUNTIME)
        return REPLAY_OVERHEAD;
    if (thread->activity == TRACE_IO)
        return REPLAY_BLOCKED;
    if (thread->activity != TRACE_WORKING)
        return is_blocked || thread->cpu_state == TRACE_CPU_UNKNOWN ? REPLAY_BLOCKED
                                                                    : REPLAY_SPINNING;
    if (thread->cpu_state == TRACE_CPU_PREEMPTED)
        return REPLAY_PREEMPTED;
    return may_only_sleep(thread) ? REPLAY_UNKNOWN : REPLAY_WORK;
}

int64_t replay_unmarked_ns(const struct replay_thread *public, enum replay_part part)
{
    const struct thread *thread = (const struct thread *)public;

    if (part == REPLAY_UNKNOWN)
        return may_only_sleep(public) ? public->activity_ns[TRACE_WORKING]
                                      : thread->polls.unknown_ns;
    return cpu_overruled_ns(thread, part) + (part == REPLAY_POLLING ? thread->polls.waited_ns : 0);
}
