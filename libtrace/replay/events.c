/* Applies each event of a replay to its thread, and tells the consumers. */
#include "libtrace/replay/private.h"

static inline void tell_message(struct replay *replay, const struct replay_message *message)
{
    const struct audience *audience = message->from.selected || message->to.selected
                                          ? &replay->of_selected
                                          : &replay->of_unselected;

    TELL(audience, audience->message, message, message)
}

static void amend(struct replay *replay, const struct trace_event *mark)
{
    struct replay_message message;

    if (matcher_amend(&replay->matcher, mark, &message))
        tell_message(replay, &message);
}

static inline void pair(struct replay *replay, struct replay_thread *thread,
                        const struct trace_event *event, int64_t lost_ns)
{
    const struct replay_message *message = matcher_take(&replay->matcher, thread, event, lost_ns);

    if (message)
        tell_message(replay, message);
}

static inline void match(struct replay *replay, struct thread *thread,
                         const struct trace_event *event)
{
    replay->matcher.serial++;
    tell_event(thread->audience, thread, event);
    if (!replay->options.without_matching)
        pair(replay, &thread->public, event, MAX(process_of(thread)->lost_ns, replay->damaged_ns));
}

/* Returns false if the event is left to take_other(). */
static bool take_structure(struct replay *replay, struct thread *thread,
                           const struct trace_event *event)
{
    bool off_thread = event->flags & TRACE_PARKED;

    switch (event->type) {
    case TRACE_BEGIN:
    case TRACE_END:
    case TRACE_TRACK_DESTROY:
        tracks_off_thread(replay, thread, event);
        return true;
    case TRACE_TRACK_FINISH:
        (off_thread ? tracks_off_thread : tracks_stop)(replay, thread, event);
        return true;
    case TRACE_TRACK_RUN:
    case TRACE_TRACK_RESUME:
    case TRACE_TRACK_SUSPEND:
        if (!off_thread)
            (event->type == TRACE_TRACK_SUSPEND ? tracks_stop : tracks_run)(replay, thread, event);
        return !off_thread;
    case TRACE_PAUSE:
    case TRACE_RESUME:
        if (trace_marks_cut(event))
            edges_cut(replay, thread, event->type == TRACE_PAUSE);
        return trace_marks_cut(event);
    case TRACE_PHASE:
        edges_phase(replay, thread, event);
        return true;
    case TRACE_MEASURE_START:
    case TRACE_MEASURE_STOP:
        edges_measure(replay, thread, event);
        return true;
    case TRACE_FLOW_OUT:
    case TRACE_FLOW_IN:
    case TRACE_SEND:
    case TRACE_MULTICAST:
    case TRACE_RECEIVE:
        match(replay, thread, event);
        return true;
    default:
        return false;
    }
}

static void take_other(struct replay *replay, struct thread *thread,
                       const struct trace_event *event)
{
    /* A thread that was found dead did not live until then. */
    if (event->type != TRACE_THREAD_EXIT ||
        (event->args[0].u && !cpu_has_ended_before(thread, event->time_ns)))
        advance(thread, event->time_ns);
    if (take_structure(replay, thread, event))
        return;
    if (event->type == TRACE_SAMPLE && replay->options.with_cpu)
        cpu_judge_sample(replay, thread, event->args);
    else if (event->type == TRACE_INTERVAL)
        polls_take(replay, thread, event);

    tell_event(thread->audience, thread, event);
    if (event->type == TRACE_STATE) {
        threads_set_state(replay, thread, event->name);
    } else if (event->type == TRACE_MARK) {
        amend(replay, event);
    } else if (event->type == TRACE_PAUSE || event->type == TRACE_RESUME) {
        threads_pause_or_resume(replay, thread, event);
    } else if (event->type == TRACE_DROPPED) {
        replay->totals.dropped += thread->public.selected ? event->args[0].u : 0;
        threads_note_loss(replay, thread);
    } else if (event->type == TRACE_THREAD_EXIT) {
        threads_end(replay, thread);
    } else if (event->type >= TRACE_SAMPLE && replay->options.with_cpu) {
        cpu_take(replay, thread, event);
    }
}

/* What update_activity() comes to on a thread that is_quick(). */
static inline void update_activity_quickly(struct replay *replay, struct thread *thread,
                                           enum trace_activity activity)
{
    thread->public.activity = activity;
    if (activity != thread->announced)
        tell_activity(replay, thread, activity);
}

/* Constants for begin_span() and end_span(). The last two leave out what is_quick() rules out. */
enum haste { CAREFUL, QUICK, QUICK_WITH_FIELDS };

static inline __attribute__((always_inline)) void begin_span(struct replay *replay,
                                                             struct thread *thread,
                                                             const struct trace_event *event,
                                                             enum haste haste)
{
    const struct audience *audience = haste == QUICK ? &replay->of_plain_edges : thread->audience;

    advance_if(thread, event->time_ns, haste != CAREFUL || thread->public.selected);

    struct replay_span *span = push(thread);
    describe_span(replay, span, event, haste == QUICK);
    enter_top(thread, span);
    TELL(audience,
         audience->event[TRACE_BEGIN] |
             (haste != QUICK && event->arg_count ? audience->with_fields : 0),
         event, &thread->public, event)
    tell_enter(audience, thread, span);
    if (haste == CAREFUL)
        update_activity(replay, thread);
    else
        update_activity_quickly(replay, thread, span->activity);
}

static inline __attribute__((always_inline)) void end_span(struct replay *replay,
                                                           struct thread *thread,
                                                           const struct trace_event *event,
                                                           enum haste haste)
{
    const struct audience *audience = haste == QUICK ? &replay->of_plain_edges : thread->audience;
    struct replay_span *span = top_of(thread);

    if (G_UNLIKELY(thread->public.depth == 0))
        return;
    advance_if(thread, event->time_ns, haste != CAREFUL || thread->public.selected);
    set_ending(span, haste == CAREFUL ? event->flags : 0);
    tell_leave(audience, thread, span);
    TELL(audience,
         audience->event[TRACE_END] |
             (haste != QUICK && event->arg_count ? audience->with_fields : 0),
         event, &thread->public, event)
    pop(thread);
    if (haste == CAREFUL)
        update_activity(replay, thread);
    else
        update_activity_quickly(replay, thread, span[-1].activity);
}

static inline void note_call(struct thread *thread, const struct trace_event *begin)
{
    if (thread->cpu && thread->polls.covered_ns && begin->name->activity == TRACE_COMMUNICATING)
        polls_note_call(thread);
}

/* Whether its spans and messages without flags need only move its clock and stack, and be told. */
static bool is_quick(const struct replay *replay, const struct thread *thread)
{
    return !replay->gated && thread->public.selected && !thread->silent &&
           !thread->state_activity && !thread->last_seen &&
           thread->public.cpu_state != TRACE_CPU_BLOCKED;
}

static __attribute__((noinline)) void take_carefully(struct replay *replay, struct thread *thread,
                                                     const struct trace_event *event)
{
    const struct selection *selection = replay->options.selection;
    struct trace_event later;

    if (G_UNLIKELY(event->flags & TRACE_DISPLACED)) {
        if (thread && event->type == TRACE_INTERVAL) {
            if (selection->has_to && !thread->public.exited && event->time_ns >= selection->to_ns &&
                thread->public.now_ns < selection->to_ns)
                advance(thread, replay->now_ns = MAX(replay->now_ns, selection->to_ns));
            polls_take(replay, thread, event);
        }
        supplied_take(replay, event);
        return;
    }
    replay->now_ns = event->time_ns;
    const bool ends_with_window = event->flags & TRACE_WINDOW &&
                                  (event->type == TRACE_END || event->type == TRACE_TRACK_SUSPEND);
    if (ends_with_window && replay->options.leaves_open) {
        replay->has_left_open = true;
        return;
    }
    if (ends_with_window && replay->options.continued) {
        later = *event;
        later.time_ns = replay->now_ns = selection->to_ns + 1;
        event = &later;
    }
    if (replay->gated) {
        if (!replay->in_window && event->time_ns >= replay->from_ns)
            edges_open_window(replay);
        if (thread && !thread->public.exited && thread->wanted_rank != event->thread->process->rank)
            edges_check(replay, thread);
    }
    if (G_UNLIKELY(!thread))
        thread = threads_add(replay, event);
    if (G_UNLIKELY(thread->stand_in))
        threads_check_stand_in(replay, thread, event);
    if (replay->supplied.is_placed && trace_supplied_fields(event->kind).count) {
        advance(thread, event->time_ns);
        if (event->type == TRACE_INTERVAL)
            polls_take(replay, thread, event);
        supplied_take(replay, event);
        return;
    }
    replay->totals.events += thread->public.selected && trace_type_is_event(event->type) &&
                             !(event->flags & (TRACE_CLIPPED | TRACE_TRUNCATED));

    if (event->type == TRACE_BEGIN && !(event->flags & TRACE_PARKED))
        begin_span(replay, thread, event, CAREFUL);
    else if (event->type == TRACE_END && !(event->flags & TRACE_PARKED))
        end_span(replay, thread, event, CAREFUL);
    else
        take_other(replay, thread, event);
    if (event->type == TRACE_BEGIN)
        note_call(thread, event);
    thread->quick = is_quick(replay, thread);
}

/* These two take an event without flags, of a thread that is_quick(). */
static __attribute__((noinline)) void
begin_with_fields(struct replay *replay, struct thread *thread, const struct trace_event *event)
{
    begin_span(replay, thread, event, QUICK_WITH_FIELDS);
    note_call(thread, event);
}

static __attribute__((noinline)) void match_quickly(struct replay *replay, struct thread *thread,
                                                    const struct trace_event *event)
{
    advance_if(thread, event->time_ns, true);
    match(replay, thread, event);
}

static inline __attribute__((always_inline)) void take(struct replay *replay,
                                                       const struct trace_event *event)
{
    const uint32_t index = event->thread->index;
    struct thread *thread = index < replay->thread_capacity ? replay->threads[index] : NULL;
    const enum trace_type type = event->type;

    if (!thread || !thread->quick || event->flags ||
        !(type == TRACE_END ? !event->arg_count
                            : type == TRACE_BEGIN || type == TRACE_SEND || type == TRACE_RECEIVE)) {
        take_carefully(replay, thread, event);
        return;
    }
    replay->now_ns = event->time_ns;
    replay->totals.events++;
    if (type == TRACE_END)
        end_span(replay, thread, event, QUICK);
    else if (type != TRACE_BEGIN)
        match_quickly(replay, thread, event);
    else if (event->arg_count)
        begin_with_fields(replay, thread, event);
    else
        begin_span(replay, thread, event, QUICK);
}

bool events_take(struct replay *replay, uint64_t count)
{
    for (const struct trace_event *event; count > 0 && (event = trace_next(replay->reader));
         count--)
        take(replay, event);
    return count == 0;
}

void replay_catch_up(struct replay *replay, uint64_t end, int64_t until_ns)
{
    struct replay_ahead *ahead = &replay->ahead.public;

    for (; ahead->first < end && ahead_at(ahead, ahead->first)->time_ns <= until_ns;
         ahead->first++) {
        const struct trace_event *event = ahead_at(ahead, ahead->first);

        __builtin_prefetch(ahead_at(ahead, ahead->first + AHEAD_PREFETCH));
        if (G_LIKELY(event->thread)) {
            take(replay, event);
        } else {
            replay->matcher.incomplete = true;
            replay->damaged_ns = replay->now_ns;
        }
    }
}

void replay_match_foreign(struct replay *replay, struct replay_thread *thread,
                          const struct trace_event *event)
{
    if (event->type == TRACE_MARK)
        amend(replay, event);
    else
        pair(replay, thread, event, 0);
}
