/*
 * Runs of polls that found nothing, which the MPI adapter records afterwards, as intervals. Until
 * then the thread has counted as working, so the time that it waited is taken back.
 */
#include <string.h>

#include "libtrace/replay/private.h"

enum { COUNT = 3, WAITED = 4 }; /* Fields. Release 1.0.0 did not record the second. */
enum { SHORTEST_BREAK_NS = 100000 };

static bool has_field(const struct trace_kind *kind, unsigned position, const char *name)
{
    return position < kind->field_count && kind->fields[position].type == TRACE_UINT &&
           strcmp(kind->fields[position].name, name) == 0;
}

static bool follows_polls(const struct replay_thread *thread, int64_t at_ns)
{
    return at_ns - thread->polled_until_ns <= MAX(SHORTEST_BREAK_NS, thread->polled_ns / 10);
}

void polls_note_call(struct thread *thread)
{
    thread->polls.off_core_ns = cpu_overruled_ns(thread, REPLAY_BLOCKED) +
                                replay_cpu_ns(&thread->public, TRACE_CPU_PREEMPTED, TRACE_WORKING);
}

/* Takes what a sampler has not shown already. Its samples are compared in sum, as they are few. */
static void take_from_work(struct thread *thread, int64_t ns)
{
    struct polls *polls = &thread->polls;
    const int64_t before_ns = polls->off_core_ns;

    polls_note_call(thread);
    polls->measured_ns += ns - CLAMP(polls->off_core_ns - before_ns, 0, ns);
    ns = MIN(polls->measured_ns - replay_unmarked_ns(&thread->public, REPLAY_POLLING),
             thread->public.activity_ns[TRACE_WORKING] - polls->unknown_ns);
    if (ns > 0)
        polls->waited_ns += cpu_move_work_to_waiting(thread, ns);
}

void polls_take(struct replay *replay, struct thread *thread, const struct trace_event *event)
{
    struct replay_thread *public = &thread->public;
    enum trace_activity activity = event->name->activity;

    if ((activity != TRACE_COMMUNICATING && activity != TRACE_WAITING) ||
        !has_field(event->kind, COUNT, "count") || !public->ever_selected)
        return;

    const struct trace_extent run = trace_event_extent(event);
    const int64_t from_ns = MAX(run.start_ns, public->first_ns);
    const int64_t to_ns = MIN(run.end_ns, public->now_ns);
    if (to_ns <= from_ns || (replay->gated && !public->selected))
        return;

    /* Runs of different calls overlap, and come in the order of their starts. */
    if (from_ns >= thread->polls.covered_ns)
        thread->polls.room_ns = 0;
    thread->polls.room_ns += MAX(to_ns - MAX(from_ns, thread->polls.covered_ns), 0);
    thread->polls.covered_ns = MAX(thread->polls.covered_ns, to_ns);

    const bool is_measured = has_field(event->kind, WAITED, "waited_ns");
    int64_t ns = thread->polls.room_ns;
    if (is_measured) {
        double share = (double)event->args[WAITED].u / ((double)run.end_ns - (double)run.start_ns);

        ns = MIN(ns, (int64_t)(MIN(share, 1) * (double)(to_ns - from_ns)));
        if (thread->polls.call_ns || !follows_polls(public, from_ns))
        public->polled_ns = thread->polls.call_ns = 0;
        public->polled_ns += ns;
        public->polled_until_ns = public->now_ns;
    }
    thread->polls.room_ns -= ns;
    if (is_measured)
        take_from_work(thread, ns);
    else if (!public->is_sampled)
        thread->polls.unknown_ns +=
            MIN(ns, public->activity_ns[TRACE_WORKING] - thread->polls.unknown_ns);
}

int64_t polls_before_call(struct replay_thread *public, const struct replay_span *call)
{
    struct thread *thread = (struct thread *)public;

    if (!public->polled_ns || call->entered_ns < public->polled_until_ns ||
        !follows_polls(public, call->entered_ns) ||
        (thread->polls.call_ns && thread->polls.call_ns != call->entered_ns))
        return 0;
    thread->polls.call_ns = call->entered_ns;
    return public->polled_ns;
}
