/* Findings for the time that no analysis has put down to a cause, and for the hot spot. */
#include <string.h>

#include "analysis/analysis.h"

struct place {
    const struct trace_name *name;
    trace_sum ns;
};

static void consider(struct place places[TRACE_ACTIVITY_COUNT], const struct report *report,
                     const struct trace_name *name, trace_sum ns)
{
    struct place *place = &places[name->activity ? name->activity : TRACE_WORKING];

    if (ns > place->ns && !is_setup(name) &&
        !ledger_find(&report->joins, (struct ledger_key){.name = name}))
        *place = (struct place){name, ns};
}

static const struct replay_thread *worker_with_most(const struct report *report,
                                                    enum trace_activity activity)
{
    const struct replay_thread *most = NULL;

    for (guint i = 0; i < report->workers->len; i++) {
        const struct replay_thread *thread = worker_at(report, i);

        if (!most || thread->activity_ns[activity] > most->activity_ns[activity])
            most = thread;
    }
    return most;
}

/* The self time that the workers spent in spans of this name. For work, that is on a core. */
static trace_sum self_time(const struct report *report, const struct cell *cell)
{
    const struct cell *asleep = cells_find(&report->sleepers_spans, cell->key);
    const struct off_core *off = ELEMENT(report->off_core, struct off_core, cell_name_index(cell));

    if (name_of_cell(report, cell)->activity <= TRACE_WORKING)
        return MAX(cell->self - off->preempted_ns - off->blocked_ns, 0);
    return cell->self - (asleep ? asleep->self : 0);
}

/* Whether the workers were off their cores for a time that cannot be placed in any span. */
static bool has_unplaced_waits(const struct report *report)
{
    for (guint i = 0; i < report->workers->len; i++) {
        if (replay_cpu_use(worker_at(report, i)).has_switches)
            return false;
    }
    return 10 * (report->unmarked_wait_ns + report->activity_ns[ACCOUNT_PREEMPTED]) >
           report->activity_ns[TRACE_WORKING];
}

/* With adapters alone, this is where most of a program's own work lies. */
static trace_sum work_outside_spans(const struct report *report)
{
    trace_sum ns = report->activity_ns[TRACE_WORKING];

    for (const struct cell *cell = NULL; (cell = cells_next(&report->spans, cell));) {
        if (name_of_cell(report, cell)->activity <= TRACE_WORKING)
            ns -= self_time(report, cell);
    }
    return MAX(ns, 0);
}

static void conclude(void *state, struct report *report)
{
    g_autoptr(GPtrArray) states = ledger_sorted(&report->states);
    struct place places[TRACE_ACTIVITY_COUNT] = {0};
    trace_sum *explained_ns = report->explained_ns;

    (void)state;
    for (const struct cell *cell = NULL; (cell = cells_next(&report->spans, cell));)
        consider(places, report, name_of_cell(report, cell), self_time(report, cell));
    for (guint i = 0; i < states->len; i++) {
        const struct ledger_entry *entry = states->pdata[i];

        if (entry->key.name->activity > TRACE_WORKING)
            consider(places, report, entry->key.name, entry->total_ns);
    }

    /* No span accounts for the unmarked waits, which have a finding of their own. */
    trace_sum marked_ns[TRACE_ACTIVITY_COUNT];
    memcpy(marked_ns, report->activity_ns, sizeof(marked_ns));
    marked_ns[TRACE_WAITING] -= report->unmarked_wait_ns;

    /* What one runtime calls waiting, another calls idle. */
    explained_ns[TRACE_IDLE] += MAX(explained_ns[TRACE_WAITING] - marked_ns[TRACE_WAITING], 0);
    for (int activity = TRACE_IDLE; activity < TRACE_ACTIVITY_COUNT; activity++) {
        trace_sum lost_ns = marked_ns[activity] - explained_ns[activity];
        struct finding finding = {replay_activity_name(activity), lost_ns, NULL,
                                  places[activity].name, worker_with_most(report, activity)};

        if (lost_ns > 0 && finding.name)
            put_int(report_finding(report, &finding), "all_ns", marked_ns[activity]);
    }

    const struct place *hot = &places[TRACE_WORKING];
    trace_sum outside_ns = work_outside_spans(report);

    put_int(json_object_get(report->root, "trace"), "outside_spans_ns", outside_ns);
    if (!hot->name || report->has_hot_function)
        return;

    json_t *figures = report_finding(report, &(struct finding){"hot_spot", .name = hot->name});
    if (has_unplaced_waits(report))
        json_object_set_new(figures, "may_wait", json_true());
    put_int(figures, "outside_ns", outside_ns);
    put_int(figures, "self_ns", hot->ns);
    put_real(figures, "self_share",
             ratio((double)hot->ns, (double)MAX(report->worker_ns, hot->ns)));
}

const struct analysis overheads_analysis = {NULL, conclude};
