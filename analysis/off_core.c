/* Findings for the time in which the sampler saw workers pre-empted, or blocked in no known wait.
 */
#include "analysis/analysis.h"

void preemption_add(struct report *report, const struct replay_thread *thread, trace_sum waited_ns)
{
    *ELEMENT(report->waits_for_preempted, trace_sum, thread->thread->index) += waited_ns;
}

/* Calls that communicate, do I/O or run the runtime also take longer without a core. Of their time
 * that has no other cause, this takes the share that was pre-empted. */
static trace_sum explain_slow_calls(struct report *report)
{
    static const enum trace_activity calls[] = {TRACE_RUNTIME, TRACE_COMMUNICATING, TRACE_IO};
    trace_sum sum = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        trace_sum left_ns = MAX(report->activity_ns[calls[i]] - report->explained_ns[calls[i]], 0);
        double preempted_ns = 0, all_ns = 0;

        for (guint at = 0; at < report->workers->len; at++) {
            const struct replay_thread *thread = worker_at(report, at);

            preempted_ns += (double)replay_cpu_ns(thread, TRACE_CPU_PREEMPTED, calls[i]);
            all_ns += (double)thread->activity_ns[calls[i]];
        }

        trace_sum ns = (trace_sum)((double)left_ns * ratio(preempted_ns, all_ns));
        report->explained_ns[calls[i]] += ns;
        sum += ns;
    }
    return sum;
}

static void find_preempted(struct report *report)
{
    const struct replay_thread *worst = NULL;
    trace_sum worst_ns = 0, all_waited_ns = 0;

    for (guint i = 0; i < report->workers->len; i++) {
        const struct replay_thread *thread = worker_at(report, i);
        trace_sum waited_ns =
            *ELEMENT(report->waits_for_preempted, trace_sum, thread->thread->index);
        trace_sum lost_ns = account_of(thread).ns[ACCOUNT_PREEMPTED] + waited_ns;

        all_waited_ns += waited_ns;
        if (lost_ns > worst_ns) {
            worst = thread;
            worst_ns = lost_ns;
        }
    }
    if (!worst)
        return;

    trace_sum own_ns = report->activity_ns[ACCOUNT_PREEMPTED],
              in_calls_ns = explain_slow_calls(report);
    json_t *figures =
        report_finding(report, &(struct finding){"preempted", own_ns + in_calls_ns + all_waited_ns,
                                                 .thread = worst});
    put_int(figures, "preempted_ns", own_ns);
    put_int(figures, "worst_ns", account_of(worst).ns[ACCOUNT_PREEMPTED]);
    put_int(figures, "in_calls_ns", in_calls_ns);
    put_int(figures, "waited_ns", all_waited_ns);
    put_int(figures, "workers", report->workers->len);
}

/* The span that counts as work and was blocked for longest, if it has most of that time. */
static const struct trace_name *most_blocked_span(const struct report *report, trace_sum all_ns)
{
    for (guint i = 0; i < report->off_core->len; i++) {
        const struct trace_name *name = trace_name_at(replay_reader(report->replay), i);

        if (name->activity <= TRACE_WORKING &&
            2 * g_array_index(report->off_core, struct off_core, i).blocked_ns > all_ns)
            return name;
    }
    return NULL;
}

static void find_blocked(struct report *report)
{
    const struct replay_thread *worst = NULL;
    int64_t worst_ns = 0;
    trace_sum waking_ns = 0;

    for (guint i = 0; i < report->workers->len; i++) {
        struct account account = account_of(worker_at(report, i));

        waking_ns += account.waking_ns;
        if (account.unmarked_wait_ns > worst_ns) {
            worst = worker_at(report, i);
            worst_ns = account.unmarked_wait_ns;
        }
    }
    if (!worst)
        return;

    trace_sum all_ns = report->unmarked_wait_ns;
    json_t *figures =
        report_finding(report, &(struct finding){"blocked", all_ns, NULL,
                                                 most_blocked_span(report, all_ns), worst});
    put_int(figures, "waking_ns", waking_ns);
    put_int(figures, "workers", report->workers->len);
    put_real(figures, "busy_workers",
             ratio((double)report->activity_ns[TRACE_WORKING], (double)report->totals.selected_ns));
}

static void conclude(void *state, struct report *report)
{
    (void)state;
    if (!report->has_sampler)
        return;
    find_preempted(report);
    find_blocked(report);
}

const struct analysis off_core_analysis = {NULL, conclude};
