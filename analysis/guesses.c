#include "analysis/guesses.h"

#include <string.h>

enum {
    MAX_CORES = 8192,
    SHORTEST_GUESS_NS = 20000,
    WAKE_NS = 300000,       /* From a waker's last moment of work until the other runs. */
    SPIN_END_NS = 10000000, /* Only the next samples show that a thread has stopped spinning. */
    MILLISECOND_NS = 1000000,
    TIMER_SLACK_NS = 300000,
    FEWEST_TIMEOUTS = 2,
    FEWEST_UNEXPLAINED = 4, /* Wake-ups while nobody ran, before they say anything... */
    UNEXPLAINED = 4,        /* ...and the part of the waiting, one in so many, that they must be. */
};

/* Of one thread's waits that only the sampler saw. */
struct waiter {
    int64_t input_ns; /* When its last wait for descriptors ended. */
    int64_t last_ms;
    uint64_t waits, timeouts;
    int64_t blocked_ns, unexplained_ns;
    uint64_t unexplained;
};

struct guesses {
    struct blame *blame;
    GArray *waiters;                   /* By thread. */
    GHashTable *by_host;               /* What guesses_cores() returns. */
    const struct trace_stream *stream; /* The last that was asked for, and its host's cores. */
    GPtrArray *cores;
};

struct guesses *guesses_new(struct report *report)
{
    struct guesses *guesses = REPORT_NEW(report, struct guesses);

    guesses->blame = report->blame;
    guesses->waiters = REPORT_ARRAY(report, struct waiter, NULL);
    guesses->by_host = POOL_OWN(
        &report->owned,
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_unref);
    return guesses;
}

static struct waiter *waiter_of(struct guesses *guesses, const struct replay_thread *thread)
{
    return ELEMENT(guesses->waiters, struct waiter, thread->thread->index);
}

GPtrArray *guesses_cores(struct guesses *guesses, const struct replay_thread *thread)
{
    const struct trace_stream *stream = thread->thread->process->stream;

    if (stream == guesses->stream)
        return guesses->cores;
    guesses->stream = stream;
    guesses->cores = g_hash_table_lookup(guesses->by_host, stream->host);
    if (!guesses->cores)
        g_hash_table_insert(guesses->by_host, (void *)stream->host,
                            guesses->cores = g_ptr_array_new());
    return guesses->cores;
}

void guesses_take_core(struct guesses *guesses, const struct replay_thread *thread, int cpu)
{
    if (cpu < 0 || cpu >= MAX_CORES)
        return;

    void **slot = pointer_at(guesses_cores(guesses, thread), (guint)cpu * 2 + 1);
    struct timeline *timeline = blame_timeline(guesses->blame, thread);
    if (*slot != timeline)
        slot[-1] = *slot;
    *slot = timeline;
}

void guesses_take_input(struct guesses *guesses, const struct replay_thread *thread)
{
    waiter_of(guesses, thread)->input_ns = thread->now_ns;
}

static bool may_have_woken(struct guesses *guesses, const struct timeline *other,
                           const struct timeline *waiter)
{
    const struct trace_process *own = waiter->thread->thread->process;
    const struct trace_process *theirs = other->thread->thread->process;
    const bool is_for_input =
        waiter_of(guesses, waiter->thread)->input_ns == waiter->thread->now_ns;

    if (other == waiter || other->setup_depth)
        return false;
    /* An adapter shows how it blocks for other threads, but not for the pipe to its parent or
     * child. */
    if (waiter->has_marked_partners &&
        (is_for_input || (waiter->is_unmarked && waiter->has_blocked)))
        return own->parent_pid == theirs->pid || theirs->parent_pid == own->pid;
    return own != theirs || (waiter->activity != TRACE_IO && !is_for_input);
}

/* It is one of those that were running just then, and most likely the one that had been at work for
 * longest. */
static const struct timeline *guess_waker(struct guesses *guesses, const struct timeline *waiter)
{
    const GPtrArray *cores = guesses_cores(guesses, waiter->thread);
    const int64_t now_ns = waiter->thread->now_ns;
    const int64_t lag_ns = waiter->is_unmarked && !waiter->has_blocked ? SPIN_END_NS : WAKE_NS;
    const int64_t earliest_ns = now_ns - MAX((now_ns - waiter->since_ns) / 8, lag_ns);
    const struct timeline *best = NULL;
    int64_t best_ns = 0;

    for (guint core = 0; core < cores->len; core++) {
        const struct timeline *other = cores->pdata[core];

        if (!other || active_until(other, now_ns) < earliest_ns ||
            !may_have_woken(guesses, other, waiter))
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

const struct timeline *guesses_waker(struct guesses *guesses, const struct timeline *waiter)
{
    const struct replay_thread *thread = waiter->thread;

    if (thread->now_ns - waiter->since_ns < SHORTEST_GUESS_NS || !may_be_guessed(waiter) ||
        !thread->selected)
        return NULL;

    const struct timeline *waker = guess_waker(guesses, waiter);
    if (waker && has_exited_from(waker, waiter))
        return waker;
    return is_guess_doubtful(waiter_of(guesses, thread), waiter, waker) ? NULL : waker;
}
