/* The efficiencies of the POP methodology for each job, and what they cannot tell. */
#include <math.h>

#include "analysis/lanes.h"
#include "analysis/series.h"

#define WIDEST_DOUBT 0.02    /* An efficiency that is less certain is only given as a range. */
#define SIDE_BY_SIDE 0.75    /* Workers that live for less of the run are worth a remark. */
#define NOTABLE_UNKNOWN 0.01 /* Of the workers' time. */

static void put_efficiency(json_t *efficiency, const char *key, double counted, double least,
                           double most)
{
    g_autofree char *range_key = g_strconcat(key, "_range", NULL);

    put_real(efficiency, key, most - least > WIDEST_DOUBT ? NAN : counted);
    json_object_set_new(efficiency, range_key, json_pack("[ff]", least, most));
}

struct lane {
    int64_t useful_ns, possible_ns;
};

static json_t *efficiency_of(const struct report *report, const struct report_job *job)
{
    const guint workers = job->workers ? job->workers->len : 0;
    SCRATCH(guint, lane_of, workers);
    SCRATCH(struct lane, lanes, workers);
    /* Without a sampler, a thread may be older than its first event. */
    const guint count = workers && report->has_sampler ? lanes_assign(job, lane_of) : workers;
    int64_t most_useful_ns = 0, most_possible_ns = 0;
    json_t *efficiency = json_object();

    for (guint i = 0; i < workers; i++) {
        struct account account = account_of(worker_of(job, i));
        struct lane *lane = &lanes[count < workers ? lane_of[i] : i];

        lane->useful_ns += account.ns[TRACE_WORKING];
        lane->possible_ns += account.ns[TRACE_WORKING] + account.ns[ACCOUNT_UNKNOWN];
        most_useful_ns = MAX(most_useful_ns, lane->useful_ns);
        most_possible_ns = MAX(most_possible_ns, lane->possible_ns);
    }

    double mean_ns = ratio((double)job->activity_ns[TRACE_WORKING], count);
    int64_t elapsed_ns = MAX(job->elapsed_ns, most_possible_ns);
    put_int(efficiency, "workers", workers);
    put_int(efficiency, "at_once", count);
    put_int(efficiency, "elapsed_ns", elapsed_ns);
    put_int(efficiency, "setup_ns", job->setup_ns);
    put_int(efficiency, "mean_useful_ns", (int64_t)mean_ns);
    put_int(efficiency, "max_useful_ns", most_useful_ns);

    /* The ranges run from none of the unknown time being work to all of it. */
    double possible_ns = mean_ns + ratio((double)job->activity_ns[ACCOUNT_UNKNOWN], count);
    double communication = ratio((double)most_useful_ns, (double)elapsed_ns);
    double parallel = ratio(mean_ns, (double)elapsed_ns);
    put_efficiency(efficiency, "load_balance", ratio(mean_ns, (double)most_useful_ns),
                   ratio(mean_ns, (double)most_possible_ns),
                   MIN(possible_ns / (double)MAX(most_useful_ns, 1), 1));
    put_efficiency(efficiency, "communication_efficiency", communication, communication,
                   ratio((double)most_possible_ns, (double)elapsed_ns));
    put_efficiency(efficiency, "parallel_efficiency", parallel, parallel,
                   ratio(possible_ns, (double)elapsed_ns));
    return efficiency;
}

static void write_job(const struct report *report, json_t *row, const struct report_job *job)
{
    put_job_id(row, "id", job->id);
    put_string(row, "command", job->leader->command);
    put_int(row, "from_ns", job->from_ns);
    put_int(row, "to_ns", job->to_ns);
    json_object_set_new(row, "efficiency", efficiency_of(report, job));
}

static void note_unknown_time(struct report *report)
{
    static const char *const affected[] = {"findings", "efficiency", "phases"};
    const trace_sum unknown_ns = report->activity_ns[ACCOUNT_UNKNOWN];

    if ((double)unknown_ns <= NOTABLE_UNKNOWN * (double)report->worker_ns)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(affected); i++) {
        json_t *note =
            report_unknown(report, affected[i], report->has_sampler ? "lost_states" : "polling");

        put_int(note, "unknown_ns", unknown_ns);
        put_real(note, "unknown_share", ratio((double)unknown_ns, (double)report->worker_ns));
    }
}

static void note_sampler_limits(struct report *report)
{
    trace_sum unknown_ns = 0;
    bool has_switches = false;

    for (guint i = 0; i < report->workers->len; i++) {
        struct replay_cpu_use use = replay_cpu_use(worker_at(report, i));

        unknown_ns += use.unknown_ns;
        has_switches |= use.has_switches;
    }
    if ((double)unknown_ns > NOTABLE_UNKNOWN * (double)report->worker_ns)
        put_int(report_note(report, "cpu_unknown"), "unknown_ns", unknown_ns);
    if (!has_switches && report->workers->len > 0)
        report_unknown(report, "workers", "no_switches");
}

static void conclude(void *state, struct report *report)
{
    json_t *list = report_list(report, "jobs");
    const struct report_job nobody = {.elapsed_ns = report->totals.selected_ns}, *last = &nobody;
    bool has_short_lives = false;

    (void)state;
    for (guint i = 0; i < report->jobs->len; i++) {
        const struct report_job *job = &g_array_index(report->jobs, struct report_job, i);

        if (!job->workers)
            continue;

        json_t *row = report_row(list);
        write_job(report, row, last = job);
        has_short_lives |=
            (double)job->worker_ns < SIDE_BY_SIDE * (double)job->elapsed_ns *
                                         number_at(json_object_get(row, "efficiency"), "at_once");
    }

    const char *key = json_array_size(list) > 1 ? "jobs" : "efficiency";
    json_object_set_new(report->root, "efficiency",
                        json_array_size(list) > 1 ? json_null() : efficiency_of(report, last));
    report_unknown(report, key, report->has_sampler ? "untraced_spins" : "untraced_waits");
    if (report->has_sampler && has_short_lives)
        report_unknown(report, key, "short_lives");
    note_unknown_time(report);
    if (report->has_sampler)
        note_sampler_limits(report);
}

const struct analysis efficiency_analysis = {.conclude = conclude};
