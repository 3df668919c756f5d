/* Findings for the time that no analysis has put down to a cause, and for the hot spot. */
#include "analysis/analysis.h"

struct place {
    const struct trace_name *name;
    trace_sum ns;
};

static const char *const phrases[TRACE_ACTIVITY_COUNT] = {
    [TRACE_IDLE] = "were idle for",
    [TRACE_WAITING] = "waited for",
    [TRACE_RUNTIME] = "were in the runtime for",
    [TRACE_COMMUNICATING] = "communicated for",
    [TRACE_IO] = "did input and output for",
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
        const struct replay_thread *thread =
            g_array_index(report->workers, struct worker, i).thread;

        if (!most || thread->activity_ns[activity] > most->activity_ns[activity])
            most = thread;
    }
    return most;
}

static void explain(struct report *report, enum trace_activity activity, trace_sum lost_ns,
                    const struct place *place)
{
    trace_sum all_ns = report->activity_ns[activity];
    g_autofree char *rest = 10 * lost_ns < 9 * all_ns
                                ? g_strdup_printf(" with no known cause. Of the %s in all, most is",
                                                  units_duration(all_ns).text)
                                : g_strdup(", most");

    report_finding(report,
                   &(struct finding){replay_activity_name(activity), lost_ns, NULL, place->name,
                                     worker_with_most(report, activity)},
                   "Workers %s %s%s in \"%s\".", phrases[activity], units_duration(lost_ns).text,
                   rest, place->name->text);
}

/* With adapters alone, this is where most of a program's own work lies. */
static trace_sum work_outside_spans(const struct report *report)
{
    trace_sum ns = report->activity_ns[TRACE_WORKING];

    for (const struct cell *cell = NULL; (cell = cells_next(&report->spans, cell));) {
        if (name_of_cell(report, cell)->activity <= TRACE_WORKING)
            ns -= cell->self;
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
        consider(places, report, name_of_cell(report, cell), cell->self);
    for (guint i = 0; i < states->len; i++) {
        const struct ledger_entry *entry = states->pdata[i];

        if (entry->key.name->activity > TRACE_WORKING)
            consider(places, report, entry->key.name, entry->total_ns);
    }

    /* What one runtime calls waiting, another calls idle. */
    explained_ns[TRACE_IDLE] +=
        MAX(explained_ns[TRACE_WAITING] - report->activity_ns[TRACE_WAITING], 0);
    for (int activity = TRACE_IDLE; activity < TRACE_ACTIVITY_COUNT; activity++) {
        trace_sum lost_ns = report->activity_ns[activity] - explained_ns[activity];

        if (lost_ns > 0 && places[activity].name)
            explain(report, activity, lost_ns, &places[activity]);
    }

    const struct place *hot = &places[TRACE_WORKING];
    trace_sum outside_ns = work_outside_spans(report);
    g_autofree char *opening =
        outside_ns > hot->ns ? g_strdup_printf("%s of work lie outside all spans. Most of the rest",
                                               units_duration(outside_ns).text)
                             : g_strdup("Most work");

    put_int(json_object_get(report->root, "trace"), "outside_spans_ns", outside_ns);
    if (hot->name)
        report_finding(report, &(struct finding){.kind = "hot_spot", .name = hot->name},
                       "%s is done in \"%s\": %s in itself, %.0f%% of the workers' time.", opening,
                       hot->name->text, units_duration(hot->ns).text,
                       100 * ratio((double)hot->ns, (double)MAX(report->worker_ns, hot->ns)));
}

const struct analysis overheads_analysis = {NULL, conclude, NULL};
