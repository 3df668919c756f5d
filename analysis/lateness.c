/* One finding for each rank that keeps others waiting, whichever way it does so. */
#include "analysis/analysis.h"
#include "analysis/hot_code.h"

void lateness_add(struct report *report, enum lateness lateness, const struct replay_thread *late,
                  const struct trace_name *call, int64_t from_ns, int64_t ns)
{
    ledger_add(&report->lateness,
               (struct ledger_key){.name = call, .thread = late, .number = lateness}, from_ns, ns);
}

struct culprit {
    const struct replay_thread *thread;
    const struct ledger_entry *largest;
    struct ledger_entry all;
    trace_sum ns[LATENESS_COUNT];
};

/* The mean of one part of the other workers' accounts. */
static double others_mean(const struct report *report, const struct replay_thread *thread, int part)
{
    return ratio((double)MAX(report->activity_ns[part] - account_of(thread).ns[part], 0),
                 (double)report->workers->len - 1);
}

/* A thread is late by its extra work and its extra time off the core, and each has its share. */
static void blame_preemption(struct report *report, const struct culprit *culprit, json_t *figures)
{
    const struct replay_thread *thread = culprit->thread;
    struct account own = account_of(thread);
    double off_ns =
        (double)own.ns[ACCOUNT_PREEMPTED] - others_mean(report, thread, ACCOUNT_PREEMPTED);
    double work_ns = (double)own.ns[TRACE_WORKING] - others_mean(report, thread, TRACE_WORKING);

    if (off_ns <= 0)
        return;

    double waited_ns = MIN((double)culprit->all.total_ns * off_ns / (off_ns + MAX(work_ns, 0)),
                           off_ns * (report->workers->len - 1));
    preemption_add(report, thread, (trace_sum)waited_ns);
    if (4 * waited_ns > (double)culprit->all.total_ns)
        put_int(figures, "preempted_ns", own.ns[ACCOUNT_PREEMPTED]);
}

static void explain(struct report *report, const struct culprit *culprit)
{
    const struct replay_thread *thread = culprit->thread;
    int64_t own_ns = useful_ns(thread);
    double others_ns = others_mean(report, thread, TRACE_WORKING);
    bool is_compared = recorded_ns(thread) > 0 && report->workers->len > 1;
    json_t *figures =
        report_finding(report, &(struct finding){"late", culprit->all.total_ns, &culprit->all,
                                                 culprit->largest->key.name, thread});

    put_int(figures, "sender_ns", culprit->ns[LATE_SENDER]);
    put_int(figures, "receiver_ns", culprit->ns[LATE_RECEIVER]);
    put_int(figures, "collective_ns", culprit->ns[LATE_INTO_COLLECTIVE]);
    put_if_known(figures, "working_ns", recorded_ns(thread) > 0, own_ns);
    put_if_known(figures, "others_working_ns", is_compared, (int64_t)others_ns);
    if (!is_compared)
        return;
    if (others_ns > 0 && (double)own_ns > 1.1 * others_ns &&
        100 * report->activity_ns[ACCOUNT_UNKNOWN] <= report->worker_ns)
        json_object_set_new(figures, "works_more", json_true());
    blame_preemption(report, culprit, figures);
    hot_code_put_excess(report, figures, thread, NULL, report->workers->len - 1);
}

static void conclude(void *state, struct report *report)
{
    g_autoptr(GPtrArray) waits = ledger_sorted(&report->lateness);
    g_autoptr(GArray) culprits = ZEROED_ARRAY(struct culprit);

    (void)state;
    for (guint i = 0; i < waits->len; i++) {
        const struct ledger_entry *wait = waits->pdata[i];
        struct culprit *culprit =
            ELEMENT(culprits, struct culprit, wait->key.thread->thread->index);

        culprit->thread = wait->key.thread;
        culprit->largest = culprit->largest ? culprit->largest : wait;
        culprit->ns[wait->key.number] += wait->total_ns;
        ledger_merge(&culprit->all, wait);
        if (!is_setup(wait->key.name))
            report->explained_ns[wait->key.name->activity] += wait->total_ns;
    }
    for (guint i = 0; i < culprits->len; i++) {
        if (g_array_index(culprits, struct culprit, i).thread)
            explain(report, &g_array_index(culprits, struct culprit, i));
    }
}

const struct analysis lateness_analysis = {NULL, conclude};
