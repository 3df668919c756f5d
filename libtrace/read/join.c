#include "libtrace/read/join.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "libtrace/include/compare.h"

enum side { COLLECTOR, SAMPLER, SIDES };

/* A process, or with a tid a thread. Its key is its first three fields. */
struct join_whole {
    uintptr_t scope; /* A process's host, or a thread's process. */
    uint32_t namespace;
    int32_t id;
    void *shown;           /* The catalog's process or thread. */
    uint32_t alive[SIDES]; /* Threads; for a thread, 0 or 1. */
    bool has[SIDES];
    bool has_state; /* A thread's CPU state is known now; in a process, one has been. */
    uint32_t users; /* Its parts, and the tree. */
    const struct catalog_process *sampled; /* The process in which a sampler last met it. */

    bool is_watched_since_window; /* A process, by a sampler that has had no gap. */
    bool was_replaced;            /* Such a process, by another of the collector's. */

    /* The rest is for threads. */
    struct join_whole *process;
    const struct stream *watcher; /* The sampler's, while that has no gap. */
    bool was_found_dead, has_ended;
};

/* One stream's definition of it. */
struct join_part {
    struct join_whole *whole;
    const struct trace_thread *shown; /* For a thread. */
    bool is_met;
};

static int compare_wholes(const void *a, const void *b)
{
    const struct join_whole *left = a, *right = b;

    return COMPARE(left->scope, right->scope) ?: COMPARE(left->namespace, right->namespace)
           ?: COMPARE(left->id, right->id);
}

static void let_go(void *pointer)
{
    struct join_whole *whole = pointer;

    if (whole && --whole->users == 0)
        free(whole);
}

/*
 * A sampler that polls, and so has no states, notices an exec late. The collector's process may
 * then have been joined with the program that it replaced, which shows in their names.
 */
static bool follows_late_exec(const struct join_whole *whole, const struct catalog_process *sampled)
{
    enum { KERNEL_NAME_BYTES = 15 };

    if (whole->process)
        return whole->sampled != sampled;
    return !whole->has_state &&
           strncmp(whole->sampled->described->command,
                   ((struct trace_process *)whole->shown)->command, KERNEL_NAME_BYTES) != 0;
}

/*
 * A sampler ends all threads at an exec and sees every exit, so what it finds alive is the same
 * again, after it was restarted. The collector notices both late: a process that it still takes for
 * alive, and that the sampler has seen end, is not the new one with that pid.
 */
static bool is_same(const struct join_whole *whole, enum side newcomer,
                    const struct catalog_process *process)
{
    if (newcomer == COLLECTOR)
        return whole->alive[SAMPLER] && !whole->has[COLLECTOR];
    return whole->alive[SAMPLER] ||
           (whole->alive[COLLECTOR] && (!whole->has[SAMPLER] || follows_late_exec(whole, process)));
}

static struct join_whole *find_whole(struct join *join, struct join_whole model, enum side side,
                                     const struct catalog_process *process)
{
    struct join_whole **found = tsearch(&model, &join->living, compare_wholes);

    if (!found)
        out_of_memory();
    if (*found == &model || !is_same(*found, side, process)) {
        if (*found != &model) {
            (*found)->was_replaced = side == COLLECTOR && (*found)->is_watched_since_window &&
                                     (*found)->alive[SAMPLER] && (*found)->sampled->public.is_alias;
            let_go(*found);
        }
        model.users = 1;
        *found = memcpy(must_allocate(sizeof model), &model, sizeof model);
    }
    if (side == SAMPLER)
        (*found)->sampled = process;
    (*found)->has[side] = true;
    (*found)->users++;
    return *found;
}

uint32_t trace_pid_namespace(const struct trace_process *process)
{
    return ((const struct catalog_process *)process)->namespace;
}

static struct join_whole *meet_process(struct join *join, const struct stream *stream,
                                       struct catalog_process *process, enum side side)
{
    ARRAY_REACH(join->processes, join->process_capacity, process->public.index);
    struct join_part *part = &join->processes[process->public.index];
    if (part->whole && !(side == SAMPLER && part->whole->was_replaced))
        return part->whole;

    let_go(part->whole);
    part->whole = find_whole(join,
                             (struct join_whole){.scope = (uintptr_t)stream->load.map.stream,
                                                 .namespace = process->namespace,
                                                 .id = process->public.pid,
                                                 .shown = process},
                             side, process);
    if (part->whole->shown != process)
        catalog_join_process(part->whole->shown, process, side == COLLECTOR);
    return part->whole;
}

static void meet_thread(struct join *join, const struct stream *stream, struct join_part *part,
                        struct catalog_thread *thread)
{
    const enum side side = stream->public.is_sampler;

    part->is_met = true;
    part->shown = &thread->public;
    /* What a collector or sampler says by itself. */
    if (!thread->public.process->pid)
        return;
    struct join_whole *process = meet_process(join, stream, thread->process, side);
    thread->public.process = process->shown;
    if (!thread->public.tid)
        return;

    struct join_whole *whole = part->whole =
        find_whole(join,
                   (struct join_whole){.scope = (uintptr_t)process->shown,
                                       .id = thread->public.tid,
                                       .shown = thread,
                                       .process = process},
                   side, thread->process);
    if (whole->shown != thread)
        catalog_join_thread(whole->shown, thread, side == COLLECTOR);
    part->shown = whole->shown;
    process->alive[side] += !whole->alive[side];
    whole->alive[side] = 1;
}

/*
 * A window may begin after an exec that the collector has yet to notice. The sampler's thread has
 * then been joined with the program that it replaced. That shows when the collector meets the pid
 * again, although the sampler has seen no end.
 */
static bool is_joined_in_error(const struct join_part *part, const struct trace_thread *sampled)
{
    return part->whole && part->whole->process->was_replaced && sampled->is_alias;
}

static struct join_part *part_of(struct join *join, const struct stream *stream,
                                 const struct trace_thread *thread)
{
    ARRAY_REACH(join->threads, join->thread_capacity, thread->index);
    struct join_part *part = &join->threads[thread->index];
    if (stream->public.is_sampler && is_joined_in_error(part, thread)) {
        let_go(part->whole);
        *part = (struct join_part){0};
    }
    if (!part->is_met)
        meet_thread(join, stream, part, (struct catalog_thread *)thread);
    return part;
}

static void end_part(struct join_whole *whole, enum side side)
{
    whole->process->alive[side] -= whole->alive[side];
    whole->alive[side] = 0;
}

/*
 * Returns whether the whole thread ends here. A thread runs on after the collector has seen it
 * begin to exit, and for one that is killed the collector has only a guess. So the sampler has the
 * last word, unless it has stopped, or would notice a clean exit only when it next polls.
 */
static bool take_collectors_exit(struct join_whole *whole, const struct trace_event *event)
{
    end_part(whole, COLLECTOR);
    whole->was_found_dead = !event->args[0].u;
    if (!whole->watcher || whole->process->was_replaced ||
        stream_reached_ns(whole->watcher) < event->time_ns)
        end_part(whole, SAMPLER);
    return !whole->alive[SAMPLER] || !(whole->has_state || whole->was_found_dead);
}

static void become(struct join *join, struct catalog *catalog, enum trace_type type, uint64_t arg)
{
    join->args[0].u = arg;
    join->event.args = join->args;
    join->event.arg_count = 1;
    join->event.type = type;
    join->event.kind = &catalog->plain_kinds[type]->public;
}

static enum trace_cpu_state state_named(const char *name)
{
    static const char *const names[] = {TRACE_CPU_STATE_NAMES};
    enum trace_cpu_state state = TRACE_CPU_STATE_COUNT - 1;

    while (state && strcmp(names[state], name) != 0)
        state--;
    return state;
}

/* A gap in the sampler's stream does not make the program's own events unknown. */
static void take_gap_or_exit(struct join *join, struct catalog *catalog, struct join_whole *whole)
{
    const bool is_exit = join->event.type == TRACE_THREAD_EXIT;

    whole->watcher = NULL;
    whole->process->is_watched_since_window &= is_exit;
    whole->has_state = false;
    whole->has_ended = !whole->alive[COLLECTOR] && (is_exit || whole->has[COLLECTOR]);
    if (is_exit || whole->has_ended)
        end_part(whole, SAMPLER);
    if (whole->has_ended)
        become(join, catalog, TRACE_THREAD_EXIT, !whole->was_found_dead);
    else
        become(join, catalog, TRACE_CPU_STATE, TRACE_CPU_UNKNOWN);
}

/* `whole` is NULL for what the sampler says by itself. */
static bool translate_sampled(struct join *join, struct stream *stream, struct join_whole *whole)
{
    struct load_shared *shared = &stream->playback->shared;
    struct trace_event *event = &join->event;

    if (!whole)
        return event->type == TRACE_NOTICE || event->type == TRACE_SAMPLES_LOST;
    if (whole->has_ended) {
        if (event->type == TRACE_THREAD_EXIT)
            end_part(whole, SAMPLER);
        return false;
    }
    if (trace_marks_cut(event))
        return true;
    if (event->type == TRACE_PAUSE || event->type == TRACE_THREAD_EXIT) {
        take_gap_or_exit(join, &shared->catalog, whole);
        return true;
    }
    whole->watcher = stream;
    if (event->type == TRACE_STATE) {
        become(join, &shared->catalog, TRACE_CPU_STATE, state_named(event->name->text));
        whole->has_state = event->args[0].u != TRACE_CPU_UNKNOWN;
        whole->process->has_state |= whole->has_state;
        if (event->flags & TRACE_WINDOW || !whole->has_state)
            whole->process->is_watched_since_window = whole->has_state;
    } else if (event->kind->type == TRACE_SAMPLE) {
        const struct trace_call *call =
            calls_look_up(&shared->calls, &shared->catalog, &stream->load.calls, event->args[0].u);

        join->args[1] = event->args[1];
        become(join, &shared->catalog, TRACE_SAMPLE, call->index);
        event->arg_count = 2;
        event->name = call->function->name;
    }
    return event->type > TRACE_NOTICE ? event->type != TRACE_RESUME : event->type == TRACE_NOTICE;
}

const struct trace_event *join_event(struct join *join, struct stream *stream,
                                     const struct trace_event *event)
{
    const enum side side = stream->public.is_sampler;

    /* Its thread need not be alive, so it must not be taken for one that is. */
    if (event->flags & TRACE_DISPLACED)
        return side == COLLECTOR ? event : NULL;
    const struct join_part *part = part_of(join, stream, event->thread);
    struct join_whole *whole = part->whole;

    if (side == COLLECTOR && event->type >= TRACE_SAMPLE)
        return NULL;
    if (side == COLLECTOR && whole && event->type == TRACE_THREAD_EXIT) {
        whole->has_ended = take_collectors_exit(whole, event);
        if (!whole->has_ended)
            return NULL;
    }
    if (side == COLLECTOR && part->shown == event->thread)
        return event;
    join->event = *event;
    join->event.thread = part->shown;
    return side == COLLECTOR || translate_sampled(join, stream, whole) ? &join->event : NULL;
}

void join_take_over(struct join *join, const struct stream *stream)
{
    const struct stacks *stacks = &stream->load.stacks;

    for (uint32_t slot = 0; slot < stacks->thread_capacity; slot++) {
        const struct trace_thread *thread =
            catalog_look_up(&stream->load.map, DEFINES_THREAD, slot);

        if (thread && stacks->threads[slot].frames && !stacks->threads[slot].exited)
            part_of(join, stream, thread);
    }
}

void join_free(struct join *join)
{
    for (size_t i = 0; i < join->thread_capacity; i++)
        let_go(join->threads[i].whole);
    for (size_t i = 0; i < join->process_capacity; i++)
        let_go(join->processes[i].whole);
    tdestroy(join->living, let_go);
    free(join->threads);
    free(join->processes);
}
