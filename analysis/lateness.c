/* One finding for each rank that keeps others waiting, whichever way it does so. */
#include "analysis/analysis.h"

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

static void explain(struct report *report, const struct culprit *culprit)
{
    const struct replay_thread *thread = culprit->thread;
    int64_t own_ns = thread->activity_ns[TRACE_WORKING];
    double others_ns = ratio((double)(report->activity_ns[TRACE_WORKING] - own_ns),
                             (double)report->workers->len - 1);
    json_t *figures =
        report_finding(report, &(struct finding){"late", culprit->all.total_ns, &culprit->all,
                                                 culprit->largest->key.name, thread});

    put_int(figures, "sender_ns", culprit->ns[LATE_SENDER]);
    put_int(figures, "receiver_ns", culprit->ns[LATE_RECEIVER]);
    put_int(figures, "collective_ns", culprit->ns[LATE_INTO_COLLECTIVE]);
    if (others_ns > 0 && (double)own_ns > 1.1 * others_ns &&
        100 * report->polling_ns <= report->worker_ns) {
        put_int(figures, "own_work_ns", own_ns);
        put_int(figures, "others_work_ns", (int64_t)others_ns);
    }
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
