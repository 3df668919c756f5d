#include "analysis/sleepers.h"

#include "libtrace/include/compare.h"

#define LITTLE 0.1           /* Of the time that the busiest thread ran. */
#define NEXT_TO_NOTHING 0.01 /* Likewise. */
#define ALL_SLEEPERS 0.15    /* Of all running time: many small threads may be doing the work. */

struct candidate {
    const struct replay_thread *thread;
    struct replay_cpu_use use;
};

static const struct cells *profile_of(const struct report *report,
                                      const struct replay_thread *thread)
{
    return ELEMENT(report->profiles, struct cells, thread->thread->index);
}

/* A rank, a member of a team or a thread with spans of work is a worker even if it is starved. */
static bool is_meant_to_work(const struct report *report, const struct replay_thread *thread)
{
    const struct cells *profile = profile_of(report, thread);

    for (const struct cell *cell = NULL; (cell = cells_next(profile, cell));) {
        const struct trace_name *name = name_of_cell(report, cell);

        if (name->activity <= TRACE_WORKING || name->activity == TRACE_COMMUNICATING ||
            is_setup(name))
            return true;
    }
    return thread->thread->worker >= 0 || thread->activity_ns[TRACE_IDLE] > 0;
}

static bool is_mostly_blocked(const struct candidate *candidate)
{
    return 2 * (candidate->use.blocked_ns + candidate->use.unknown_ns) >
           recorded_ns(candidate->thread);
}

/* Where the ranks hardly run either, what MPI's threads do at their start is not little beside it.
 */
static bool may_be_mpis_own(const struct candidate *candidate)
{
    const struct replay_thread *thread = candidate->thread;

    return thread->thread->process->rank >= 0 && !is_main(thread) &&
           (double)candidate->use.running_ns < LITTLE * (double)recorded_ns(thread);
}

static int compare_running(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return COMPARE(a->use.running_ns, b->use.running_ns);
}

/* Python's pools have threads that pass tasks and results along, and a caller that waits. */
static bool tends_a_pool(const char *name)
{
    static const char *const starts[] = {
        "Pool._handle_results (multiprocessing/",
        "Pool._handle_tasks (multiprocessing/",
        "Pool._handle_workers (multiprocessing/",
        "Queue._feed (multiprocessing/",
        "main (multiprocessing/forkserver.py:",
        "main (multiprocessing/resource_tracker.py:",
        "_ExecutorManagerThread.run (concurrent/",
        "ApplyResult.wait (multiprocessing/",
        "BaseProcess.join (multiprocessing/",
        "IMapIterator.next (multiprocessing/",
        "Executor.__exit__ (concurrent/",
        "Future.result (concurrent/",
        "as_completed (concurrent/",
        "wait (concurrent/",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        if (*name == *starts[i] && g_str_has_prefix(name, starts[i]))
            return true;
    }
    return false;
}

static bool has_tended_a_pool(const struct report *report, const struct replay_thread *thread)
{
    const struct cells *profile = profile_of(report, thread);

    for (const struct cell *cell = NULL; (cell = cells_next(profile, cell));) {
        if (tends_a_pool(name_of_cell(report, cell)->text))
            return true;
    }
    return false;
}

static int64_t working_ns(const struct replay_thread *thread)
{
    return thread->activity_ns[TRACE_WORKING];
}

static void find_tenders(const struct report *report, const GPtrArray *threads,
                         GHashTable *sleepers)
{
    int64_t most_ns = 0;

    for (guint i = 0; i < threads->len; i++)
        most_ns = MAX(most_ns, working_ns(threads->pdata[i]));
    for (guint i = 0; i < threads->len; i++) {
        const struct replay_thread *thread = threads->pdata[i];
        const bool is_rank = thread->thread->process->rank >= 0 && is_main(thread);

        if (!is_rank && working_ns(thread) < MIN(most_ns, recorded_ns(thread)) / 2 &&
            has_tended_a_pool(report, thread))
            g_hash_table_add(sleepers, (void *)thread);
    }
}

void sleepers_find(struct report *report, const GPtrArray *threads, GHashTable *sleepers)
{
    g_autoptr(GArray) candidates = ZEROED_ARRAY(struct candidate);
    double most_ns = 0, allowance_ns = 0;
    bool has_ranks = false;

    find_tenders(report, threads, sleepers);
    for (guint i = 0; i < threads->len; i++) {
        struct candidate candidate = {threads->pdata[i], replay_cpu_use(threads->pdata[i])};

        if (!candidate.thread->is_sampled)
            continue;
        g_array_append_val(candidates, candidate);
        most_ns = MAX(most_ns, (double)candidate.use.running_ns);
        allowance_ns += ALL_SLEEPERS * (double)candidate.use.running_ns;
        has_ranks |= candidate.thread->thread->process->rank >= 0;
    }
    g_array_sort(candidates, compare_running);
    for (guint i = 0; i + 1 < candidates->len; i++) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        double running_ns = (double)candidate->use.running_ns;
        bool sleeps = is_mostly_blocked(candidate);
        bool is_launcher = sleeps && has_ranks && candidate->thread->thread->process->rank < 0;
        bool is_small = running_ns <= allowance_ns &&
                        (running_ns < (sleeps ? LITTLE : NEXT_TO_NOTHING) * most_ns ||
                         (sleeps && may_be_mpis_own(candidate)));

        if ((is_launcher || is_small) && !is_meant_to_work(report, candidate->thread)) {
            g_hash_table_add(sleepers, (void *)candidate->thread);
            allowance_ns -= is_launcher ? 0 : running_ns;
        }
    }
}

bool sleepers_is_unseen(const struct replay_thread *thread, bool among_ranks)
{
    return among_ranks && !thread->is_sampled && !replay_shows_work(thread) &&
           (thread->thread->process->rank < 0 || !is_main(thread));
}

GPtrArray *threads_by_job(const struct trace_jobs *jobs, const GPtrArray *threads)
{
    GPtrArray *by_job = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

    while (by_job->len < jobs_count(jobs))
        g_ptr_array_add(by_job, g_ptr_array_new());
    for (guint i = 0; i < threads->len; i++) {
        const struct replay_thread *thread = threads->pdata[i];
        const struct trace_job *job = jobs_of(jobs, thread->thread->process);

        if (job)
            g_ptr_array_add(by_job->pdata[job->index], (void *)thread);
    }
    return by_job;
}
