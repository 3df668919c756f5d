/* Moves a track's spans onto the stack of the thread that runs it, and off again. */
#include <string.h>

#include "libtrace/replay/private.h"

static struct track *take(struct process *process, uint64_t id)
{
    void *track = NULL;

    if (g_hash_table_size(process->suspended) > 0)
        g_hash_table_steal_extended(process->suspended, &id, NULL, &track);
    return track;
}

static struct track *resize(struct track *track, uint32_t count)
{
    track = g_realloc(track, sizeof(*track) + count * sizeof(track->spans[0]));
    track->count = count;
    return track;
}

static struct track *new_track(uint64_t id, uint32_t count)
{
    struct track *track = resize(NULL, count);

    track->id = id;
    track->shown_on = NULL;
    track->spans[0] = (struct replay_span){.role = REPLAY_TASK, .track = id};
    return track;
}

static void set_shown(struct track *track, struct thread *thread)
{
    if (track->shown_on)
        g_queue_unlink(&track->shown_on->shown_tracks, &track->link);
    track->shown_on = thread;
    track->link = (GList){.data = track};
    if (thread)
        g_queue_push_tail_link(&thread->shown_tracks, &track->link);
}

static void end_suspended(const struct audience *audience, struct thread *thread,
                          const struct replay_span *suspended, uint16_t flags)
{
    if (!suspended->name)
        return;

    struct replay_span *span = push(thread);
    *span = *suspended;
    enter_top(thread, span);
    tell_enter(audience, thread, span);
    set_ending(span, flags);
    tell_leave(audience, thread, span);
    pop(thread);
}

void tracks_hide(struct replay *replay, struct track *track)
{
    struct thread *thread = track->shown_on;

    if (!thread)
        return;
    for (uint32_t i = track->count; i-- > 0;) {
        end_suspended(&replay->of_edges, thread, &track->spans[i], TRACE_CLIPPED | TRACE_PARKED);
        if (i > 0)
            edges_make_up_end(replay, thread, &track->spans[i], TRACE_PARKED);
    }
    set_shown(track, NULL);
}

static void start_task(struct replay_span *task, const struct trace_event *event)
{
    *task = (struct replay_span){
        .name = event->name,
        .kind = event->kind,
        .begin_ns = event->time_ns,
        .role = REPLAY_TASK,
        .flags = event->flags | (event->type == TRACE_TRACK_RESUME ? TRACE_CLIPPED : 0),
        .track = event->args[0].u,
    };
}

void tracks_run(struct replay *replay, struct thread *thread, const struct trace_event *event)
{
    struct track *track = take(process_of(thread), event->args[0].u);

    if (track && !thread->public.selected)
        tracks_hide(replay, track);

    bool reveal = track && !track->shown_on && thread->public.selected;
    struct replay_span *span = push(thread);
    if (track && track->spans[0].name && !reveal)
        *span = track->spans[0];
    else
        start_task(span, event);
    enter_top(thread, span);
    tell_event(thread->audience, thread, event);
    tell_enter(thread->audience, thread, span);

    for (uint32_t i = 1; track && i < track->count; i++) {
        span = push(thread);
        *span = track->spans[i];
        enter_top(thread, span);
        if (reveal)
            edges_open_span(replay, thread, span);
        tell_enter(thread->audience, thread, span);
    }
    if (track)
        set_shown(track, NULL);
    g_free(track);
    update_activity(replay, thread);
}

void tracks_stop(struct replay *replay, struct thread *thread, const struct trace_event *event)
{
    uint32_t base = thread->public.depth;

    while (base > 0 && thread->public.stack[base].role != REPLAY_TASK)
        base--;
    if (base == 0)
        return;

    struct track *track = NULL;
    if (event->type == TRACE_TRACK_SUSPEND)
        track = new_track(thread->public.stack[base].track, thread->public.depth - base + 1);
    for (; thread->public.depth >= base; pop(thread)) {
        struct replay_span *span = top_of(thread);

        if (!track)
            set_ending(span, event->flags);
        tell_leave(thread->audience, thread, span);
        if (thread->public.depth == base)
            tell_event(thread->audience, thread, event);
        span->earlier_ns += event->time_ns - span->entered_ns;
        if (track)
            track->spans[thread->public.depth - base] = *span;
    }
    if (track) {
        struct track *namesake = take(process_of(thread), track->id);

        if (namesake)
            tracks_hide(replay, namesake);
        g_free(namesake);
        set_shown(track, thread->public.selected ? thread : NULL);
        g_hash_table_add(process_of(thread)->suspended, track);
    }
    update_activity(replay, thread);
}

/* A span that was open on a suspended track where reading began. */
static struct track *begin_suspended(struct replay *replay, struct thread *thread,
                                     struct track *track, const struct trace_event *event)
{
    if (!track)
        track = new_track(event->track, 1);

    struct thread *shown_on = replay->gated ? track->shown_on : thread;
    set_shown(track, NULL);
    track = resize(track, track->count + 1);
    set_shown(track, shown_on);
    describe_span(replay, &track->spans[track->count - 1], event, false);
    tell_event(shown_on ? &replay->of_selected : &replay->of_unselected, thread, event);
    return track;
}

/* Takes a begin, end, finish or destroy for a track that is not running on the thread. */
void tracks_off_thread(struct replay *replay, struct thread *thread,
                       const struct trace_event *event)
{
    bool of_span = event->type == TRACE_BEGIN || event->type == TRACE_END;
    struct track *track = take(process_of(thread), of_span ? event->track : event->args[0].u);

    if (track && replay->gated && !thread->public.selected)
        tracks_hide(replay, track);

    const struct audience *audience =
        track && track->shown_on ? &replay->of_selected : &replay->of_unselected;
    if (event->type == TRACE_BEGIN) {
        track = begin_suspended(replay, thread, track, event);
    } else if (event->type == TRACE_END) {
        if (track && track->count > 1) {
            end_suspended(audience, thread, &track->spans[--track->count], event->flags);
            tell_event(audience, thread, event);
        }
    } else {
        while (track && track->count > 0)
            end_suspended(audience, thread, &track->spans[--track->count], event->flags);
        if (track)
            set_shown(track, NULL);
        g_clear_pointer(&track, g_free);
        tell_event(thread->audience, thread, event);
    }
    if (track)
        g_hash_table_add(process_of(thread)->suspended, track);
}
