/* Makes a finding of each suspect that is worth one, with what mending it would gain. */
#include "analysis/gpu.h"
#include "analysis/lanes.h"
#include "analysis/locks.h"
#include "analysis/suspects.h"

#define SMALLEST_CERTAIN 0.05   /* Of the run, for one thread and a function that is no chance. */
#define SMALLEST 0.1            /* For all else. */
#define SMALLEST_PREEMPTED 0.15 /* Where all cores are in use, the tracer itself takes some. */
#define SMALLEST_NS 5000000
#define MAINLY 0.75
#define SATURATED 0.6 /* One that works for less holds no other back. */

/* ---- Gains ---- */

/* The threads behind a suspect. */
struct culprits {
    GHashTable *notable;
    double leader_share; /* Of the loss. */
};

static struct culprits culprits_of(const struct suspect *suspect)
{
    struct culprits culprits = {g_hash_table_new(NULL, NULL), 0};
    trace_sum leader_ns = suspect->leader_ns;

    g_hash_table_add(culprits.notable, (void *)thread_of(suspect));
    for (guint i = 0; suspect->members && i < suspect->members->len; i++) {
        const struct suspect *member = suspect->members->pdata[i];

        if (thread_of(member) == thread_of(suspect))
            leader_ns += member->leader_ns;
        else if (4 * member->leader_ns > suspect->leader_ns)
            g_hash_table_add(culprits.notable, (void *)thread_of(member));
    }
    culprits.leader_share =
        lost_by(suspect) > 0 ? ratio((double)leader_ns, (double)lost_by(suspect)) : 1;
    return culprits;
}

/* The most workers that it had at once. */
static guint team_of(const struct report_job *job)
{
    g_autofree guint *lanes = g_new(guint, job->workers->len + 1);
    const guint count = lanes_assign(job, lanes);

    return MAX(count, 1);
}

/* What a job's losses are measured against. */
struct yardstick {
    guint team, cores; /* The second is 0 if it is unknown. */
    int64_t elapsed_ns;
    int64_t undisturbed_ns; /* Without pre-emption, which would hide all else on a busy host. */
    trace_sum runnable_ns;  /* In which workers had a core, or wanted one. */
    trace_sum untraced_ns;  /* In which they were blocked, and no thread seemed to wake them. */
};

/* Of all its hosts. Each has a ring for each core. */
static guint cores_of(const struct report *report, const struct report_job *job)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    struct trace_summary summary;
    guint cores = 0;

    for (guint i = 0; i < job->workers->len; i++)
        g_hash_table_add(hosts, (void *)worker_of(job, i)->thread->process->stream->host);
    trace_summarize(replay_reader(report->replay), &summary);
    for (uint32_t i = 0; i < summary.stream_count; i++) {
        const struct trace_stream *stream = trace_stream_at(replay_reader(report->replay), i);

        if (stream->is_sampler || !g_hash_table_remove(hosts, stream->host))
            continue;
        for (uint32_t ring = 0; ring < stream->ring_count; ring++)
            cores += stream->rings[ring].cpu >= 0;
    }
    return g_hash_table_size(hosts) ? 0 : cores;
}

static struct yardstick *measure(const struct report *report, const struct report_job *job,
                                 const struct suspect *preempted)
{
    struct yardstick *yardstick = g_new(struct yardstick, 1);
    trace_sum preempted_ns = 0;

    *yardstick =
        (struct yardstick){team_of(job), cores_of(report, job), .elapsed_ns = job->elapsed_ns};
    for (guint i = 0; i < job->workers->len; i++) {
        const struct worker *worker = &g_array_index(job->workers, struct worker, i);
        const struct replay_cpu_use use = replay_cpu_use(worker->thread);

        /* A rank that is done early waits in MPI_Finalize, which the job's time leaves out. */
        yardstick->elapsed_ns =
            MAX(yardstick->elapsed_ns, recorded_ns(worker->thread) - worker->setup_ns);
        preempted_ns += replay_cpu_split(worker->thread).ns[TRACE_CPU_PREEMPTED];
        yardstick->runnable_ns += use.running_ns + use.preempted_ns;
    }
    if (preempted)
        preempted_ns = MAX(preempted_ns, lost_by(preempted));
    yardstick->undisturbed_ns = (int64_t)MAX(yardstick->elapsed_ns - preempted_ns / yardstick->team,
                                             yardstick->elapsed_ns / 10);
    return yardstick;
}

/* A run lasts at least as long as the work of any thread that the mending does not touch. */
static int64_t room_to_gain(const struct suspect *suspect, const struct culprits *culprits,
                            int64_t elapsed_ns)
{
    int64_t most_ns = 0;

    for (guint i = 0; i < suspect->job->workers->len; i++) {
        if (!g_hash_table_contains(culprits->notable, worker_of(suspect->job, i)))
            most_ns = MAX(most_ns, useful_ns(worker_of(suspect->job, i)));
    }
    return MAX(elapsed_ns - most_ns, 0);
}

/* How long the busiest of the other workers had work to do. */
static int64_t busiest_other_ns(const struct suspect *suspect, const struct culprits *culprits)
{
    int64_t most_ns = 0;

    for (guint i = 0; i < suspect->job->workers->len; i++) {
        if (!g_hash_table_contains(culprits->notable, worker_of(suspect->job, i)))
            most_ns = MAX(most_ns, ready_ns(worker_of(suspect->job, i)));
    }
    return most_ns;
}

/* What a worker lost on average. A culprit that works loses nothing itself. With a selection, it
 * may be no worker at all. */
static trace_sum mean_loss(struct report *report, const struct suspect *suspect, guint team)
{
    const enum cause_kind kind = kind_of(suspect->cause);
    const bool is_among = kind >= CAUSE_LATE && report_is_worker(report, thread_of(suspect));
    const trace_sum ns = lost_by(suspect) / MAX(team - is_among, 1);

    return kind == CAUSE_BOTTLENECK ? MAX(ns, suspect->longest_waiter_ns) : ns;
}

/* ---- Findings ---- */

/* A rank is compared with ranks, and not with their teams. */
static bool is_peer(const struct replay_thread *thread, const struct replay_thread *other)
{
    return other != thread &&
           (thread->thread->process->rank < 0 || is_main(thread) == is_main(other));
}

/* Without samples: the span of work in which it spent longer than its peers. */
static void put_excess_span(struct report *report, json_t *figures, const struct suspect *suspect,
                            guint peers)
{
    const struct replay_thread *thread = thread_of(suspect);
    const struct cells *own = ELEMENT(report->profiles, struct cells, thread->thread->index);
    trace_sum best_ns = suspect->leader_ns / (4 * MAX(peers, 1));

    for (const struct cell *cell = NULL; (cell = cells_next(own, cell));) {
        trace_sum others_ns = 0;

        if (name_of_cell(report, cell)->activity > TRACE_WORKING || cell->self <= best_ns ||
            name_of_cell(report, cell) == suspect->cause->key.name)
            continue;
        for (guint i = 0; i < suspect->job->workers->len; i++) {
            const struct replay_thread *other = worker_of(suspect->job, i);
            const struct cell *theirs =
                other->thread->index < report->profiles->len && is_peer(thread, other)
                    ? cells_find(
                          &g_array_index(report->profiles, struct cells, other->thread->index),
                          cell->key)
                    : NULL;

            others_ns += theirs ? theirs->self / peers : 0;
        }
        if (cell->self - others_ns > best_ns) {
            best_ns = cell->self - others_ns;
            put_name(figures, "span", name_of_cell(report, cell));
            put_int(figures, "function_ns", cell->self);
            put_int(figures, "others_function_ns", others_ns);
        }
    }
}

static void explain_work(struct report *report, json_t *figures, const struct suspect *suspect)
{
    const struct replay_thread *thread = thread_of(suspect);
    trace_sum others_ns = 0;
    guint peers = 0;

    for (guint i = 0; i < suspect->job->workers->len; i++) {
        if (is_peer(thread, worker_of(suspect->job, i))) {
            others_ns += useful_ns(worker_of(suspect->job, i));
            peers++;
        }
    }
    others_ns /= MAX(peers, 1);
    put_int(figures, "sender_ns", suspect->by_way[WAY_SENDER]);
    put_int(figures, "receiver_ns", suspect->by_way[WAY_RECEIVER]);
    put_int(figures, "collective_ns", suspect->by_way[WAY_COLLECTIVE]);
    put_int(figures, "longest_waiter_ns", suspect->longest_waiter_ns);
    put_real(figures, "busy_share", busy_share(thread));
    put_if_known(figures, "working_ns", recorded_ns(thread) > 0, useful_ns(thread));
    put_if_known(figures, "others_working_ns", recorded_ns(thread) > 0 && peers > 0, others_ns);
    put_flag(figures, "works_more",
             others_ns > 0 && 10 * (trace_sum)useful_ns(thread) > 11 * others_ns);
    if (suspect->code.function)
        hot_code_put(report, figures, &suspect->code);
    else
        put_excess_span(report, figures, suspect, peers);
}

/* The span or state of this activity in which the thread spent most time. */
static const struct trace_name *place_of(struct report *report, const struct replay_thread *thread,
                                         enum trace_activity activity)
{
    const struct cells *own = ELEMENT(report->profiles, struct cells, thread->thread->index);
    g_autoptr(GPtrArray) states = ledger_sorted(&report->states);
    const struct trace_name *best = NULL;
    trace_sum best_ns = 0;

    for (const struct cell *cell = NULL; (cell = cells_next(own, cell));) {
        const struct trace_name *name = name_of_cell(report, cell);

        if (name->activity == activity && cell->self > best_ns && !is_setup(name)) {
            best = name;
            best_ns = cell->self;
        }
    }
    for (guint i = 0; i < states->len; i++) {
        const struct ledger_entry *state = states->pdata[i];

        if (state->key.name->activity == activity && state->total_ns > best_ns)
            return state->key.name;
    }
    return best;
}

static const struct {
    const char *name;
    enum trace_activity activity;
} kinds[CAUSE_KINDS] = {
    [CAUSE_PREEMPTED] = {.name = "preempted"},
    [CAUSE_ASLEEP] = {.name = "blocked"},
    [CAUSE_IO] = {"io", TRACE_IO},
    [CAUSE_GPU] = {.name = "gpu_wait"},
    [CAUSE_RUNTIME] = {"runtime", TRACE_RUNTIME},
    [CAUSE_COMMUNICATING] = {"communicating", TRACE_COMMUNICATING},
    [CAUSE_WAITING] = {.name = "waiting"},
    [CAUSE_IDLE] = {.name = "idle"},
    [CAUSE_LATE] = {.name = "late"},
    [CAUSE_IMBALANCE] = {.name = "imbalance"},
    [CAUSE_SERIAL] = {.name = "serial"},
    [CAUSE_LAST] = {.name = "last_to_finish"},
    [CAUSE_BOTTLENECK] = {.name = "slow_stage"},
    [CAUSE_LOCK] = {.name = "lock"},
};

static const struct trace_name *name_of(struct report *report, const struct suspect *suspect)
{
    const enum cause_kind kind = kind_of(suspect->cause);

    if (kinds[kind].activity)
        return place_of(report, thread_of(suspect), kinds[kind].activity);
    if (suspect->cause->key.name || kind < CAUSE_LATE)
        return suspect->cause->key.name;
    return suspect->largest_charge->key.name;
}

/* What a thread was running, as far as its past still tells. */
static void put_own_code(struct report *report, json_t *figures, const struct replay_thread *thread)
{
    const struct past *samples = &blame_timeline(report->blame, thread)->samples;
    struct cells stacks = {0};

    for (uint32_t i = 0; i < samples->count; i++) {
        const struct trace_call *call = samples->pieces[i].what;

        cells_get(&stacks, cells_key_of_index(0, call->index))->total += samples->pieces[i].ns;
    }

    const struct code code = hot_code_choose(report, &stacks, 1);
    if (code.function)
        hot_code_put(report, figures, &code);
    cells_clear(&stacks);
}

static bool is_guess(const struct suspect *suspect)
{
    return suspect->by_way[WAY_GUESSED] >= suspect->by_way[WAY_SIGNAL];
}

/* The kind of finding, or NULL for none. Waits for a signal, and those that only the sampler saw,
 * do not say what they are for. That shows in who caused them. */
static const char *judge(const struct suspect *suspect, const struct culprits *culprits,
                         const struct yardstick *yardstick)
{
    const enum cause_kind kind = kind_of(suspect->cause);
    const guint count = g_hash_table_size(culprits->notable);
    const double cores =
        ratio((double)suspect->job->activity_ns[TRACE_WORKING], (double)yardstick->undisturbed_ns);
    const double wanted_cores = ratio((double)(suspect->job->activity_ns[TRACE_WORKING] +
                                               suspect->job->activity_ns[ACCOUNT_PREEMPTED]),
                                      (double)yardstick->elapsed_ns);

    if (kind != CAUSE_BOTTLENECK)
        return kinds[kind].name;
    /* Where many such waits had no waker, the others may have had one only by chance. */
    if (is_guess(suspect) &&
        2 * yardstick->untraced_ns > MAX(lost_by(suspect), suspect->longest_waiter_ns))
        return NULL;
    /* Threads that keep just one core busy between them take turns. */
    if (count > 1 && wanted_cores < 1 + SATURATED)
        return MAX(cores, wanted_cores) > SATURATED ? "blocked" : NULL;
    /* A pool that keeps most of the workers busy is as it should be. */
    if (count > 1 && 2 * count > yardstick->team)
        return NULL;
    return busy_share(thread_of(suspect)) >= SATURATED ? kinds[kind].name : NULL;
}

/* Threads that wait for one of their own kind, which runs the same code, are at a barrier. */
static bool is_barrier_by_hand(const struct report *report, const struct suspect *suspect)
{
    const struct ledger_entry *charge = suspect->largest_charge;

    if (kind_of(suspect->cause) != CAUSE_BOTTLENECK || !charge->key.thread ||
        charge->key.thread->process != thread_of(suspect)->process)
        return false;
    return (!charge->key.name || g_str_has_prefix(charge->key.name->text, "pthread_cond")) &&
           hot_code_is_shared(report, &suspect->contrast.stacks);
}

/* If it is the main thread that they wait for, in code that they never run, they are its team. */
static const char *kind_at_barrier(const struct suspect *suspect)
{
    const bool is_alone = suspect->code.function && suspect->code.others_ns <= 0;

    return kinds[is_alone && is_main(thread_of(suspect)) ? CAUSE_SERIAL : CAUSE_IMBALANCE].name;
}

static void explain(struct report *report, json_t *figures, const struct suspect *suspect)
{
    const enum cause_kind kind = kind_of(suspect->cause);

    put_int(figures, "own_ns", suspect->own_ns);
    put_int(figures, "waited_ns", suspect->waits.total_ns);
    put_int(figures, "leader_ns", suspect->cause->total_ns);
    put_flag(figures, "is_region", kind == CAUSE_IMBALANCE && suspect->cause->key.name);
    put_flag(figures, "is_guess", is_guess(suspect));
    put_flag(figures, "has_others", suspect->has_others);
    if (kind == CAUSE_LOCK) {
        locks_describe(figures, suspect->cause->key.detail, thread_of(suspect));
        if (suspect->code.function)
            hot_code_put(report, figures, &suspect->code);
    } else if (kind == CAUSE_GPU) {
        gpu_explain_waits(report, figures, thread_of(suspect));
    } else if (kind == CAUSE_PREEMPTED) {
        put_own_code(report, figures, thread_of(suspect));
    } else if (kind >= CAUSE_LATE) {
        explain_work(report, figures, suspect);
    }
}

/* Where one thread is to blame, all the time in which anyone waited for it may be won. */
static trace_sum gain_of(const struct report *report, const struct suspect *suspect,
                         const struct culprits *culprits, const struct yardstick *yardstick,
                         trace_sum mean_ns)
{
    /* A thread that naps beside a busy one does not make the run longer. */
    if (kind_of(suspect->cause) == CAUSE_ASLEEP && report->has_sampler)
        return MIN(mean_ns, yardstick->elapsed_ns - busiest_other_ns(suspect, culprits));
    if (kind_of(suspect->cause) < CAUSE_LATE)
        return MIN(mean_ns, yardstick->elapsed_ns);

    const int64_t room_ns = room_to_gain(suspect, culprits, yardstick->elapsed_ns);
    const trace_sum held_ns = culprits->leader_share >= MAINLY ? suspect->waits.amount : 0;

    /* Without a sampler, the others' work may have been waiting. */
    if (!report->has_sampler)
        return MIN(MAX(mean_ns, held_ns), yardstick->elapsed_ns);
    if (kind_of(suspect->cause) == CAUSE_LOCK)
        return MIN(MAX(mean_ns, MIN(held_ns, room_ns)), yardstick->elapsed_ns);
    return MIN(MAX(mean_ns, held_ns), room_ns);
}

/* With more workers than cores, pre-emption cannot be avoided, and the work still has to be done.
 */
static trace_sum gain_if_crowded(const struct suspect *suspect, const struct yardstick *yardstick)
{
    return MAX(yardstick->elapsed_ns - suspect->job->activity_ns[TRACE_WORKING] / yardstick->cores,
               1);
}

static void report_suspect(struct report *report, const struct suspect *suspect,
                           const struct yardstick *yardstick)
{
    const enum cause_kind kind = kind_of(suspect->cause);
    const trace_sum mean_ns = mean_loss(report, suspect, yardstick->team);

    if ((double)MAX(mean_ns, suspect->waits.amount) <
        MAX(SMALLEST_CERTAIN * (double)yardstick->undisturbed_ns, SMALLEST_NS))
        return;

    const struct culprits culprits = culprits_of(suspect);
    const char *name = judge(suspect, &culprits, yardstick);
    const bool is_certain = suspect->code.is_certain && culprits.leader_share >= MAINLY;
    trace_sum gain_ns = gain_of(report, suspect, &culprits, yardstick, mean_ns);
    const bool takes_turns = kind == CAUSE_BOTTLENECK && name != kinds[kind].name;
    /* On a busy host, pre-emption blurs all but these. */
    const bool is_clear = is_certain || takes_turns ||
                          (kind == CAUSE_ASLEEP && suspect->cause->key.name) || kind == CAUSE_IO;
    const double least = is_certain                ? SMALLEST_CERTAIN
                         : kind == CAUSE_PREEMPTED ? SMALLEST_PREEMPTED
                                                   : SMALLEST;
    const double run_ns = (double)(is_clear ? yardstick->undisturbed_ns : yardstick->elapsed_ns);

    /* A stage holds the others back only until it is as quick as the next slowest. */
    if (kind == CAUSE_BOTTLENECK && !takes_turns && report->has_sampler &&
        report_is_worker(report, thread_of(suspect)))
        gain_ns = MIN(gain_ns, ready_ns(thread_of(suspect)) - busiest_other_ns(suspect, &culprits));
    g_hash_table_unref(culprits.notable);
    if (!name || (double)gain_ns < MAX(least * run_ns, SMALLEST_NS))
        return;

    const bool is_crowded =
        kind == CAUSE_PREEMPTED && yardstick->cores && yardstick->team > yardstick->cores &&
        yardstick->runnable_ns > (trace_sum)yardstick->cores * yardstick->elapsed_ns;
    if (is_crowded)
        gain_ns = MIN(gain_ns, gain_if_crowded(suspect, yardstick));

    const struct ledger_entry *worst = kind < CAUSE_LATE ? suspect->cause : &suspect->waits;
    json_t *figures = report_finding(
        report,
        &(struct finding){
            !takes_turns && is_barrier_by_hand(report, suspect) ? kind_at_barrier(suspect) : name,
            MAX(lost_by(suspect), suspect->longest_waiter_ns), worst->count ? worst : NULL,
            name_of(report, suspect), thread_of(suspect), gain_ns});

    if (is_crowded)
        put_int(figures, "cores", yardstick->cores);
    put_flag(figures, "takes_turns", takes_turns);
    put_real(figures, "caused_share", culprits.leader_share);
    put_int(figures, "workers", yardstick->team);
    put_real(
        figures, "busy_workers",
        ratio((double)suspect->job->activity_ns[TRACE_WORKING], (double)yardstick->elapsed_ns));
    explain(report, figures, suspect);
}

static struct yardstick *yardstick_of(GHashTable *yardsticks, const struct suspect *suspect)
{
    return g_hash_table_lookup(yardsticks, suspect->job);
}

static void conclude(void *state, struct report *report)
{
    g_autoptr(GPtrArray) suspects = suspects_list(report);
    g_autoptr(GHashTable) yardsticks = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    (void)state;
    for (guint i = 0; i < suspects->len; i++) {
        const struct suspect *suspect = suspects->pdata[i];

        if (kind_of(suspect->cause) == CAUSE_PREEMPTED)
            g_hash_table_insert(yardsticks, (void *)suspect->job,
                                measure(report, suspect->job, suspect));
    }
    for (guint i = 0; i < suspects->len; i++) {
        const struct suspect *suspect = suspects->pdata[i];

        if (!g_hash_table_contains(yardsticks, suspect->job))
            g_hash_table_insert(yardsticks, (void *)suspect->job,
                                measure(report, suspect->job, NULL));
        if (kind_of(suspect->cause) == CAUSE_ASLEEP && !suspect->cause->key.name)
            yardstick_of(yardsticks, suspect)->untraced_ns = suspect->own_ns;
    }
    for (guint i = 0; i < suspects->len; i++)
        report_suspect(report, suspects->pdata[i], yardstick_of(yardsticks, suspects->pdata[i]));
}

const struct analysis causes_analysis = {.conclude = conclude};
