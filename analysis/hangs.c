/*
 * A job that has stopped. Each thread that still waits at the end points to one that it waits for.
 * A chain of these ends in a circle, which is a deadlock, or at a thread that is not waiting.
 */
#include "analysis/course.h"

#include "analysis/sites.h"

#define SHORTEST_HANG_NS INT64_C(2000000000)
enum { HANG_FACTOR = 4, MAX_HANGS = 3, MAX_LISTED = 64 };

struct node {
    const struct pace *pace;
    const struct replay_span *span; /* The innermost, or NULL. */
    int64_t until_ns;
    struct node *next; /* Whom it waits for. */
    struct node *end;  /* Of its chain: a thread that does not wait, or one in the circle. */
    const struct node *visitor;
    bool is_awaited; /* By a wait that an idle program would not have. */
    GPtrArray *waiters;
    trace_sum waited_ns;
};

struct graph {
    const struct course_job *job;
    struct node *nodes;
    guint count;
    GHashTable *by_rank; /* The thread that speaks for it. */
    GPtrArray *ranks;    /* The same. */
    struct records groups;
};

/* Those that wait at one collective, barrier or lock all wait for the same thread. */
struct group {
    struct record record;
    struct node *awaited;
    bool is_known;
};

static const struct trace_process *process_of(const struct node *node)
{
    return node->pace->thread->thread->process;
}

static bool is_finalizing(const struct node *node)
{
    return node->span && is_mpi_finalize(node->span->name);
}

static bool waits(const struct node *node)
{
    return node->span && (waits_for_others(node->span) || is_finalizing(node) ||
                          is_thread_barrier(node->span->name));
}

static bool was_killed(const struct node *node)
{
    return node->pace->thread->exited && !node->pace->has_exited_cleanly;
}

static const struct pace_span *known_span(const struct node *node, const struct trace_name *name)
{
    for (unsigned i = 0; i < HISTORY_SPANS; i++) {
        if (node->pace->spans[i].name == name)
            return &node->pace->spans[i];
    }
    return NULL;
}

static int64_t still_ns(const struct node *node)
{
    return node->until_ns - node->pace->progress_ns;
}

static bool has_waited_long(const struct node *node)
{
    if (!waits(node) || still_ns(node) < SHORTEST_HANG_NS)
        return false;

    const struct pace_span *known = known_span(node, node->span->name);
    return !known || still_ns(node) / HANG_FACTOR >= known->longest_ns;
}

static struct node make_node(const struct pace *pace)
{
    const struct replay_thread *thread = pace->thread;
    struct node node = {pace, .until_ns = thread->exited ? pace->ended_ns : thread->now_ns};

    if (pace->is_cut_off)
        node.span = &pace->last_span;
    else if (!thread->exited && thread->depth > 0)
        node.span = &thread->stack[thread->depth];
    /* What happened beyond the selection, or during a pause, is not known. */
    if ((pace->is_cut_off && pace->is_out_of_view) ||
        (!thread->exited && thread->activity == TRACE_UNCLASSIFIED))
        node.until_ns = pace->progress_ns;
    return node;
}

static bool is_in_mpi(const struct node *node)
{
    return waits(node) && (node->span->role == REPLAY_PEER ||
                           node->span->role == REPLAY_COLLECTIVE || is_finalizing(node));
}

static bool speaks_before(const struct node *node, const struct node *other)
{
    if (is_in_mpi(node) != is_in_mpi(other))
        return is_in_mpi(node);
    if (node->pace->communicated_ns != other->pace->communicated_ns)
        return node->pace->communicated_ns > other->pace->communicated_ns;
    return node->pace->edge_ns > other->pace->edge_ns && is_main(node->pace->thread);
}

static void index_ranks(struct graph *graph)
{
    for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        int32_t rank = process_of(node)->rank;
        struct node *speaker = g_hash_table_lookup(graph->by_rank, GINT_TO_POINTER(rank));

        if (rank < 0 || (speaker && !speaks_before(node, speaker)))
            continue;
        g_hash_table_insert(graph->by_rank, GINT_TO_POINTER(rank), node);
        /* The threads come by rank. */
        *pointer_at(graph->ranks, g_hash_table_size(graph->by_rank) - 1) = node;
    }
}

static struct node *find_tid(const struct graph *graph, const struct node *from, int64_t tid)
{
    for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (process_of(node) == process_of(from) && node->pace->thread->thread->tid == tid)
            return node;
    }
    return NULL;
}

/* Of two that are awaited, the better suspect: one that does not wait, and has stood longer. */
static struct node *suspect_of(struct node *best, struct node *other)
{
    if (!best || waits(best) != waits(other))
        return best && waits(other) ? best : other;
    return other->pace->progress_ns < best->pace->progress_ns ? other : best;
}

static bool is_absent(const struct graph *graph, const struct node *rank,
                      const struct replay_span *collective)
{
    const struct pace *pace = rank->pace;

    /* Its begin lay before what was read, so it has only a channel. */
    if (!collective->collective.members ||
        (waits(rank) && rank->span->role == REPLAY_COLLECTIVE && !rank->span->collective.members))
        return false;
    for (unsigned i = 0; i < pace->channel_count; i++) {
        if (pace->channels[i].id == collective->collective.channel)
            return pace->channels[i].entered <= collective->collective.sequence;
    }
    return collective->collective.members == graph->ranks->len;
}

static struct node *awaited_rank(const struct graph *graph, const struct node *node)
{
    struct node *best = NULL;

    for (guint i = 0; i < graph->ranks->len; i++) {
        struct node *rank = graph->ranks->pdata[i];

        if (node->span->role == REPLAY_PEER) {
            /* Any rank that gets on may yet send. */
            if (still_ns(rank) < SHORTEST_HANG_NS && !rank->pace->thread->exited)
                return NULL;
            best = process_of(rank) == process_of(node) ? best : suspect_of(best, rank);
        } else if (is_finalizing(node) ? !is_finalizing(rank) && !rank->pace->has_exited_cleanly
                                       : is_absent(graph, rank, node->span)) {
            best = suspect_of(best, rank);
        }
    }
    return best;
}

static bool is_in_region(const struct node *node, uint64_t region)
{
    const struct replay_thread *thread = node->pace->thread;

    if (node->pace->is_cut_off)
        return node->pace->last_region.name && node->pace->last_region.region.id == region;
    return node->span && has_open_region(thread, region);
}

static struct node *awaited_member(const struct graph *graph, const struct node *node)
{
    struct node *best = NULL;

    for (struct node *other = graph->nodes; other < graph->nodes + graph->count; other++) {
        if (process_of(other) == process_of(node) && is_in_region(other, node->span->region.id) &&
            other->span->role != REPLAY_BARRIER)
            best = suspect_of(best, other);
    }
    return best;
}

/* At a barrier of POSIX threads, those are expected that have come to one before. */
static struct node *awaited_regular(const struct graph *graph, const struct node *node)
{
    struct node *best = NULL;

    for (struct node *other = graph->nodes; other < graph->nodes + graph->count; other++) {
        const struct pace_span *known = known_span(other, node->span->name);

        if (process_of(other) != process_of(node) || !known || other->pace->has_exited_cleanly ||
            (other->span && other->span->name == node->span->name))
            continue;
        best = suspect_of(best, other);
    }
    return best;
}

/* A lock may have changed hands since this wait began, so the newest word on it counts. */
static struct node *holder_of(const struct graph *graph, const struct node *node)
{
    uint64_t lock = node->span->lock.address;
    int64_t tid = 0, newest_ns = INT64_MIN;

    for (const struct node *other = graph->nodes; other < graph->nodes + graph->count; other++) {
        const struct pace *pace = other->pace;

        if (process_of(other) != process_of(node))
            continue;
        if (pace->last_lock == lock && pace->last_lock_ns > newest_ns) {
            tid = pace->thread->thread->tid;
            newest_ns = pace->last_lock_ns;
        }
        if (other->span && other->span->role == REPLAY_LOCK && other->span->lock.address == lock &&
            other->span->entered_ns >= newest_ns) {
            tid = other->span->lock.holder;
            newest_ns = other->span->entered_ns;
        }
    }
    return tid ? find_tid(graph, node, tid) : NULL;
}

static struct node *find_awaited(struct graph *graph, const struct node *node)
{
    const struct replay_span *span = node->span;
    uint64_t scope = (uint64_t)process_of(node)->index << 8 | span->role, key = 0;

    if (span->role == REPLAY_PEER && span->peer.rank >= 0)
        return g_hash_table_lookup(graph->by_rank, GINT_TO_POINTER(span->peer.rank));
    if (span->role == REPLAY_JOIN)
        return find_tid(graph, node, span->join.tid);
    if (span->role == REPLAY_LOCK && !span->lock.address)
        return find_tid(graph, node, span->lock.holder);
    if (span->role == REPLAY_LOCK || span->role == REPLAY_BARRIER) {
        key = span->role == REPLAY_LOCK ? span->lock.address : span->region.id;
    } else if (span->role == REPLAY_COLLECTIVE) {
        scope = span->collective.sequence << 8 | span->role;
        key = span->collective.channel;
    } else if (!is_thread_barrier(span->name)) {
        scope = span->role;
    }

    struct group *group = records_get(&graph->groups, scope, key);
    if (!group->is_known || group->awaited == node)
        group->awaited = span->role == REPLAY_LOCK       ? holder_of(graph, node)
                         : span->role == REPLAY_BARRIER  ? awaited_member(graph, node)
                         : is_thread_barrier(span->name) ? awaited_regular(graph, node)
                                                         : awaited_rank(graph, node);
    group->is_known = true;
    return group->awaited;
}

/* A healthy program may wait for as long as it likes to join a thread, for the last rank to finish,
 * or for a request from any rank. */
static bool is_urgent(const struct node *node)
{
    if (node->span->role == REPLAY_PEER && node->span->peer.rank < 0)
        return g_str_equal(node->span->name->text, "MPI_Waitall");
    return is_finalizing(node) ? was_killed(node) : node->span->role != REPLAY_JOIN;
}

static void follow_chain(struct node *start)
{
    struct node *at = start;

    for (; !at->end && at->next && at->visitor != start; at = at->next)
        at->visitor = start;

    struct node *end = at->end ? at->end : at;
    for (at = start; at && !at->end; at = at->next)
        at->end = end;
    if (!end->waiters)
        end->waiters = g_ptr_array_new();
    g_ptr_array_add(end->waiters, start);
    end->waited_ns += still_ns(start);
    end->is_awaited |= is_urgent(start);
}

static bool is_idle(const struct graph *graph, const struct node *node)
{
    const struct replay_thread *thread = node->pace->thread;

    if ((thread->state && thread->state->activity == TRACE_IDLE) ||
        (node->span && node->span->activity == TRACE_IDLE) ||
        (node->span && awaits_input(node->span->name)))
        return true;
    if (!node->span || node->span->name->activity != TRACE_WAITING || is_sleep(node->span->name))
        return false;

    /* It sleeps on a condition. That is no hang while its process gets on, or has no ranks. */
    for (const struct node *other = graph->nodes; other < graph->nodes + graph->count; other++) {
        if (process_of(other) == process_of(node) &&
            node->until_ns - other->pace->progress_ns < SHORTEST_HANG_NS)
            return true;
    }
    return process_of(node)->rank < 0 && !graph->job->span;
}

/* Whether it stands inside the job's step, for far longer than any step has taken. */
static bool is_stuck_in_step(const struct graph *graph, const struct node *node)
{
    const struct course_job *job = graph->job;
    const struct replay_thread *thread = node->pace->thread;

    if (!job->span || !node->span || job->span->marker != MARKER_WORK ||
        (node->span->activity > TRACE_WORKING && !is_sleep(node->span->name)) ||
        node->pace != job->pacer || still_ns(node) / HANG_FACTOR < job->span->longest_ns)
        return false;
    if (node->pace->is_cut_off)
        return node->pace->open_spans >> (job->span - node->pace->spans) & 1;
    for (uint32_t depth = thread->depth; depth > 0; depth--) {
        if (thread->stack[depth].name == job->span->name)
            return true;
    }
    return false;
}

static void put_wait(struct report *report, json_t *row, const struct node *waiter)
{
    const struct pace *pace = waiter->pace;
    uint64_t lock = waiter->span->role == REPLAY_LOCK ? waiter->span->lock.address : 0;

    put_worker(report, row, "worker", pace->thread);
    put_name(row, "name", waiter->span->name);
    put_worker(report, row, "waits_for", waiter->next->pace->thread);
    if (lock && pace->lock_variable.lock == lock)
        put_name(row, "lock", pace->lock_variable.name);
    if (lock && pace->lock_site.lock == lock &&
        site_after(SITE_OF_LOCK, pace->lock_site.name->text))
        put_string(row, "site", site_after(SITE_OF_LOCK, pace->lock_site.name->text));
}

static json_t *add_finding(const struct graph *graph, const struct node *end, struct period period)
{
    struct report *report = graph->job->report;
    json_t *figures = course_finding(
        graph->job,
        (struct finding){"hung", end->waited_ns + (waits(end) ? 0 : MAX(still_ns(end), 0)),
                         .name = end->span ? end->span->name : NULL, .thread = end->pace->thread},
        period);
    json_t *waiters = json_array();

    put_int(figures, "for_ns", period.to_ns - period.from_ns);
    put_int(figures, "waiting", end->waiters ? end->waiters->len : 0);
    for (guint i = 0; end->waiters && i < MIN(end->waiters->len, MAX_LISTED); i++)
        put_wait(report, report_row(waiters), end->waiters->pdata[i]);
    json_object_set_new(figures, "waiters", waiters);
    return figures;
}

static void report_deadlock(const struct graph *graph, const struct node *end)
{
    struct period period = {INT64_MIN, INT64_MIN};
    const struct node *first = end, *at = end;
    json_t *cycle = json_array();

    do {
        period.from_ns = MAX(period.from_ns, at->pace->progress_ns);
        period.to_ns = MAX(period.to_ns, at->until_ns);
        first = MIN(first, at);
    } while ((at = at->next) != end);
    at = first;
    do {
        put_wait(graph->job->report, report_row(cycle), at);
    } while ((at = at->next) != first && json_array_size(cycle) < MAX_LISTED);

    struct node named = *first;
    named.waiters = end->waiters;
    named.waited_ns = end->waited_ns;

    json_t *figures = add_finding(graph, &named, period);
    put_string(figures, "state", "deadlocked");
    json_object_set_new(figures, "cycle", cycle);
}

static const struct trace_call *hottest_of(const struct history_total *total)
{
    const struct trace_call *hottest = NULL;
    double most_ns = 0;

    for (guint i = 0; i < total->functions->len; i++) {
        const struct trace_call *call =
            g_array_index(total->functions, struct history_function, i).call;
        double ns = history_function_ns(total, call->function, NULL);

        hottest = ns > most_ns ? call : hottest;
        most_ns = MAX(most_ns, ns);
    }
    return hottest;
}

/* Returns whether it made a finding. */
static bool report_standstill(const struct graph *graph, const struct node *node)
{
    const struct pace *pace = node->pace;
    struct period period = {pace->progress_ns, node->until_ns};
    int64_t waited_until_ns = node->until_ns;

    for (guint i = 0; node->waiters && i < node->waiters->len; i++)
        waited_until_ns = MAX(waited_until_ns, ((struct node *)node->waiters->pdata[i])->until_ns);
    if (node->is_awaited && pace->thread->exited &&
        waited_until_ns - node->until_ns >= SHORTEST_HANG_NS && still_ns(node) < SHORTEST_HANG_NS) {
        put_string(add_finding(graph, node, (struct period){node->until_ns, waited_until_ns}),
                   "state", "exited");
        return true;
    }
    /* A process may end on purpose with threads that still wait. An MPI job may not. */
    if (waits(node) || still_ns(node) < SHORTEST_HANG_NS ||
        (pace->has_exited_cleanly && process_of(node)->rank < 0) ||
        !(node->is_awaited || is_stuck_in_step(graph, node)) || is_idle(graph, node))
        return false;

    struct history_total total = history_total(&pace->history, pace->thread, period, NULL);
    g_autoptr(GArray) functions = total.functions;
    bool is_known = pace->thread->is_sampled && total.ns > 0;
    bool runs = is_known && total.sums[HISTORY_WORK] + total.sums[HISTORY_PREEMPTED] > total.ns / 2;

    /* Without steps to go by, one rank's long start-up looks the same. */
    if (runs && !graph->job->span && !was_killed(node) && still_ns(node) < 2 * SHORTEST_HANG_NS)
        return false;

    json_t *figures = add_finding(graph, node, period);
    put_string(figures, "state", runs ? "running" : is_known ? "asleep" : "unknown");
    if (runs && functions->len > 0)
        course_put_function(figures, hottest_of(&total));
    return true;
}

void hangs_conclude(const struct course_job *job)
{
    SCRATCH(struct node, nodes, job->paces->len);
    g_autoptr(GHashTable) by_rank = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) ranks = g_ptr_array_new();
    struct graph graph = {job, nodes, job->paces->len, by_rank, .ranks = ranks};
    unsigned found = 0;

    if (!course_sees_all(job))
        return;
    records_init(&graph.groups, sizeof(struct group), g_free);
    for (guint i = 0; i < graph.count; i++)
        nodes[i] = make_node(job->paces->pdata[i]);
    index_ranks(&graph);
    for (guint i = 0; i < graph.count; i++)
        nodes[i].next = has_waited_long(&nodes[i]) ? find_awaited(&graph, &nodes[i]) : NULL;
    for (guint i = 0; i < graph.count; i++) {
        if (nodes[i].next)
            follow_chain(&nodes[i]);
    }
    for (struct node *node = nodes; node < nodes + graph.count; node++) {
        if (found < MAX_HANGS && node->next && node->end == node) {
            report_deadlock(&graph, node);
            found++;
        } else if (found < MAX_HANGS && !node->next) {
            found += report_standstill(&graph, node);
        }
        g_clear_pointer(&node->waiters, g_ptr_array_unref);
    }
    records_clear(&graph.groups);
}
