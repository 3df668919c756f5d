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

int64_t replay_unmarked_ns(const struct replay_thread *public, enum replay_part part)
{
    const struct thread *thread = (const struct thread *)public;

    if (part == REPLAY_UNKNOWN)
        return may_only_sleep(public) ? public->activity_ns[TRACE_WORKING]
                                      : thread->polls.unknown_ns;
    return cpu_overruled_ns(thread, part) + (part == REPLAY_POLLING ? thread->polls.waited_ns : 0);
}
