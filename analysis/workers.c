/* Which threads are the workers of each job, and how they spent their time. */
#include "analysis/analysis.h"
#include "analysis/sleepers.h"
#include "libtrace/include/compare.h"
#include "libtrace/include/gpu.h"

enum { MAX_LISTED = 16384 };

static void on_join(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct report *report = context;

    ledger_add(&report->joins, (struct ledger_key){.thread = thread, .number = span->activity},
               span->entered_ns, span->self_ns);
}

/* What a thread spent in other adapters' calls inside MPI_Init and MPI_Finalize. */
struct nested {
    int64_t waiting_ns, io_ns;
};

static void add_nested(GArray *all, const struct replay_thread *thread,
                       const struct replay_span *span, int sign)
{
    if (span->name->text[0] != 'M' || !is_setup(span->name))
        return;

    struct nested *nested = ELEMENT(all, struct nested, thread->thread->index);
    nested->waiting_ns += sign * thread->activity_ns[TRACE_WAITING];
    nested->io_ns += sign * thread->activity_ns[TRACE_IO];
}

static void on_enter_runtime(void *context, struct replay_thread *thread, struct replay_span *span)
{
    add_nested(context, thread, span, -1);
}

static void on_leave_runtime(void *context, struct replay_thread *thread, struct replay_span *span)
{
    add_nested(context, thread, span, 1);
}

static void *start(struct report *report)
{
    GArray *nested = REPORT_ARRAY(report, struct nested, NULL);

    replay_add(report->replay, &(struct replay_consumer){.context = nested,
                                                         .roles = REPLAY_ALL,
                                                         .activities = REPLAY_BIT(TRACE_RUNTIME),
                                                         .enter = on_enter_runtime,
                                                         .leave = on_leave_runtime});
    replay_add(report->replay, &(struct replay_consumer){.context = report,
                                                         .roles = REPLAY_BIT(REPLAY_JOIN),
                                                         .leave = on_join});
    return nested;
}

bool is_setup(const struct trace_name *name)
{
    return g_str_equal(name->text, "MPI_Init") || g_str_equal(name->text, "MPI_Init_thread") ||
           is_mpi_finalize(name);
}

static int64_t setup_time(struct report *report, const struct replay_thread *thread)
{
    const struct cells *profile = ELEMENT(report->profiles, struct cells, thread->thread->index);
    int64_t sum = 0;

    for (const struct cell *cell = NULL; (cell = cells_next(profile, cell));) {
        const struct trace_name *name = name_of_cell(report, cell);

        if (name->activity == TRACE_RUNTIME && is_setup(name))
            sum += cell->self;
    }
    return MIN(sum, thread->activity_ns[TRACE_RUNTIME]);
}

static int64_t join_time(const struct report *report, const struct replay_thread *thread)
{
    const struct ledger_entry *joins =
        ledger_find(&report->joins, (struct ledger_key){.thread = thread, .number = TRACE_WAITING});

    return joins ? MIN(joins->total_ns, thread->activity_ns[TRACE_WAITING]) : 0;
}

static void enrol(struct report *report, struct report_job *job, const struct replay_thread *thread,
                  const struct nested *nested)
{
    int64_t own_setup_ns = setup_time(report, thread);
    struct worker worker = {thread, own_setup_ns + nested->waiting_ns + nested->io_ns};
    struct account account = account_of(thread);

    g_array_append_val(job->workers, worker);
    *ELEMENT(report->is_worker, bool, thread->thread->index) = true;
    job->setup_ns = MAX(job->setup_ns, worker.setup_ns);
    job->worker_ns += recorded_ns(thread);
    report->spinning_ns += account.spinning_ns;
    report->polling_ns += account.polling_ns;
    report->unmarked_wait_ns += account.unmarked_wait_ns;
    account.ns[TRACE_RUNTIME] -= own_setup_ns;
    account.ns[TRACE_IO] -= nested->io_ns;
    account.ns[TRACE_WAITING] -=
        MIN(join_time(report, thread) + nested->waiting_ns, thread->activity_ns[TRACE_WAITING]);
    for (int part = TRACE_WORKING; part < ACCOUNT_PARTS; part++)
        job->activity_ns[part] += account.ns[part];
}

static bool only_joins(const struct report *report, const struct replay_thread *thread)
{
    return (double)join_time(report, thread) >= OVERSEER_SHARE * (double)recorded_ns(thread);
}

/* From its first thread's start to its last one's end, without what the selection leaves out. */
static void time_job(struct report *report, struct report_job *job, const GPtrArray *threads,
                     bool by_workers)
{
    int64_t longest_ns = 0, left_out_ns = 0;

    job->from_ns = INT64_MAX;
    for (guint i = 0; i < threads->len; i++) {
        const struct replay_thread *thread = threads->pdata[i];
        int64_t life_ns = MIN(thread->now_ns, report->totals.last_ns) - thread->first_ns;

        if (by_workers && job->workers->len > 0 && !report_is_worker(report, thread))
            continue;
        job->from_ns = MIN(job->from_ns, thread->first_ns);
        job->to_ns = MAX(job->to_ns, thread->first_ns + life_ns);
        if (recorded_ns(thread) > longest_ns) {
            longest_ns = recorded_ns(thread);
            left_out_ns = MAX(life_ns - longest_ns, 0);
        }
    }
    job->elapsed_ns = report->totals.selected_ns;
    if (report->jobs->len > 1 || (by_workers && job->workers->len < threads->len))
        job->elapsed_ns = MIN(job->elapsed_ns, job->to_ns - job->from_ns - left_out_ns);
    job->elapsed_ns = MAX(job->elapsed_ns - job->setup_ns, 0);
}

/* Returns how many of the job's threads are unseen. */
static guint staff(struct report *report, const struct trace_job *found, const GPtrArray *threads,
                   GArray *nested, GHashTable *sleepers)
{
    struct report_job *job = ELEMENT(report->jobs, struct report_job, found->index);
    guint unseen = 0;

    *job = (struct report_job){.id = found->id,
                               .leader = found->leader,
                               .workers = REPORT_ARRAY(report, struct worker, NULL)};
    sleepers_find(report, threads, sleepers);
    for (guint i = 0; i < threads->len; i++) {
        const struct replay_thread *thread = threads->pdata[i];

        if (only_joins(report, thread) || g_hash_table_contains(sleepers, thread))
            continue;
        if (sleepers_is_unseen(thread, found->has_ranks)) {
            g_hash_table_add(sleepers, (void *)thread);
            unseen++;
        } else {
            enrol(report, job, thread, ELEMENT(nested, struct nested, thread->thread->index));
        }
    }
    time_job(report, job, threads, found->has_ranks);
    g_array_append_vals(report->workers, job->workers->data, job->workers->len);
    report->worker_ns += job->worker_ns;
    for (int part = TRACE_WORKING; part < ACCOUNT_PARTS; part++)
        report->activity_ns[part] += job->activity_ns[part];
    return unseen;
}

static void staff_jobs(struct report *report, const GPtrArray *threads, GArray *nested,
                       GHashTable *sleepers)
{
    guint unseen = 0;

    report->job_list = report_own(report, jobs_find(report->replay), (GDestroyNotify)jobs_free);
    report->jobs = g_array_set_size(REPORT_ARRAY(report, struct report_job, NULL),
                                    jobs_count(report->job_list));
    report->is_worker = REPORT_ARRAY(report, bool, NULL);

    g_autoptr(GPtrArray) by_job = threads_by_job(report->job_list, threads);
    for (guint i = 0; i < by_job->len; i++) {
        const GPtrArray *own = by_job->pdata[i];

        if (own->len > 0)
            unseen += staff(report, jobs_at(report->job_list, i), own, nested, sleepers);
    }
    if (unseen > 0)
        put_int(report_unknown(report, "workers", "unseen_threads"), "count", unseen);
}

struct report_job *report_job_of(const struct report *report, const struct replay_thread *thread)
{
    const struct trace_job *job = jobs_of(report->job_list, thread->thread->process);

    return job ? &g_array_index(report->jobs, struct report_job, job->index) : NULL;
}

/* The index only breaks ties, since it depends on where reading began. */
static int compare_processes(const struct trace_process *a, const struct trace_process *b)
{
    return g_strcmp0(a->stream->host, b->stream->host) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->index, b->index);
}

static int compare_threads(const void *left, const void *right)
{
    const struct trace_thread *a = (*(const struct replay_thread *const *)left)->thread;
    const struct trace_thread *b = (*(const struct replay_thread *const *)right)->thread;

    return COMPARE(a->process->shown_job, b->process->shown_job) ?: COMPARE(a->process->rank, b->process->rank) ?: compare_processes(a->process, b->process) ?: COMPARE(a->worker, b->worker) ?: COMPARE(a->tid, b->tid);
}

GPtrArray *report_threads(const struct report *report)
{
    GPtrArray *threads = g_ptr_array_new();

    for (uint32_t i = 0; i < replay_thread_count(report->replay); i++) {
        struct replay_thread *thread = replay_thread_at(report->replay, i);

        if (thread && recorded_ns(thread) > 0 && !gpu_is_recorder(thread->thread))
            g_ptr_array_add(threads, thread);
    }
    g_ptr_array_sort(threads, compare_threads);
    return threads;
}

static void conclude(void *state, struct report *report)
{
    g_autoptr(GPtrArray) threads = report_threads(report);
    json_t *list = report_list(report, "workers");
    g_autoptr(GHashTable) sleepers = g_hash_table_new(NULL, NULL);

    staff_jobs(report, threads, state, sleepers);
    for (guint i = 0; i < MIN(threads->len, MAX_LISTED); i++) {
        const struct replay_thread *thread = threads->pdata[i];
        const struct report_job *job = report_job_of(report, thread);
        bool sleeps = (thread->is_sampled || replay_shows_work(thread)) &&
                      g_hash_table_contains(sleepers, thread);
        json_t *row = report_row(list);
        struct account account = account_of(thread);
        trace_sum activity_ns[ACCOUNT_PARTS];
        for (int part = 0; part < ACCOUNT_PARTS; part++)
            activity_ns[part] = account.ns[part];
        put_identity(report, row, thread);
        put_activities(row, activity_ns);
        if (job && report->jobs->len > 1)
            put_job_id(row, "job", job->id);
        put_int(row, "spinning_ns", account.spinning_ns);
        put_int(row, "polling_ns", account.polling_ns);
        put_bool(row, "is_worker", report_is_worker(report, thread));
        put_bool(row, "only_joins", only_joins(report, thread));
        put_bool(row, "only_sleeps", sleeps);
        put_cpu_use(row, thread);
    }
    if (threads->len > MAX_LISTED) {
        json_t *note = report_limit(report, "workers", "workers_cut");

        put_int(note, "count", threads->len);
        put_int(note, "limit", MAX_LISTED);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    partial_by_thread(partial, state);
    merge_ledger(partial, &report->joins);
}

const struct analysis workers_analysis = {start, conclude, merge};
