/*
 * Who ended the waits within one host: at barriers, for signals, between parallel regions, in
 * joins, and by guesses.h those that only the sampler saw. A thread that has exited, or has not
 * started yet, leaves a core unused, and so counts as waiting too.
 */

#include "analysis/guesses.h"

enum { BUSY = 4 }; /* A thread that works for one part in so many shares in the work. */

struct moment {
    const struct replay_thread *thread;
    int64_t time_ns;
};

/* A barrier, condition variable or semaphore, by process and id or address. */
struct object {
    struct record record;
    struct moment last;    /* The latest to arrive or signal. */
    struct moment release; /* What `last` was when the barrier last opened. */
    uint32_t inside;
};

/* The threads of a process, or the processes of one parent. */
struct family {
    struct record record;
    const struct replay_thread *master; /* Of its OpenMP teams. */
    const struct replay_thread *gone;   /* The last that shared in the work and has exited... */
    uint32_t gone_count;                /* ...and how many have, since the last one started. */
    int64_t charged_ns;                 /* Their absence is charged up to here. */
};

enum purpose { UNTRIED, OTHER, BARRIER, SIGNAL, SLEEP, INPUT };

struct waiter {
    enum purpose purpose; /* Of the span that it last began. */
    uint64_t address;
    struct trace_extent tries; /* Its waits for that address, while none has been signalled. */
    const struct replay_thread *joined;
    bool has_idled, has_met_barrier;
};

struct wakers {
    struct blame *blame;
    struct records objects, families;
    GArray *waiters;  /* By thread. */
    GArray *purposes; /* By kind: its enum purpose, as a byte. */
    struct guesses *guesses;
};

static struct waiter *waiter_of(struct wakers *wakers, const struct replay_thread *thread)
{
    return ELEMENT(wakers->waiters, struct waiter, thread->thread->index);
}

/* ---- Barriers and signals ---- */

static struct object *object_of(struct wakers *wakers, const struct replay_thread *thread,
                                uint64_t id)
{
    struct object *object = records_get(&wakers->objects, (uintptr_t)thread->process, id);

    records_retire(&wakers->objects, &object->record);
    return object;
}

static void arrive(struct wakers *wakers, const struct replay_thread *thread, uint64_t id,
                   uint32_t newcomers)
{
    struct object *barrier = object_of(wakers, thread, id);

    barrier->last = (struct moment){thread, thread->now_ns};
    barrier->inside += newcomers;
}

/* The first to leave finds the last who came. Others may be back before all have left. */
static void leave_barrier(struct wakers *wakers, const struct replay_thread *thread,
                          const struct replay_span *span, uint64_t id)
{
    struct object *barrier = object_of(wakers, thread, id);
    struct timeline *timeline = blame_timeline(wakers->blame, thread);

    waiter_of(wakers, thread)->has_met_barrier = true;
    if (!barrier->release.thread || barrier->release.time_ns < span->entered_ns)
        barrier->release = barrier->last;
    if (span->ending && span->end_flags & (TRACE_CLIPPED | TRACE_TRUNCATED))
        timeline->is_idle = timeline->is_asleep = true; /* The trace does not show it open. */
    else if (barrier->release.thread && timeline->is_waiting)
        blame_wait(wakers->blame,
                   &(struct wait){thread, barrier->release.thread, timeline->since_ns,
                                  barrier->release.time_ns, WAY_BARRIER, .name = span->name});
    if (barrier->inside-- <= 1)
        records_remove(&wakers->objects, &barrier->record);
}

/* A thread that times out and at once waits again has waited all along, as has one that spins
 * first. */
static void leave_signalled(struct wakers *wakers, const struct replay_thread *thread,
                            const struct replay_span *span, struct waiter *waiter)
{
    const struct object *object =
        records_find(&wakers->objects, (uintptr_t)thread->process, waiter->address);
    struct timeline *timeline = blame_timeline(wakers->blame, thread);
    struct trace_extent *tries = &waiter->tries;

    if (span->entered_ns - tries->end_ns >= (tries->end_ns - tries->start_ns) / 8)
        tries->start_ns = span->entered_ns;
    if (timeline->is_waiting && timeline->is_unmarked)
        tries->start_ns = MIN(tries->start_ns, timeline->since_ns);
    tries->end_ns = thread->now_ns;
    if (!object || !object->last.thread || object->last.time_ns < span->entered_ns) {
        timeline->is_idle = true;
        return;
    }
    blame_wait(wakers->blame, &(struct wait){thread, object->last.thread, tries->start_ns,
                                             object->last.time_ns, WAY_SIGNAL, .name = span->name});
    *tries = (struct trace_extent){0};
}

/* By the first field of a begin or a mark. */
static enum purpose purpose_of(struct wakers *wakers, const struct trace_kind *kind)
{
    uint8_t *known = ELEMENT(wakers->purposes, uint8_t, kind->index);

    if (!*known) {
        const char *field = kind->fields[0].name;

        *known = g_str_equal(field, kind->type == TRACE_MARK ? "wakes" : "address") ? SIGNAL
                 : g_str_equal(field, "sleep_clock")                                ? SLEEP
                 : g_str_equal(field, "descriptors")                                ? INPUT
                                                                                    : OTHER;
    }
    return *known;
}

static void take_fields(struct wakers *wakers, const struct replay_thread *thread,
                        const struct trace_event *event)
{
    if (event->type == TRACE_MARK) {
        if (event->arg_count && purpose_of(wakers, event->kind) == SIGNAL)
            object_of(wakers, thread, event->args[0].u)->last =
                (struct moment){thread, thread->now_ns};
    } else if (event->type == TRACE_END && event->name->activity == TRACE_WAITING) {
        struct timeline *timeline = blame_timeline(wakers->blame, thread);

        /* It ends with an error, so nobody has woken it. */
        timeline->is_asleep |= timeline->is_idle;
    } else if (event->type == TRACE_BEGIN && event->name->activity == TRACE_WAITING) {
        struct waiter *waiter = waiter_of(wakers, thread);

        waiter->purpose = purpose_of(wakers, event->kind);
        if (waiter->purpose == SIGNAL && waiter->address != event->args[0].u) {
            waiter->address = event->args[0].u;
            waiter->tries = (struct trace_extent){0};
        }
        if (waiter->purpose == SIGNAL && g_str_equal(event->name->text, "pthread_barrier_wait")) {
            waiter->purpose = BARRIER;
            arrive(wakers, thread, waiter->address, 1);
        }
    }
}

/* ---- Threads and processes that come and go ---- */

static struct family *threads_of(struct wakers *wakers, const struct replay_thread *thread)
{
    return records_get(&wakers->families, (uintptr_t)thread->process, 0);
}

static struct family *siblings_of(struct wakers *wakers, const struct replay_thread *thread)
{
    const struct trace_process *process = thread->thread->process;

    if (!is_main(thread))
        return threads_of(wakers, thread);
    if (process->parent_pid <= 0 || process->rank >= 0)
        return NULL;
    return records_get(&wakers->families, g_str_hash(process->stream->host),
                       (uint64_t)process->parent_pid);
}

/* Whether the family has had a thread at work for each of several cores, and for all that it uses.
 */
static bool fills_cores(struct wakers *wakers, const struct family *family,
                        const struct replay_thread *thread)
{
    const GPtrArray *slots = guesses_cores(wakers->guesses, thread);
    const int64_t ns = thread->now_ns - family->charged_ns;
    g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
    guint cores = 0;

    for (guint i = 0; i < slots->len; i++) {
        const struct timeline *other = slots->pdata[i];

        cores += other && i % 2;
        if (other && other->activity && siblings_of(wakers, other->thread) == family &&
            blame_work_since(wakers->blame, other->thread, family->charged_ns) > ns / BUSY * 3)
            g_hash_table_add(busy, (void *)other->thread);
    }
    g_hash_table_add(busy, (void *)thread);
    return cores > 1 && g_hash_table_size(busy) >= cores;
}

/* Those that have gone were waiting for this one, which was still at work. */
static void charge_gone(struct wakers *wakers, struct family *family,
                        const struct replay_thread *thread, enum way way)
{
    if (family->gone_count > 0 && !fills_cores(wakers, family, thread))
        blame_absence(
            wakers->blame,
            (struct wait){family->gone, thread, family->charged_ns, thread->now_ns, .way = way},
            family->gone_count);
    family->charged_ns = thread->now_ns;
}

static bool was_busy_since(struct wakers *wakers, const struct replay_thread *thread,
                           int64_t from_ns, int64_t to_ns)
{
    return blame_work_since(wakers->blame, thread, from_ns) > (to_ns - from_ns) / BUSY;
}

static void on_start(void *context, struct timeline *timeline)
{
    struct wakers *wakers = context;
    const struct replay_thread *thread = timeline->thread;
    struct family *family = siblings_of(wakers, thread);
    const struct replay_thread *creator =
        replay_find_tid(thread->process, thread->thread->process->pid);

    if (!family)
        return;
    family->gone_count = 0;
    /* Without a sampler, a thread is first seen at its first event. */
    if (creator && creator != thread && creator->selected && creator->is_sampled)
        blame_absence(wakers->blame,
                      (struct wait){thread, creator, MAX(family->charged_ns, creator->first_ns),
                                    thread->now_ns, .way = WAY_UNBORN},
                      1);
}

static void on_exit_of(void *context, struct timeline *timeline)
{
    struct wakers *wakers = context;
    const struct replay_thread *thread = timeline->thread;
    struct family *family = siblings_of(wakers, thread);

    if (is_main(thread)) {
        charge_gone(wakers, threads_of(wakers, thread), thread, WAY_UNBORN);
        threads_of(wakers, thread)->gone_count = 0;
    }

    if (!family || ready_ns(thread) <= recorded_ns(thread) / BUSY)
        return;
    charge_gone(wakers, family, thread, WAY_JOIN);
    family->gone = thread;
    family->gone_count++;
}

static void enter_join(struct wakers *wakers, const struct replay_thread *thread,
                       const struct replay_span *span)
{
    struct family *family = threads_of(wakers, thread);

    waiter_of(wakers, thread)->joined = replay_find_tid(thread->process, span->join.tid);
    if (family->gone_count && was_busy_since(wakers, thread, family->charged_ns, thread->now_ns))
        charge_gone(wakers, family, thread, WAY_JOIN);
}

/* A thread that has done no share of the work loses nothing by waiting for those that do. */
static void follow_join(struct wakers *wakers, const struct timeline *timeline,
                        const struct replay_thread *joined, int64_t until_ns)
{
    const struct replay_thread *thread = timeline->thread;
    const int64_t own_ns = blame_work_since(wakers->blame, thread, joined->first_ns);

    blame_wait(
        wakers->blame,
        &(struct wait){thread, joined, timeline->since_ns, until_ns, WAY_JOIN, timeline->place,
                       .loses_nothing = own_ns < (until_ns - joined->first_ns) / BUSY / BUSY});
}

/* ---- Waits that no span explains ---- */

static void on_wake(void *context, struct timeline *timeline)
{
    struct wakers *wakers = context;
    const struct replay_thread *thread = timeline->thread;
    const int64_t now_ns = thread->now_ns;

    if (timeline->activity == TRACE_IDLE) {
        const struct replay_thread *master = threads_of(wakers, thread)->master;

        waiter_of(wakers, thread)->has_idled = true;
        if (master && master != thread && timeline->place &&
            g_str_equal(timeline->place->text, "omp idle")) {
            const struct timeline *masters = blame_timeline(wakers->blame, master);
            int64_t until_ns = masters->region ? masters->met_ns : now_ns;

            if (masters->is_waiting || master->exited)
                until_ns = MIN(until_ns, active_until(masters, now_ns));
            blame_wait(wakers->blame, &(struct wait){thread, master, timeline->since_ns, until_ns,
                                                     WAY_TEAM, .name = timeline->place});
            return;
        }
    }

    const struct timeline *waker =
        thread->is_sampled ? guesses_waker(wakers->guesses, timeline) : NULL;
    if (waker && has_exited_from(waker, timeline))
        follow_join(wakers, timeline, waker->thread, active_until(waker, now_ns));
    else if (waker)
        blame_wait(wakers->blame, &(struct wait){thread, waker->thread, timeline->since_ns,
                                                 active_until(waker, now_ns), WAY_GUESSED,
                                                 .name = timeline->place});
}

/* ---- The replay ---- */

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct wakers *wakers = context;

    if (event->type != TRACE_CPU_STATE)
        take_fields(wakers, thread, event);
    else if (event->args[0].u == TRACE_CPU_RUNNING)
        guesses_take_core(wakers->guesses, thread, event->cpu);
}

/* The master is older than its team, and never idles. */
static void enter_region(struct wakers *wakers, const struct replay_thread *thread)
{
    struct family *family = threads_of(wakers, thread);
    const struct replay_thread *master = family->master;

    if (!waiter_of(wakers, thread)->has_idled &&
        (!master || master->exited || waiter_of(wakers, master)->has_idled || is_main(thread) ||
         (!is_main(master) && thread->thread->tid < master->thread->tid)))
        family->master = thread;
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    if (span->role == REPLAY_BARRIER)
        arrive(context, thread, span->region.id, 1);
    else if (span->role == REPLAY_JOIN)
        enter_join(context, thread, span);
    else if (span->role == REPLAY_REGION)
        enter_region(context, thread);
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct wakers *wakers = context;
    const struct replay_thread *joined = waiter_of(wakers, thread)->joined;

    if (span->role == REPLAY_BARRIER)
        leave_barrier(wakers, thread, span, span->region.id);
    else if (span->role == REPLAY_TASK && span[-1].role == REPLAY_BARRIER)
        arrive(wakers, thread, span[-1].region.id, 0);
    else if (span->role == REPLAY_JOIN && joined)
        follow_join(wakers, blame_timeline(wakers->blame, thread), joined,
                    joined->exited ? MIN(joined->now_ns, thread->now_ns) : thread->now_ns);
}

/* A server is idle until a request comes, but one that works in step with others holds them up. */
static void leave_poll(struct wakers *wakers, const struct replay_thread *thread,
                       struct waiter *waiter)
{
    struct timeline *timeline = blame_timeline(wakers->blame, thread);

    guesses_take_input(wakers->guesses, thread);
    if (waiter->has_met_barrier || thread->thread->process->rank >= 0)
        timeline->is_asleep = true;
    else
        timeline->is_idle = true;
}

static void on_leave_wait(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct wakers *wakers = context;
    struct waiter *waiter = waiter_of(wakers, thread);

    if (waiter->purpose == BARRIER)
        leave_barrier(wakers, thread, span, waiter->address);
    else if (waiter->purpose == SIGNAL && !is_part_of_wait(span))
        leave_signalled(wakers, thread, span, waiter);
    else if (waiter->purpose == SLEEP && !is_part_of_wait(span))
        blame_timeline(wakers->blame, thread)->is_asleep = true;
    else if (waiter->purpose == INPUT && !is_part_of_wait(span))
        leave_poll(wakers, thread, waiter);
    waiter->purpose = OTHER;
}

static void *start(struct report *report)
{
    struct wakers *wakers = REPORT_NEW(report, struct wakers);
    struct blame *blame = wakers->blame = report->blame;

    blame->context = wakers;
    blame->on_wake = on_wake;
    blame->on_start = on_start;
    blame->on_exit = on_exit_of;
    report_records(report, &wakers->objects, sizeof(struct object), g_free);
    report_records(report, &wakers->families, sizeof(struct family), g_free);
    wakers->waiters = REPORT_ARRAY(report, struct waiter, NULL);
    wakers->purposes = REPORT_ARRAY(report, uint8_t, NULL);
    wakers->guesses = guesses_new(report);
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = wakers,
                                   .types = REPLAY_BIT(TRACE_CPU_STATE) | REPLAY_BIT(TRACE_MARK) |
                                            REPLAY_SPANS_WITH_FIELDS,
                                   .event = on_event,
                                   .roles = REPLAY_BIT(REPLAY_BARRIER) | REPLAY_BIT(REPLAY_JOIN) |
                                            REPLAY_BIT(REPLAY_REGION) | REPLAY_BIT(REPLAY_TASK),
                                   .enter = on_enter,
                                   .leave = on_leave,
                                   .everywhere = true,
                               });
    replay_add(report->replay, &(struct replay_consumer){.context = wakers,
                                                         .roles = REPLAY_BIT(REPLAY_PLAIN),
                                                         .activities = REPLAY_BIT(TRACE_WAITING),
                                                         .leave = on_leave_wait,
                                                         .everywhere = true});
    return wakers;
}

const struct analysis wakers_analysis = {.start = start};
