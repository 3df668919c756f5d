#include "analysis/pace.h"

#include <math.h>
#include <string.h>

#include "analysis/sites.h"
#include "libtrace/include/arrays.h"

enum {
    /* Threads step together, so a few series are enough: so many for each process without a rank,
     * and for the ranks of each job on a host. */
    MAX_TIMED_THREADS = 16,
    MIN_TIMED_THREADS = 2, /* Among very many hosts. */
    TIMED_ON_ALL_HOSTS = 128,
    UNTIMED_TICKS = 8,          /* Any thread may have these. */
    SHORTEST_NEW_SPAN_NS = 500, /* That may take another name's place. */
    SHORTEST_BOUT_NS = 5 * 1000 * 1000,
};
#define BOUT_HALF_LIFE_NS 30e9

struct paces {
    struct replay *replay;
    GPtrArray *threads;
    GHashTable *timed; /* How many threads have series, by the key in ask_for_series(). */
    guint most_timed;
};

bool is_sleep(const struct trace_name *span)
{
    return span && span->activity == TRACE_WAITING && site_after(SITE_OF_SLEEP, span->text);
}

bool awaits_input(const struct trace_name *span)
{
    return span->activity == TRACE_IO &&
           (g_str_has_prefix(span->text, "read") || g_str_has_prefix(span->text, "recv"));
}

static __attribute__((noinline)) struct pace *add_pace(struct paces *paces,
                                                       const struct replay_thread *thread)
{
    struct pace *pace = g_new0(struct pace, 1);

    pace->thread = thread;
    pace->edge_ns = pace->progress_ns = pace->state_ns = thread->now_ns;
    pace->history.open.period.from_ns = thread->now_ns;
    pace->slice_end_ns = thread->now_ns + HISTORY_SLICE_NS;
    pace->shortest_bout_ns = SHORTEST_BOUT_NS;
    pace->has_series = true;
    return *pointer_at(paces->threads, thread->thread->index) = pace;
}

const struct pace *pace_of(const struct paces *paces, const struct replay_thread *thread)
{
    uint32_t index = thread->thread->index;

    return index < paces->threads->len ? paces->threads->pdata[index] : NULL;
}

static inline struct pace *get_pace(struct paces *paces, const struct replay_thread *thread)
{
    struct pace *pace = (struct pace *)pace_of(paces, thread);

    return G_LIKELY(pace) ? pace : add_pace(paces, thread);
}

/* Old bouts fade, since the stalls that they might explain are forgotten too. */
static guint weakest_bout(const struct pace *pace, double *weight_ns)
{
    guint weakest = 0;

    *weight_ns = INFINITY;
    for (guint i = 0; i < pace->bouts->len; i++) {
        struct period period = g_array_index(pace->bouts, struct pace_bout, i).period;
        double ns = (double)(period.to_ns - period.from_ns) /
                    (1 + fabs((double)(pace->thread->now_ns - period.to_ns)) / BOUT_HALF_LIFE_NS);

        weakest = ns < *weight_ns ? i : weakest;
        *weight_ns = MIN(*weight_ns, ns);
    }
    return weakest;
}

static __attribute__((noinline)) void close_slice(struct pace *pace)
{
    double weight_ns;

    history_close_slice(&pace->history, pace->thread);
    pace->slice_end_ns = pace->thread->now_ns + HISTORY_SLICE_NS;
    if (pace->bouts && pace->bouts->len == PACE_BOUTS) {
        weakest_bout(pace, &weight_ns);
        pace->shortest_bout_ns = (int64_t)CLAMP(weight_ns, SHORTEST_BOUT_NS, 0x1p62);
    }
}

/* It is reset only when needed, so that an edge has less to store. */
static struct pace_bout *present_bout(struct pace *pace)
{
    if (pace->bout.period.from_ns != pace->edge_ns)
        pace->bout = (struct pace_bout){.period.from_ns = pace->edge_ns};
    return &pace->bout;
}

static void book_cpu_state(struct pace *pace)
{
    const struct replay_thread *thread = pace->thread;
    int64_t ns = thread->now_ns - MAX(pace->state_ns, pace->edge_ns);

    if (thread->cpu_state == TRACE_CPU_BLOCKED)
        present_bout(pace)->blocked_ns += ns;
    else if (thread->cpu_state == TRACE_CPU_PREEMPTED)
        present_bout(pace)->preempted_ns += ns;
    pace->state_ns = thread->now_ns;
}

static bool is_own(enum trace_activity activity)
{
    return activity <= TRACE_WORKING || activity == TRACE_IO;
}

static __attribute__((noinline)) void keep_bout(struct pace *pace, const struct replay_span *span)
{
    double weight_ns;

    if (!(is_own(span->activity) || is_sleep(span->name)) || pace->thread->activity == TRACE_IDLE)
        return;
    book_cpu_state(pace);

    struct pace_bout *bout = present_bout(pace);
    bout->period.to_ns = pace->thread->now_ns;
    bout->span = span->name;
    if (!pace->bouts)
        pace->bouts = g_array_new(false, false, sizeof(struct pace_bout));
    if (pace->bouts->len == PACE_BOUTS)
        g_array_remove_index_fast(pace->bouts, weakest_bout(pace, &weight_ns));
    g_array_append_vals(pace->bouts, bout, 1);
}

/* `before` was on top of the stack until now. */
static inline void take_edge(struct pace *pace, const struct replay_span *span,
                             const struct replay_span *before)
{
    int64_t now_ns = pace->thread->now_ns;

    if (G_UNLIKELY(now_ns - pace->edge_ns > pace->shortest_bout_ns))
        keep_bout(pace, before);
    pace->edge_ns = now_ns;
    pace->is_cut_off = false;
    if (span->role != REPLAY_PLAIN || span->name->activity != TRACE_WAITING)
        pace->progress_ns = now_ns;
}

static enum pace_marker marker_of(const struct replay_span *span)
{
    if (span->role == REPLAY_COLLECTIVE || span->role == REPLAY_REGION ||
        span->role == REPLAY_BARRIER || is_thread_barrier(span->name))
        return MARKER_COLLECTIVE;
    if (span->role == REPLAY_PEER)
        return MARKER_MESSAGE;
    return span->role == REPLAY_PLAIN && span->name->activity <= TRACE_WORKING ? MARKER_WORK
                                                                               : MARKER_NONE;
}

/* Its time, which fades if the name does not repeat. */
static double worth_of(const struct pace_span *known, int64_t now_ns)
{
    double ns = (double)known->total_ns;

    return known->count >= UNTIMED_TICKS ? ns : ns * ns / (double)MAX(now_ns - known->first_ns, 1);
}

static struct pace_span *find_span(struct pace *pace, const struct trace_name *name)
{
    if (!(pace->hinted >> name->index % PACE_HINTS & 1))
        return NULL;
    for (unsigned i = 0; i < HISTORY_SPANS && pace->spans[i].name; i++) {
        if (pace->spans[i].name == name) {
            pace->hints[name->index % PACE_HINTS] = (uint8_t)i;
            return &pace->spans[i];
        }
    }
    return NULL;
}

/* Most spans of a program with many names are turned away by these two figures alone. */
static void survey_spans(struct pace *pace)
{
    pace->hinted = 0;
    pace->least_worth_ns = INT64_MAX;
    for (const struct pace_span *at = pace->spans; at < pace->spans + HISTORY_SPANS; at++) {
        pace->hinted |= at->name ? UINT64_C(1) << at->name->index % PACE_HINTS : 0;
        pace->least_worth_ns =
            MIN(pace->least_worth_ns, at->count >= UNTIMED_TICKS ? at->total_ns : 0);
    }
}

/* Returns NULL if the others are worth more. */
static __attribute__((noinline)) struct pace_span *admit_span(struct pace *pace,
                                                              const struct replay_span *span)
{
    int64_t now_ns = pace->thread->now_ns, ns = now_ns - span->entered_ns;
    struct pace_span *least = find_span(pace, span->name);

    if (least || (pace->spans[HISTORY_SPANS - 1].name &&
                  ns < MAX(SHORTEST_NEW_SPAN_NS, pace->least_worth_ns)))
        return least;
    least = pace->spans;
    for (struct pace_span *at = least; least->name && at < pace->spans + HISTORY_SPANS; at++)
        least = !at->name || worth_of(at, now_ns) < worth_of(least, now_ns) ? at : least;
    if (least->name && worth_of(least, now_ns) >= (double)ns) {
        survey_spans(pace);
        return NULL;
    }
    history_forget_span(&pace->history, (unsigned)(least - pace->spans));
    series_clear(&least->series);
    *least = (struct pace_span){span->name, .first_ns = span->entered_ns, .marker = marker_of(span),
                                .is_own = is_own(span->name->activity) || is_sleep(span->name)};
    least->series.longest_cycle = least->marker == MARKER_MESSAGE      ? SERIES_MAX_CYCLE
                                  : least->marker == MARKER_COLLECTIVE ? SERIES_MAX_CYCLE / 4
                                                                       : 1;
    survey_spans(pace);
    return least;
}

/* Asked once, when the thread first repeats itself. */
static __attribute__((noinline)) void ask_for_series(struct paces *paces, struct pace *pace,
                                                     const struct pace_span *asking)
{
    const struct trace_process *process = pace->thread->thread->process;

    for (const struct pace_span *at = pace->spans; at < pace->spans + HISTORY_SPANS; at++) {
        if (at != asking && at->series.count >= UNTIMED_TICKS)
            return;
    }

    uint64_t owner = process->rank >= 0 ? (uint64_t)process->job << 1 : process->index * 2ull + 1;
    void *key = GSIZE_TO_POINTER(owner << 24 ^ process->stream->index);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(paces->timed, key));

    pace->has_series = count < paces->most_timed;
    g_hash_table_insert(paces->timed, key, GUINT_TO_POINTER(count + pace->has_series));
}

static void join_channel(struct pace *pace, struct pace_channel channel)
{
    unsigned at = 0;

    while (at < pace->channel_count && pace->channels[at].id != channel.id)
        at++;
    at = MIN(at, PACE_CHANNELS - 1);
    pace->channel_count = MAX(pace->channel_count, at + 1);
    memmove(pace->channels + 1, pace->channels, at * sizeof(channel));
    pace->channels[0] = channel;
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct pace *pace = get_pace(context, thread);

    take_edge(pace, span, span - 1);
    if (span->role == REPLAY_COLLECTIVE && span->collective.members)
        join_channel(
            pace, (struct pace_channel){span->collective.channel, span->collective.sequence + 1});
}

/* The innermost span is the first to be cut off. */
static __attribute__((noinline)) void cut_off(struct pace *pace, const struct replay_span *span)
{
    const struct pace_span *known = find_span(pace, span->name);

    if (!pace->is_cut_off) {
        pace->is_cut_off = true;
        pace->is_out_of_view = !(span->flags & TRACE_TRUNCATED);
        pace->ended_ns = pace->thread->now_ns;
        pace->last_span = *span;
        pace->last_region = (struct replay_span){0};
        pace->open_spans = 0;
    }
    if (span->role == REPLAY_REGION && !pace->last_region.name)
        pace->last_region = *span;
    pace->open_spans |= known ? 1u << (known - pace->spans) : 0;
}

static void leave_call(struct pace *pace, const struct replay_span *span)
{
    if (span->role != REPLAY_LOCK)
        pace->history.open.sums[HISTORY_CALLS]++;
    if (span->role == REPLAY_PEER || span->role == REPLAY_COLLECTIVE)
        pace->communicated_ns = pace->edge_ns;
    if (span->role == REPLAY_LOCK) {
        pace->last_lock = span->lock.address;
        pace->last_lock_ns = pace->edge_ns;
    }
}

static void leave_wait(struct pace *pace, const struct pace_span *known, int64_t ns)
{
    if (known->is_own)
        pace->history.open.slept_ns += (double)ns;
    if (known->marker == MARKER_COLLECTIVE) {
        pace->history.open.sums[HISTORY_CALLS]++;
        pace->progress_ns = pace->edge_ns;
    }
}

static inline void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct pace *pace = get_pace(context, thread);
    int64_t ns = thread->now_ns - span->entered_ns;

    if (G_UNLIKELY(span->flags & TRACE_TRUNCATED ||
                   (span->flags & TRACE_CLIPPED && span->end_flags & TRACE_CLIPPED))) {
        cut_off(pace, span);
        return;
    }
    take_edge(pace, span, span);
    if (span->role > REPLAY_TASK)
        leave_call(pace, span);

    struct pace_span *known = &pace->spans[pace->hints[span->name->index % PACE_HINTS]];
    if (G_LIKELY(known->name == span->name) || (known = admit_span(pace, span))) {
        known->count++;
        known->total_ns += ns;
        known->longest_ns = MAX(known->longest_ns, ns);
        pace->history.open.span_ns[known - pace->spans] += (float)span->self_ns;
        if (G_UNLIKELY(span->role == REPLAY_PLAIN && span->name->activity == TRACE_WAITING))
            leave_wait(pace, known, ns);
        if (pace->has_series && known->marker != MARKER_NONE && !(span->flags & TRACE_CLIPPED)) {
            series_add(&known->series, span->entered_ns);
            if (G_UNLIKELY(known->series.count == UNTIMED_TICKS))
                ask_for_series(context, pace, known);
        }
    }
    if (G_UNLIKELY(thread->now_ns >= pace->slice_end_ns))
        close_slice(pace);
}

static void take_sample(struct paces *paces, struct pace *pace, const union trace_arg *args)
{
    const struct trace_call *call = trace_call_at(replay_reader(paces->replay), args[0].u);
    enum trace_activity activity = pace->thread->activity;

    if (activity == TRACE_UNCLASSIFIED || !is_own(activity) || call->kind == TRACE_FRAME_UNKNOWN)
        return;
    call = history_add_sample(&pace->history, call, replay_sample_ns(args));

    /* Boyer and Moore's majority vote. */
    struct pace_bout *bout = present_bout(pace);
    bout->call = bout->votes ? bout->call : call;
    bout->votes += bout->call->function == call->function ? 1 : -1;
}

static void take_mark(struct pace *pace, const struct trace_event *mark)
{
    if (mark->arg_count == 3 && g_str_equal(mark->name->text, "communicator"))
        join_channel(pace, (struct pace_channel){mark->args[0].u, 0});
    if (mark->arg_count != 1 || pace->thread->stack[pace->thread->depth].role != REPLAY_LOCK)
        return;
    if (g_str_equal(mark->kind->fields[0].name, "takes"))
        pace->lock_site = (struct pace_lock_name){mark->args[0].u, mark->name};
    if (g_str_equal(mark->kind->fields[0].name, "variable"))
        pace->lock_variable = (struct pace_lock_name){mark->args[0].u, mark->name};
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    if (event->flags & TRACE_DISPLACED || thread->exited)
        return;

    struct pace *pace = get_pace(context, thread);
    if (event->type == TRACE_CPU_STATE) {
        book_cpu_state(pace);
    } else if (event->type == TRACE_SAMPLE) {
        take_sample(context, pace, event->args);
    } else if (event->type == TRACE_MARK) {
        take_mark(pace, event);
    } else if (event->type == TRACE_THREAD_EXIT) {
        pace->ended_ns = event->time_ns;
        pace->has_exited_cleanly = event->args[0].u;
    } else if (event->type == TRACE_DROPPED || event->type == TRACE_WAIT) {
        pace->lost_ns = pace->progress_ns = event->time_ns;
    } else {
        pace->progress_ns = thread->now_ns;
    }
    if (thread->now_ns >= pace->slice_end_ns)
        close_slice(pace);
}

struct paces *paces_new(struct replay *replay, uint32_t hosts)
{
    struct paces *paces = g_new(struct paces, 1);

    *paces =
        (struct paces){replay, g_ptr_array_new(), g_hash_table_new(NULL, NULL),
                       CLAMP(TIMED_ON_ALL_HOSTS / hosts, MIN_TIMED_THREADS, MAX_TIMED_THREADS)};
    replay_add(replay, &(struct replay_consumer){
                           .context = paces,
                           .types = REPLAY_BIT(TRACE_CPU_STATE) | REPLAY_BIT(TRACE_SAMPLE) |
                                    REPLAY_BIT(TRACE_MARK) | REPLAY_BIT(TRACE_THREAD_EXIT) |
                                    REPLAY_BIT(TRACE_DROPPED) | REPLAY_BIT(TRACE_WAIT) |
                                    REPLAY_BIT(TRACE_INTERVAL) | REPLAY_BIT(TRACE_STATE) |
                                    REPLAY_BIT(TRACE_RESUME),
                           .event = on_event,
                           .roles = REPLAY_ALL,
                           .enter = on_enter,
                           .leave = on_leave,
                       });
    return paces;
}

static void carry_pace(struct partial *partial, struct pace *pace)
{
    PARTIAL_COPY(partial, *pace);
    PARTIAL_MEND(partial, pace->thread);
    for (struct pace_span *span = pace->spans; span < pace->spans + HISTORY_SPANS; span++) {
        PARTIAL_MEND(partial, span->name);
        series_carry(partial, &span->series);
    }
    history_carry(partial, &pace->history);
    partial_array(partial, &pace->bouts, sizeof(struct pace_bout));
    for (guint i = 0, count = pace->bouts ? pace->bouts->len : 0; i <= count; i++) {
        struct pace_bout *bout =
            i < count ? &g_array_index(pace->bouts, struct pace_bout, i) : &pace->bout;

        PARTIAL_MEND(partial, bout->span);
        PARTIAL_MEND(partial, bout->call);
    }
    partial_mend_span(partial, &pace->last_span);
    partial_mend_span(partial, &pace->last_region);
    PARTIAL_MEND(partial, pace->lock_site.name);
    PARTIAL_MEND(partial, pace->lock_variable.name);
}

void paces_merge(struct paces *paces, struct partial *partial)
{
    for (guint i = 0; i < partial->threads->len; i++) {
        const struct replay_thread *thread = partial_thread(partial, i);

        if (partial_number(partial, pace_of(paces, thread) != NULL))
            carry_pace(partial, get_pace(paces, thread));
    }
}

void paces_free(struct paces *paces)
{
    for (guint i = 0; i < paces->threads->len; i++) {
        struct pace *pace = paces->threads->pdata[i];

        if (!pace)
            continue;
        for (unsigned span = 0; span < HISTORY_SPANS; span++)
            series_clear(&pace->spans[span].series);
        history_clear(&pace->history);
        g_clear_pointer(&pace->bouts, g_array_unref);
        g_free(pace);
    }
    g_ptr_array_unref(paces->threads);
    g_hash_table_unref(paces->timed);
    g_free(paces);
}
