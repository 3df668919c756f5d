/* How each worker spent its time, and the efficiencies of the POP methodology. */
#include <math.h>

#include "analysis/analysis.h"
#include "analysis/hot_code.h"
#include "analysis/sleepers.h"
#include "libtrace/include/compare.h"

enum { MAX_LISTED = 16384 };
#define OVERSEER_SHARE 0.95 /* A thread that spends this much in joins is not a worker. */
#define WIDEST_DOUBT 0.02   /* An efficiency that is less certain is only given as a range. */
#define SIDE_BY_SIDE 0.75   /* Workers that live for less of the run are worth a remark. */
#define SAME_START 0.1      /* Of the last worker's life. */

static void on_join(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct report *report = context;

    ledger_add(&report->joins, (struct ledger_key){.thread = thread, .number = span->activity},
               span->entered_ns, span->self_ns);
    ledger_add(&report->joins, (struct ledger_key){.name = span->name}, span->entered_ns,
               span->self_ns);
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
           g_str_equal(name->text, "MPI_Finalize");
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

static void enrol(struct report *report, const struct replay_thread *thread,
                  const struct nested *nested)
{
    int64_t own_setup_ns = setup_time(report, thread);
    struct worker worker = {thread, own_setup_ns + nested->waiting_ns + nested->io_ns};
    struct account account = account_of(thread);

    g_array_append_val(report->workers, worker);
    report->worker_ns += recorded_ns(thread);
    report->polling_ns += polling_time(report, thread);
    report->unmarked_wait_ns += account.unmarked_wait_ns;
    for (int part = TRACE_WORKING; part < ACCOUNT_PARTS; part++)
        report->activity_ns[part] += account.ns[part];
    report->activity_ns[TRACE_RUNTIME] -= own_setup_ns;
    report->activity_ns[TRACE_IO] -= nested->io_ns;
    report->activity_ns[TRACE_WAITING] -=
        MIN(join_time(report, thread) + nested->waiting_ns, thread->activity_ns[TRACE_WAITING]);
}

static void put_efficiency(json_t *efficiency, const char *key, double counted, double least,
                           double most)
{
    g_autofree char *range_key = g_strconcat(key, "_range", NULL);

    put_real(efficiency, key, most - least > WIDEST_DOUBT ? NAN : counted);
    json_object_set_new(efficiency, range_key, json_pack("[ff]", least, most));
}

static void write_efficiency(struct report *report)
{
    int64_t most_useful_ns = 0, most_certain_ns = 0, setup_ns = 0;
    json_t *efficiency = json_object();

    for (guint i = 0; i < report->workers->len; i++) {
        const struct worker *worker = &g_array_index(report->workers, struct worker, i);
        int64_t own_ns = useful_ns(worker->thread);

        most_useful_ns = MAX(most_useful_ns, own_ns);
        most_certain_ns = MAX(most_certain_ns, own_ns - polling_time(report, worker->thread));
        setup_ns = MAX(setup_ns, worker->setup_ns);
    }

    double mean_ns = ratio((double)report->activity_ns[TRACE_WORKING], report->workers->len);
    int64_t elapsed_ns = MAX(report->totals.selected_ns - setup_ns, most_useful_ns);
    put_int(efficiency, "workers", report->workers->len);
    put_int(efficiency, "elapsed_ns", elapsed_ns);
    put_int(efficiency, "setup_ns", setup_ns);
    put_int(efficiency, "mean_useful_ns", (int64_t)mean_ns);
    put_int(efficiency, "max_useful_ns", most_useful_ns);

    /* The ranges run from no work between polls to nothing but work. */
    double certain_ns = mean_ns - ratio((double)report->polling_ns, report->workers->len);
    double balance = ratio(mean_ns, (double)most_useful_ns);
    double communication = ratio((double)most_useful_ns, (double)elapsed_ns);
    double parallel = ratio(mean_ns, (double)elapsed_ns);
    put_efficiency(efficiency, "load_balance", balance, ratio(certain_ns, (double)most_useful_ns),
                   MIN(mean_ns / (double)MAX(most_certain_ns, 1), 1));
    put_efficiency(efficiency, "communication_efficiency", communication,
                   ratio((double)most_certain_ns, (double)elapsed_ns), communication);
    put_efficiency(efficiency, "parallel_efficiency", parallel,
                   ratio(certain_ns, (double)elapsed_ns), parallel);
    report_unknown(report, "efficiency", report->has_sampler ? "untraced_spins" : "untraced_waits");
    if (report->has_sampler &&
        (double)report->worker_ns < SIDE_BY_SIDE * (double)elapsed_ns * report->workers->len)
        report_unknown(report, "efficiency", "short_lives");
    json_object_set_new(report->root, "efficiency", efficiency);
}

/* Workers that exit when their share is done record no wait, yet their cores are lost. */
static void find_last_to_finish(struct report *report)
{
    const struct replay_thread *last = NULL;
    struct ledger_entry early = {0};

    for (guint i = 0; i < report->workers->len; i++) {
        const struct replay_thread *thread = worker_at(report, i);

        if (join_time(report, thread) == 0 && (!last || thread->now_ns > last->now_ns))
            last = thread;
    }
    if (!last || 2 * last->activity_ns[TRACE_WORKING] < recorded_ns(last))
        return;

    double slack_ns = SAME_START * (double)(last->now_ns - last->first_ns);
    for (guint i = 0; i < report->workers->len; i++) {
        const struct replay_thread *thread = worker_at(report, i);
        int64_t shorter_ns = recorded_ns(last) - recorded_ns(thread);
        bool is_sibling = thread->process == last->process && thread->exited &&
                          last->thread->tid != last->thread->process->pid;

        if (is_sibling && shorter_ns > 0 && thread->now_ns < last->now_ns &&
            (double)ABS(thread->first_ns - last->first_ns) <= slack_ns)
            ledger_count(&early, thread->now_ns, MIN(shorter_ns, last->now_ns - thread->now_ns));
    }
    if (early.count == 0)
        return;

    json_t *figures = report_finding(
        report, &(struct finding){"last_to_finish", early.total_ns, &early, NULL, last});
    put_entry(figures, "total_ns", &early);
    hot_code_put_excess(report, figures, last, NULL, report->workers->len - 1);
}

static int compare_threads(const void *left, const void *right)
{
    const struct trace_thread *a = (*(const struct replay_thread *const *)left)->thread;
    const struct trace_thread *b = (*(const struct replay_thread *const *)right)->thread;

    return COMPARE(a->process->shown_job, b->process->shown_job) ?: COMPARE(a->process->rank, b->process->rank) ?: COMPARE(a->process->index, b->process->index) ?: COMPARE(a->worker, b->worker) ?: COMPARE(a->tid, b->tid);
}

GPtrArray *report_threads(const struct report *report)
{
    GPtrArray *threads = g_ptr_array_new();

    for (uint32_t i = 0; i < replay_thread_count(report->replay); i++) {
        struct replay_thread *thread = replay_thread_at(report->replay, i);

        if (thread && recorded_ns(thread) > 0)
            g_ptr_array_add(threads, thread);
    }
    g_ptr_array_sort(threads, compare_threads);
    return threads;
}

static void conclude(void *state, struct report *report)
{
    g_autoptr(GPtrArray) threads = report_threads(report);
    json_t *list = report_list(report, "workers");
    g_autoptr(GHashTable) sleepers = sleepers_find(report, threads);

    for (guint i = 0; i < threads->len; i++) {
        const struct replay_thread *thread = threads->pdata[i];
        bool oversees =
            (double)join_time(report, thread) >= OVERSEER_SHARE * (double)recorded_ns(thread);
        bool sleeps = g_hash_table_contains(sleepers, thread);

        if (!oversees && !sleeps)
            enrol(report, thread, ELEMENT(state, struct nested, thread->thread->index));
        if (i >= MAX_LISTED)
            continue;

        json_t *row = report_row(list);
        struct account account = account_of(thread);
        trace_sum activity_ns[ACCOUNT_PARTS];
        for (int part = 0; part < ACCOUNT_PARTS; part++)
            activity_ns[part] = account.ns[part];
        put_identity(report, row, thread);
        put_activities(row, activity_ns);
        put_int(row, "polling_ns", polling_time(report, thread));
        json_object_set_new(row, "only_joins", json_boolean(oversees));
        json_object_set_new(row, "only_sleeps", json_boolean(sleeps));
        put_cpu_use(row, thread);
    }
    if (threads->len > MAX_LISTED) {
        json_t *note = report_limit(report, "workers", "workers_cut");

        put_int(note, "count", threads->len);
        put_int(note, "limit", MAX_LISTED);
    }
    write_efficiency(report);
    find_last_to_finish(report);
}

const struct analysis workers_analysis = {start, conclude};
