/* Takes threads into and out of the selection, and keeps their spans balanced at its edges. */
#include "libtrace/replay/private.h"

#define EDGE (TRACE_CLIPPED | TRACE_WINDOW)

static struct trace_event made_up(struct replay *replay, const struct thread *thread,
                                  enum trace_type type, const struct trace_name *name)
{
    return (struct trace_event){
        .time_ns = replay->now_ns,
        .begin_ns = replay->now_ns,
        .thread = thread->public.thread,
        .kind = trace_plain_kind(replay->reader, type),
        .name = name,
        .track = thread->public.stack[thread->public.depth].track,
        .type = type,
        .cpu = -1,
        .flags = EDGE,
    };
}

static void make_up_for_span(struct replay *replay, struct thread *thread, enum trace_type type,
                             const struct replay_span *span, uint16_t flags)
{
    struct trace_event event = made_up(replay, thread, type, span->name);
    union trace_arg track = {.u = span->track};

    event.begin_ns = span->begin_ns;
    event.track = span->track;
    event.depth = span->depth;
    event.flags |= flags;
    event.args = &track;
    event.arg_count = span->role == REPLAY_TASK;
    tell_event(&replay->of_edges, thread, &event);
}

void edges_make_up_end(struct replay *replay, struct thread *thread, const struct replay_span *span,
                       uint16_t flags)
{
    make_up_for_span(replay, thread, span->role == REPLAY_TASK ? TRACE_TRACK_SUSPEND : TRACE_END,
                     span, flags);
}

/* Announces the span on top as if it began now. */
void edges_open_span(struct replay *replay, struct thread *thread, struct replay_span *span)
{
    make_up_for_span(replay, thread, span->role == REPLAY_TASK ? TRACE_TRACK_RESUME : TRACE_BEGIN,
                     span, 0);
    span->begin_ns = span->entered_ns = replay->now_ns;
    span->earlier_ns = span->self_ns = 0;
    span->flags |= EDGE;
}

static void restate(struct replay *replay, struct thread *thread, enum trace_type type,
                    const struct trace_name *name)
{
    struct trace_event event = made_up(replay, thread, type, name);

    if (name)
        tell_event(&replay->of_edges, thread, &event);
}

static void edges_start(struct replay *replay, struct thread *thread)
{
    uint32_t depth = thread->public.depth;

    advance(thread, replay->now_ns);
    thread->public.selected = true;
    thread->audience = &replay->of_selected;
    if (!thread->public.ever_selected)
        thread->public.first_ns = replay->now_ns;
    thread->public.ever_selected = true;
    if (is_collector(thread))
        return;

    if (replay->selected_threads++ == 0) {
        replay->selected_since_ns = replay->now_ns;
        replay->totals.first_ns = MIN(replay->totals.first_ns, replay->now_ns);
    }
    thread->public.depth = 0;
    if (process_of(thread)->selected_threads++ == 0)
        restate(replay, thread, TRACE_PHASE, thread->public.process->phase);
    restate(replay, thread, TRACE_STATE, thread->public.state);
    cpu_tell_state(replay, thread, &replay->of_edges, thread->public.cpu_state, EDGE);
    while (thread->public.depth < depth) {
        thread->public.depth++;
        edges_open_span(replay, thread, top_of(thread));
        tell_enter(&replay->of_edges, thread, top_of(thread));
    }
    replay_announce(replay, thread);
}

/* Stops at the thread's own now_ns. */
void edges_stop(struct replay *replay, struct thread *thread)
{
    uint32_t depth = thread->public.depth;

    for (; thread->public.depth > 0; thread->public.depth--) {
        struct replay_span *span = top_of(thread);

        set_ending(span, EDGE);
        tell_leave(&replay->of_edges, thread, span);
        edges_make_up_end(replay, thread, span, 0);
        span->ending = false;
    }
    thread->public.depth = depth;
    cpu_tell_state(replay, thread, &replay->of_edges, TRACE_CPU_UNKNOWN, EDGE);
    /* Its tasks may go on elsewhere after it has exited. */
    while (!thread->public.exited && thread->shown_tracks.head)
        tracks_hide(replay, thread->shown_tracks.head->data);
    thread->public.selected = thread->quick = false;
    thread->audience = &replay->of_unselected;
    if (is_collector(thread))
        return;

    replay_announce(replay, thread);
    process_of(thread)->selected_threads--;
    replay->totals.last_ns = MAX(replay->totals.last_ns, thread->public.now_ns);
    if (--replay->selected_threads > 0)
        return;
    replay->totals.selected_ns += replay->totals.last_ns - replay->selected_since_ns;
    if (replay->options.subset.whole) {
        supplied_note_period(&replay->selected_periods, true, replay->selected_since_ns);
        supplied_note_period(&replay->selected_periods, false, replay->totals.last_ns);
    }
}

static bool is_measured(const struct replay *replay)
{
    const struct selection *selection = replay->options.selection;

    return !selection->measured ||
           (replay->measuring_processes > 0 &&
            selection_holds_number(&selection->intervals, replay->interval));
}

static bool belongs(const struct replay *replay, struct thread *thread)
{
    int32_t rank = thread->public.thread->process->rank;

    if (thread->wanted_rank != rank) {
        thread->wanted = selection_holds_thread(replay->options.selection, thread->public.thread);
        thread->wanted_rank = rank;
    }
    return replay->in_window && !thread->is_cut_out && is_measured(replay) &&
           (is_collector(thread) || (thread->wanted && process_of(thread)->in_selected_phase));
}

void edges_check(struct replay *replay, struct thread *thread)
{
    if (belongs(replay, thread) == thread->public.selected)
        return;
    advance(thread, replay->now_ns);
    (thread->public.selected ? edges_stop : edges_start)(replay, thread);
    if (replay->on_edge)
        replay->on_edge(replay->edge_context, &thread->public, replay->now_ns);
}

static void check_all(struct replay *replay, const GQueue *threads)
{
    for (GList *link = threads->head; link; link = link->next)
        edges_check(replay, link->data);
}

void edges_open_window(struct replay *replay)
{
    int64_t now_ns = replay->now_ns;

    replay->in_window = true;
    replay->now_ns = replay->from_ns;
    check_all(replay, &replay->living);
    replay->now_ns = now_ns;
}

void edges_cut(struct replay *replay, struct thread *thread, bool is_cut_out)
{
    if (!thread->kept_periods && (thread->public.selected || !is_cut_out))
        supplied_note_period(&thread->kept_periods, true,
                             thread->public.selected ? INT64_MIN : replay->now_ns);
    supplied_note_period(&thread->kept_periods, !is_cut_out, replay->now_ns);
    thread->is_cut_out = is_cut_out;
    replay->gated = true;
    if (!thread->public.exited)
        edges_check(replay, thread);
}

void edges_phase(struct replay *replay, struct thread *thread, const struct trace_event *event)
{
    struct process *process = process_of(thread);
    bool was_selected = process->in_selected_phase;
    bool selected = selection_holds_phase(replay->options.selection, event->name);

    if (was_selected != selected)
        supplied_note_period(&process->selected_phases, selected, replay->now_ns);
    if (was_selected && !selected) {
        process->in_selected_phase = false;
        check_all(replay, &process->public.threads);
    }
    tell_event(thread->audience, thread, event);
    process->public.phase = event->name;
    if (!was_selected && selected) {
        process->in_selected_phase = true;
        check_all(replay, &process->public.threads);
    }
}

/* Both marks of an interval lie inside it. */
void edges_measure(struct replay *replay, struct thread *thread, const struct trace_event *event)
{
    struct process *process = process_of(thread);
    bool starts = event->type == TRACE_MEASURE_START;
    bool changes = process->measuring != starts;

    process->measuring = starts;
    if (changes && starts && replay->measuring_processes++ == 0) {
        replay->interval++;
        if (replay->options.selection->measured)
            check_all(replay, &replay->living);
    }
    tell_event(thread->audience, thread, event);
    if (changes && !starts && --replay->measuring_processes == 0 &&
        replay->options.selection->measured)
        check_all(replay, &replay->living);
    if (replay->options.selection->measured)
        supplied_note_period(&replay->supplied.measured, is_measured(replay), replay->now_ns);
}
