/* The threads and processes of a replay: their coming and going, pauses and states. */
#include "libtrace/include/arrays.h"
#include "libtrace/replay/private.h"

enum { FIRST_CAPACITY = 8 };

static void update_silence(struct replay *replay, struct thread *thread)
{
    advance(thread, replay->now_ns);
    thread->quick = false;
    thread->silent = is_collector(thread) || thread->stand_in || thread->paused || thread->unread ||
                     process_of(thread)->paused || replay->paused;
    update_activity(replay, thread);
}

static struct process *process_for(struct replay *replay, const struct trace_process *recorded)
{
    struct process *process = *pointer_at(replay->processes, recorded->index);

    if (!process) {
        process = replay->processes->pdata[recorded->index] = g_new0(struct process, 1);
        process->public.process = recorded;
        process->met_ns = replay->now_ns;
        process->in_selected_phase = selection_holds_phase(replay->options.selection, NULL);
    }
    return process;
}

static bool is_about_process(const struct trace_event *event)
{
    return event->flags & (TRACE_CLIPPED | TRACE_TRUNCATED) &&
           (event->flags & TRACE_PARKED || event->type == TRACE_PHASE);
}

static struct thread *make_thread(struct replay *replay, const struct trace_thread *recorded,
                                  uint32_t stack_capacity)
{
    if (recorded->index >= replay->thread_capacity) {
        uint32_t capacity = 2 * recorded->index + 1;

        replay->threads = g_renew(struct thread *, replay->threads, capacity);
        while (replay->thread_capacity < capacity)
            replay->threads[replay->thread_capacity++] = NULL;
    }
    replay->thread_count = MAX(replay->thread_count, recorded->index + 1);

    struct process *process = process_for(replay, recorded->process);
    struct thread *thread = replay->threads[recorded->index] = g_new0(struct thread, 1);
    thread->public.thread = recorded;
    thread->public.process = &process->public;
    thread->public.now_ns = replay->now_ns;
    thread->public.stack = g_new0(struct replay_span, stack_capacity);
    thread->public.stack[0].activity = TRACE_WORKING;
    thread->capacity = stack_capacity;
    thread->audience = &replay->of_unselected;
    thread->wanted_rank = INT32_MIN;
    return thread;
}

struct replay_thread *replay_foreign_thread(struct replay *replay,
                                            const struct trace_thread *thread)
{
    struct replay_thread *known = replay_thread_at(replay, thread->index);

    if (known)
        return known;
    known = &make_thread(replay, thread, 1)->public;
    known->is_foreign = true;
    return known;
}

struct thread *threads_add(struct replay *replay, const struct trace_event *event)
{
    const struct trace_thread *recorded = event->thread;
    struct thread *thread = make_thread(replay, recorded, FIRST_CAPACITY);
    struct process *process = process_of(thread);

    /* Only now, since a host may know very many foreign processes. */
    if (!process->by_tid) {
        process->by_tid = g_hash_table_new(NULL, NULL);
        process->suspended = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    }
    thread->stand_in = is_about_process(event);
    thread->is_cut_out = event->type == TRACE_PAUSE && trace_marks_cut(event);
    thread->link.data = thread->process_link.data = thread;
    g_queue_push_tail_link(&replay->living, &thread->link);
    g_queue_push_tail_link(&process->public.threads, &thread->process_link);
    g_hash_table_insert(process->by_tid, GINT_TO_POINTER(recorded->tid), thread);
    update_silence(replay, thread);
    edges_check(replay, thread);
    return thread;
}

void threads_check_stand_in(struct replay *replay, struct thread *thread,
                            const struct trace_event *event)
{
    if (is_about_process(event))
        return;
    thread->stand_in = false;
    update_silence(replay, thread);
}

void threads_end(struct replay *replay, struct thread *thread)
{
    struct process *process = process_of(thread);

    if (thread->public.exited)
        return;
    thread->public.exited = true;
    process->ended_ns = MAX(process->ended_ns, thread->public.now_ns);
    if (thread->public.selected)
        edges_stop(replay, thread);
    g_queue_unlink(&replay->living, &thread->link);
    g_queue_unlink(&process->public.threads, &thread->process_link);
    if (replay_find_tid(&process->public, thread->public.thread->tid) == &thread->public)
        g_hash_table_remove(process->by_tid, GINT_TO_POINTER(thread->public.thread->tid));
    /* A run may have had very many threads. */
    thread->capacity = thread->public.depth + 1;
    thread->public.stack = g_renew(struct replay_span, thread->public.stack, thread->capacity);
}

void threads_note_loss(struct replay *replay, struct thread *thread)
{
    replay->matcher.incomplete = true;
    *(is_collector(thread) ? &replay->damaged_ns : &process_of(thread)->lost_ns) = replay->now_ns;
}

void threads_pause_or_resume(struct replay *replay, struct thread *thread,
                             const struct trace_event *event)
{
    bool pauses = event->type == TRACE_PAUSE;
    uint64_t reach = event->args[0].u;
    const GQueue *threads =
        reach == TRACE_REACH_SESSION ? &replay->living : &thread->public.process->threads;

    threads_note_loss(replay, thread);
    if (reach == TRACE_REACH_THREAD) {
        *(event->flags & TRACE_TRUNCATED ? &thread->unread : &thread->paused) = pauses;
        update_silence(replay, thread);
        return;
    }
    *(reach == TRACE_REACH_SESSION ? &replay->paused : &process_of(thread)->paused) = pauses;
    for (GList *link = threads->head; link; link = link->next)
        update_silence(replay, link->data);
}

void threads_set_state(struct replay *replay, struct thread *thread, const struct trace_name *state)
{
    thread->public.state = state->length ? state : NULL;
    thread->state_activity = state->activity;
    thread->activities_met |= 1u << state->activity;
    thread->state_depth = thread->public.depth;
    update_activity(replay, thread);
}

static void free_process(void *pointer)
{
    struct process *process = pointer;

    if (!process)
        return;
    g_clear_pointer(&process->by_tid, g_hash_table_unref);
    g_clear_pointer(&process->suspended, g_hash_table_unref);
    g_clear_pointer(&process->selected_phases, g_array_unref);
    g_free(process);
}

void threads_init(struct replay *replay)
{
    replay->processes = g_ptr_array_new_with_free_func(free_process);
}

void threads_clear(struct replay *replay)
{
    for (uint32_t i = 0; i < replay->thread_count; i++) {
        if (!replay->threads[i])
            continue;
        g_free(replay->threads[i]->public.stack);
        g_free(replay->threads[i]->cpu);
        g_clear_pointer(&replay->threads[i]->kept_periods, g_array_unref);
        g_free(replay->threads[i]);
    }
    g_free(replay->threads);
    g_ptr_array_unref(replay->processes);
}

uint32_t replay_thread_count(const struct replay *replay)
{
    return replay->thread_count;
}

struct replay_thread *replay_thread_at(const struct replay *replay, uint32_t index)
{
    return index < replay->thread_count ? (struct replay_thread *)replay->threads[index] : NULL;
}

struct replay_thread *replay_find_tid(const struct replay_process *process, int64_t tid)
{
    GHashTable *by_tid = ((const struct process *)process)->by_tid;

    return by_tid ? g_hash_table_lookup(by_tid, GINT_TO_POINTER(tid)) : NULL;
}
