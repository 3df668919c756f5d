#include "analysis/course.h"

#include "libtrace/include/compare.h"
#include "libtrace/include/jobs.h"

enum { MAX_POINTS = 256, MAX_STEP_ROWS = 100 };

struct course {
    struct paces *paces;
    struct growth *growth;
};

struct candidate {
    const struct pace *pace;
    const struct pace_span *span;
    double merit;
};

json_t *course_finding(const struct course_job *job, struct finding finding, struct period period)
{
    struct ledger_entry when = {.worst_from_ns = period.from_ns,
                                .worst_ns = period.to_ns - period.from_ns};

    finding.worst = &when;
    report_finding(job->report, &finding);

    json_t *findings = json_object_get(job->report->root, "findings");
    json_t *figures = json_array_get(findings, json_array_size(findings) - 1);
    put_job_id(figures, "job", job->id);
    put_int(figures, "at_ns", period.from_ns);
    return figures;
}

bool course_sees_all(const struct course_job *job)
{
    return !replay_lacks_threads(job->report->replay);
}

void course_put_function(json_t *figures, const struct trace_call *call)
{
    put_name(figures, "function", call->function->name);
    put_string(figures, "object", call->function->object);
}

static double lifetime_of(const struct pace_span *span)
{
    return span->series.count < 2 * CHANGES_MIN_STEPS
               ? 0
               : (double)(span->series.last_ns - series_tick(&span->series, 0).ns);
}

/* How many ticks it would have had at the pace of its slowest quarter. That leaves out bursts. */
static double steady_ticks(const struct pace_span *span)
{
    int64_t quarter_ns = (int64_t)(lifetime_of(span) / 4);
    int64_t from_ns = series_tick(&span->series, 0).ns + quarter_ns / 2;
    double fewest = INFINITY;

    for (int i = 0; i < 3; i++, from_ns += quarter_ns)
        fewest = MIN(fewest, series_number_at(&span->series, from_ns + quarter_ns) -
                                 series_number_at(&span->series, from_ns));
    return 4 * fewest;
}

static double steady_steps(const struct pace_span *span)
{
    struct series snapshot = series_snapshot(&span->series);
    double steps = steady_ticks(span) / series_cycle(&snapshot);

    series_clear(&snapshot);
    return steps;
}

/* The best of each kind of marker, among those that went on for much of the time. */
static void find_candidates(const struct course_job *job, struct candidate best[MARKER_NONE])
{
    double longest_ns = 0;

    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0; i < job->paces->len * HISTORY_SPANS; i++) {
            const struct pace *pace = job->paces->pdata[i / HISTORY_SPANS];
            const struct pace_span *span = &pace->spans[i % HISTORY_SPANS];
            double lifetime_ns = pace->has_series ? lifetime_of(span) : 0;

            longest_ns = MAX(longest_ns, lifetime_ns);
            if (pass == 0 || lifetime_ns <= longest_ns / 2 ||
                steady_ticks(span) < CHANGES_MIN_STEPS)
                continue;

            /* The lowest rank keeps its place against an equal, so that the choice is steady. */
            struct candidate *rival = &best[span->marker];
            double merit = (double)span->total_ns;
            if (!rival->span || (rival->span->name != span->name &&
                                 merit > rival->merit * (rival->pace == pace ? 1 : 1.5)))
                *rival = (struct candidate){pace, span, merit};
        }
    }
}

/* The program's own span, if it fills most of the time. Otherwise a collective, unless messages
 * show that most steps have none. */
static void choose_step(struct course_job *job)
{
    struct candidate best[MARKER_NONE] = {{0}};

    find_candidates(job, best);

    struct candidate chosen = best[MARKER_COLLECTIVE], work = best[MARKER_WORK];
    if (best[MARKER_MESSAGE].span &&
        (!chosen.span || steady_steps(best[MARKER_MESSAGE].span) > 3 * steady_steps(chosen.span)))
        chosen = best[MARKER_MESSAGE];
    if (work.span && (!chosen.span || (2 * work.merit > lifetime_of(work.span) &&
                                       (chosen.span->name->activity > TRACE_WORKING ||
                                        work.merit >= chosen.merit))))
        chosen = work;
    job->pacer = chosen.pace;
    job->span = chosen.span;
    if (chosen.span)
        job->series = series_snapshot(&chosen.span->series);
}

static void add_point(json_t *points, struct tick from, struct tick to, unsigned cycle)
{
    json_t *point = report_row(points);
    double steps = (double)(to.number - from.number) / cycle;

    put_int(point, "from_ns", from.ns);
    put_real(point, "count", steps);
    put_int(point, "step_ns", (trace_sum)((double)(to.ns - from.ns) / steps));
}

/* Each point is the mean of some steps. A sudden change begins a new one. */
static json_t *list_times(const struct series *series, const json_t *changes)
{
    unsigned cycle = series_cycle(series);
    int64_t width = (series->count / cycle / MAX_POINTS + 1) * cycle;
    struct tick from = series_tick(series, 0);
    json_t *points = json_array();

    for (guint i = 1; i < series->ticks->len; i++) {
        struct tick to = series_tick(series, i);
        bool is_end = to.number - from.number >= width ||
                      (i + 1 == series->ticks->len && to.number - from.number >= cycle);

        for (size_t change = 0; change < json_array_size(changes); change++)
            is_end |= sum_at(json_array_get(changes, change), "at_ns") == to.ns;
        if (is_end) {
            add_point(points, from, to, cycle);
            from = to;
        }
    }
    return points;
}

static double median_step_ns(const json_t *points, size_t from)
{
    size_t count = json_array_size(points) - from;
    SCRATCH(double, times, count);

    for (size_t i = 0; i < count; i++)
        times[i] = number_at(json_array_get(points, from + i), "step_ns");
    return count ? quantile_of(times, count, 0.5) : 0;
}

static void write_steps(const struct course_job *job, json_t *row, json_t *changes)
{
    json_t *points = list_times(&job->series, changes);
    size_t count = json_array_size(points);

    put_job_id(row, "job", job->id);
    put_name(row, "name", job->span->name);
    put_worker(job->report, row, "worker", job->pacer->thread);
    put_int(row, "count", job->series.count / series_cycle(&job->series));
    put_int(row, "calls_per_step", series_cycle(&job->series));
    put_int(row, "from_ns", series_tick(&job->series, 0).ns);
    put_int(row, "to_ns", job->series.last_ns);
    put_int(row, "step_ns", (trace_sum)median_step_ns(points, 0));
    put_int(row, "last_step_ns", (trace_sum)median_step_ns(points, count - MIN(count, 3)));
    json_object_set_new(row, "times", points);
    json_object_set(row, "changes", changes);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct trace_thread *a = (*(const struct pace *const *)left)->thread->thread;
    const struct trace_thread *b = (*(const struct pace *const *)right)->thread->thread;

    return COMPARE((uint32_t)a->process->rank, (uint32_t)b->process->rank) ?: COMPARE(a->process->pid, b->process->pid) ?: COMPARE(a->tid, b->tid);
}

static void conclude_job(const struct course *course, struct course_job *job, json_t *rows)
{
    g_ptr_array_sort(job->paces, compare_ranks);
    choose_step(job);
    hangs_conclude(job);
    growth_conclude(course->growth, job);
    if (!job->series.ticks)
        return;

    json_auto_t *changes = json_array();
    slowdowns_conclude(job, changes);
    if (json_array_size(rows) == MAX_STEP_ROWS)
        json_array_remove(rows, 0);
    write_steps(job, report_row(rows), changes);
    series_clear(&job->series);
}

static void conclude(void *state, struct report *report)
{
    const struct course *course = state;
    struct trace_jobs *found = jobs_find(report->replay);
    const uint32_t count = jobs_count(found);
    SCRATCH(struct course_job, jobs, count);
    json_t *rows = report_list(report, "steps");

    for (uint32_t i = 0; i < count; i++)
        jobs[i] = (struct course_job){report, g_ptr_array_new(), .id = jobs_at(found, i)->id};
    for (uint32_t i = 0; i < replay_thread_count(report->replay); i++) {
        const struct replay_thread *thread = replay_thread_at(report->replay, i);
        const struct pace *pace = thread ? pace_of(course->paces, thread) : NULL;
        const struct trace_job *job = pace ? jobs_of(found, thread->thread->process) : NULL;

        if (job)
            g_ptr_array_add(jobs[job->index].paces, (void *)pace);
    }
    for (uint32_t i = 0; i < count; i++) {
        conclude_job(course, &jobs[i], rows);
        g_ptr_array_unref(jobs[i].paces);
    }
    jobs_free(found);
}

static void *start(struct report *report)
{
    struct course *course = REPORT_NEW(report, struct course);

    const struct trace_summary *whole = report->options->replay.subset.summary;

    course->paces = report_own(report, paces_new(report->replay, whole ? whole->host_count : 1),
                               (GDestroyNotify)paces_free);
    course->growth = growth_start(report);
    return course;
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct course *course = state;

    (void)report;
    paces_merge(course->paces, partial);
    growth_merge(course->growth, partial);
}

const struct analysis course_analysis = {start, conclude, merge};
