/*
 * Who ended the waits within one host: at barriers, for signals, between parallel regions, in
 * joins, and those that only the sampler saw. A thread that has exited, or has not started yet,
 * leaves a core unused, and so counts as waiting too.
 */
#include <string.h>

#include "analysis/blame.h"

enum {
    MAX_CORES = 8192,
    SHORTEST_GUESS_NS = 20000,
    WAKE_NS = 300000,       /* From a waker's last moment of work until the other runs. */
    SPIN_END_NS = 10000000, /* Only the next samples show that a thread has stopped spinning. */
    BUSY = 4,               /* A thread that works for one part in so many shares in the work. */
    MILLISECOND_NS = 1000000,
    TIMER_SLACK_NS = 300000,
    FEWEST_TIMEOUTS = 2,
    FEWEST_UNEXPLAINED = 4, /* Wake-ups while nobody ran, before they say anything... */
    UNEXPLAINED = 4,        /* ...and the part of the waiting, one in so many, that they must be. */
};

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
    int64_t input_ns; /* When its last wait for descriptors ended. */
    /* Of its waits that only the sampler saw: */
    int64_t last_ms;
    uint64_t waits, timeouts;
    int64_t blocked_ns, unexplained_ns;
    uint64_t unexplained;
};

struct wakers {
    struct blame *blame;
    struct records objects, families;
    GArray *waiters;     /* By thread. */
    GArray *purposes;    /* By kind: its enum purpose, as a byte. */
    GHashTable *by_host; /* A GPtrArray of the last two timelines that ran on each core. */
    const struct trace_stream *stream; /* The last that was asked for, and its host's cores. */
    GPtrArray *cores;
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
                   (struct wait){thread, barrier->release.thread, timeline->since_ns,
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
    blame_wait(wakers->blame, (struct wait){thread, object->last.thread, tries->start_ns,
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

static GPtrArray *cores_of(struct wakers *wakers, const struct replay_thread *thread)
{
    const struct trace_stream *stream = thread->thread->process->stream;

    if (stream == wakers->stream)
        return wakers->cores;
    wakers->stream = stream;
    wakers->cores = g_hash_table_lookup(wakers->by_host, stream->host);
    if (!wakers->cores)
        g_hash_table_insert(wakers->by_host, (void *)stream->host,
                            wakers->cores = g_ptr_array_new());
    return wakers->cores;
}

/* Whether the family has had a thread at work for each of several cores, and for all that it uses.
 */
static bool fills_cores(struct wakers *wakers, const struct family *family,
                        const struct replay_thread *thread)
{
    const GPtrArray *slots = cores_of(wakers, thread);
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
        (struct wait){thread, joined, timeline->since_ns, until_ns, WAY_JOIN, timeline->place,
                      .loses_nothing = own_ns < (until_ns - joined->first_ns) / BUSY / BUSY});
}

/* ---- Waits that no span explains ---- */

/* Until when the thread was last active. */
static int64_t active_until(const struct timeline *timeline, int64_t now_ns)
{
    return timeline->is_waiting ? timeline->since_ns
           : timeline->activity ? now_ns
                                : timeline->thread->now_ns;
}

static bool has_exited_from(const struct timeline *child, const struct timeline *parent)
{
    return child->thread->exited &&
           child->thread->thread->process->parent_pid == parent->thread->thread->process->pid;
}

static bool may_have_woken(struct wakers *wakers, const struct timeline *other,
                           const struct timeline *waiter)
{
    const struct trace_process *own = waiter->thread->thread->process;
    const struct trace_process *theirs = other->thread->thread->process;
    const bool is_for_input = waiter_of(wakers, waiter->thread)->input_ns == waiter->thread->now_ns;

    if (other == waiter || other->setup_depth)
        return false;
    /* An adapter shows how it blocks for other threads, but not for the pipe to its parent or
     * child. */
    if (waiter->has_marked_partners &&
        (is_for_input || (waiter->is_unmarked && waiter->has_blocked)))
        return own->parent_pid == theirs->pid || theirs->parent_pid == own->pid;
    return own != theirs || (waiter->activity != TRACE_IO && !is_for_input);
}

/* The kernel does not tell a user who woke a thread. It is one of those that were running just
 * then, and most likely the one that had been at work for longest. */
static const struct timeline *guess_waker(struct wakers *wakers, const struct timeline *waiter)
{
    const GPtrArray *cores = cores_of(wakers, waiter->thread);
    const int64_t now_ns = waiter->thread->now_ns;
    const int64_t lag_ns = waiter->is_unmarked && !waiter->has_blocked ? SPIN_END_NS : WAKE_NS;
    const int64_t earliest_ns = now_ns - MAX((now_ns - waiter->since_ns) / 8, lag_ns);
    const struct timeline *best = NULL;
    int64_t best_ns = 0;

    for (guint core = 0; core < cores->len; core++) {
        const struct timeline *other = cores->pdata[core];

        if (!other || active_until(other, now_ns) < earliest_ns ||
            !may_have_woken(wakers, other, waiter))
            continue;
        if (has_exited_from(other, waiter) && active_until(other, now_ns) > waiter->since_ns)
            return other;

        int64_t since_ns = other->since_ns - (other->is_waiting ? other->active_ns : 0);
        int64_t ns = active_until(other, now_ns) - MAX(since_ns, waiter->since_ns);
        if (ns > best_ns) {
            best = other;
            best_ns = ns;
        }
    }
    return best;
}

/* Of the calls that do I/O, those that can wait for a pipe or a socket. */
static bool may_wait_for_process(const struct trace_name *call)
{
    return call && call->text[0] != 'p' && !strstr(call->text, "sync");
}

static bool may_be_guessed(const struct timeline *timeline)
{
    const bool is_rank = timeline->thread->thread->process->rank >= 0;

    if (timeline->activity == TRACE_IO)
        return !is_rank && !timeline->has_marked_partners && may_wait_for_process(timeline->place);
    /* A rank waits for others through MPI, so any other wait is for something else. */
    return timeline->activity != TRACE_COMMUNICATING && !(is_rank && timeline->is_unmarked);
}

/* A timer ends its waits just after the same whole number of milliseconds, time after time. */
static bool sleeps_on_timer(struct waiter *waiter, int64_t ns)
{
    const int64_t ms = ns / MILLISECOND_NS;
    const bool is_whole = ms > 0 && ns % MILLISECOND_NS < TIMER_SLACK_NS + ns / 1000;

    waiter->waits += ms > 0;
    waiter->timeouts += is_whole && ms == waiter->last_ms;
    waiter->last_ms = is_whole ? ms : waiter->last_ms;
    return ms > 0 && waiter->timeouts >= FEWEST_TIMEOUTS && 2 * waiter->timeouts >= waiter->waits;
}

/* A thread that often wakes while no other runs waits for a device or another host. If one does run
 * at other times, that is chance. */
static bool wakes_by_itself(struct waiter *waiter, int64_t ns, bool has_waker)
{
    waiter->blocked_ns += ns;
    waiter->unexplained_ns += has_waker ? 0 : ns;
    waiter->unexplained += !has_waker;
    return waiter->unexplained >= FEWEST_UNEXPLAINED &&
           waiter->unexplained_ns > waiter->blocked_ns / UNEXPLAINED;
}

static bool is_guess_doubtful(struct waiter *waiter, const struct timeline *timeline,
                              bool has_waker)
{
    const int64_t ns = timeline->thread->now_ns - timeline->since_ns;

    if (!timeline->is_unmarked || !timeline->has_blocked)
        return false;

    const bool is_timer = sleeps_on_timer(waiter, ns);
    return wakes_by_itself(waiter, ns, has_waker) || is_timer;
}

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
            blame_wait(wakers->blame, (struct wait){thread, master, timeline->since_ns, until_ns,
                                                    WAY_TEAM, .name = timeline->place});
            return;
        }
    }
    if (!thread->is_sampled || now_ns - timeline->since_ns < SHORTEST_GUESS_NS ||
        !may_be_guessed(timeline) || !thread->selected)
        return;

    const struct timeline *waker = guess_waker(wakers, timeline);
    if (waker && has_exited_from(waker, timeline))
        follow_join(wakers, timeline, waker->thread, active_until(waker, now_ns));
    else if (!is_guess_doubtful(waiter_of(wakers, thread), timeline, waker) && waker)
        blame_wait(wakers->blame, (struct wait){thread, waker->thread, timeline->since_ns,
                                                active_until(waker, now_ns), WAY_GUESSED,
                                                .name = timeline->place});
}

/* ---- The replay ---- */

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct wakers *wakers = context;

    if (event->type != TRACE_CPU_STATE) {
        take_fields(wakers, thread, event);
    } else if (event->args[0].u == TRACE_CPU_RUNNING && event->cpu >= 0 && event->cpu < MAX_CORES) {
        /* Each core has the thread that runs on it, after the one that did before. */
        void **slot = pointer_at(cores_of(wakers, thread), (guint)event->cpu * 2 + 1);
        struct timeline *timeline = blame_timeline(wakers->blame, thread);

        if (*slot != timeline)
            slot[-1] = *slot;
        *slot = timeline;
    }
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

    waiter->input_ns = thread->now_ns;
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
    wakers->by_host = report_own(
        report,
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        (GDestroyNotify)g_hash_table_unref);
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
