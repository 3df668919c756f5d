/* Runs the analyses over one replay, and says what the trace lacks. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/analysis.h"
#include "analysis/slices.h"

enum { MAX_FINDINGS = 6, MAX_NOTICES = 20 };
#define SMALLEST_FINDING 0.01 /* Of the workers' time. */

/* In the order of writing: the first two are needed by all, and the overheads are what is left. */
static const struct analysis *const all_analyses[] = {
    &profile_analysis,  &workers_analysis,   &intervals_analysis, &call_tree_analysis,
    &counters_analysis, &states_analysis,    &phases_analysis,    &regions_analysis,
    &locks_analysis,    &traffic_analysis,   &partners_analysis,  &collectives_analysis,
    &lateness_analysis, &tasks_analysis,     &locality_analysis,  &outliers_analysis,
    &polling_analysis,  &overheads_analysis,
};

static const struct analysis *const outlier_analyses[] = {&profile_analysis, &workers_analysis,
                                                          &outliers_analysis};

struct run {
    struct report report;
    GHashTable *notices;
    trace_sum ring_wait_ns;
    uint64_t pauses;
};

static void take_notice(struct run *run, const char *text)
{
    guint count = g_hash_table_size(run->notices);

    if (count > MAX_NOTICES || !g_hash_table_add(run->notices, g_strdup(text)))
        return;
    if (count < MAX_NOTICES)
        report_note(&run->report, "Notice: %s", text);
    else
        report_note(&run->report, "There are more notices: `corering print` shows them all.");
}

static void on_remark(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct run *run = context;

    if (event->type == TRACE_NOTICE) {
        take_notice(run, event->args[0].text);
    } else if (event->type == TRACE_PAUSE) {
        run->pauses += !(event->flags & TRACE_TRUNCATED);
    } else if (thread->selected) {
        run->ring_wait_ns += event->args[0].i;
    }
}

static void note_streams(struct report *report, const struct trace_summary *summary)
{
    uint32_t unaligned = 0;
    bool rotated = false;

    for (uint32_t i = 0; i < summary->stream_count; i++) {
        const struct trace_stream *stream = trace_stream_at(replay_reader(report->replay), i);

        unaligned += !stream->aligned;
        rotated |= stream->rotated_away;
    }
    if (rotated)
        report_note(report, "The oldest files have been deleted: the trace now starts at %s.",
                    units_duration(summary->first_ns).text);
    if (rotated && summary->whole_ns > summary->first_ns)
        report_note(report,
                    "Some hosts are missing before %s. Compare hosts with --from that time.",
                    units_duration(summary->whole_ns).text);
    if (summary->copied_streams)
        report_note(report,
                    "%" PRIu32 " host folders are copies of others, so their events count again.",
                    summary->copied_streams);
    if (unaligned > 0 && summary->stream_count > 1)
        report_note(report, "Hosts are aligned by their real-time clocks alone, so waits between "
                            "hosts are only as exact as those.");
}

static void note_gaps(struct run *run, const struct trace_summary *summary)
{
    struct report *report = &run->report;
    const struct replay_totals *totals = &report->totals;

    if (totals->dropped)
        report_note(report,
                    "%" PRIu64 " events were dropped at full rings, so counts and times are too "
                    "low. Larger rings or `on_full: wait` prevent that.",
                    totals->dropped);
    if (totals->dropped || summary->damaged_places || summary->missed_places)
        report_unknown(report, "spans",
                       "Events are missing, so spans may be too, and their time counts for the "
                       "span around them.");
    if (summary->damaged_places)
        report_note(report, "The trace is damaged in %" PRIu64 " places, which were skipped.",
                    summary->damaged_places);
    if (summary->missed_places)
        report_note(report,
                    "keep_size deleted part of the trace before it could be read, so counts "
                    "and times are too low. Use --last, or a copy of the trace.");
    if (summary->truncated_spans)
        report_note(report,
                    "%" PRIu64 " spans lost their end, and count up to where that was found.",
                    summary->truncated_spans);
    if (!summary->complete)
        report_note(report, "The trace is not closed: spans still open count up to %s.",
                    units_duration(totals->last_ns).text);
    if (run->pauses)
        report_note(report, "Recording was paused %" PRIu64 " times; that time is no one's work.",
                    run->pauses);
    if (totals->unmatched_sends || totals->unmatched_receives)
        report_note(report,
                    "%" PRIu64 " sends and %" PRIu64 " receives have no partner in what was read.",
                    totals->unmatched_sends, totals->unmatched_receives);
    if (totals->events == 0)
        report_note(report, summary->events ? "No event is in the selection."
                                            : "There are no events in this time.");
    if (run->ring_wait_ns > 0)
        report_finding(report, &(struct finding){.kind = "tracing", .lost_ns = run->ring_wait_ns},
                       "Tracing itself held threads up for %s at full rings. Use larger rings, or "
                       "exclude the most frequent spans.",
                       units_duration(run->ring_wait_ns).text);
}

static void write_trace(struct run *run, const struct trace_summary *summary)
{
    struct report *report = &run->report;
    const struct replay_totals *totals = &report->totals;
    json_t *trace = json_object_get(report->root, "trace");
    put_int(trace, "from_ns", totals->first_ns);
    put_int(trace, "to_ns", totals->last_ns);
    put_int(trace, "selected_ns", totals->selected_ns);

    put_int(trace, "events", (int64_t)totals->events);
    put_int(trace, "dropped", (int64_t)totals->dropped);

    put_int(trace, "truncated_spans", (int64_t)summary->truncated_spans);

    put_int(trace, "damaged_places", (int64_t)summary->damaged_places);
    put_int(trace, "missed_places", (int64_t)summary->missed_places);
    json_object_set_new(trace, "complete", json_boolean(summary->complete));
    if (!report->options->profile_only) {
        put_int(trace, "worker_ns", report->worker_ns);
        put_int(trace, "ring_wait_ns", run->ring_wait_ns);
        put_int(trace, "unmatched_sends", (int64_t)totals->unmatched_sends);
        put_int(trace, "unmatched_receives", (int64_t)totals->unmatched_receives);
        put_int(trace, "unmatched_flows", (int64_t)totals->unmatched_flows);
    }
    note_gaps(run, summary);
    note_streams(report, summary);
}

/* The hot spot loses no time, so it comes last, and is always kept. */
static void keep_largest_findings(json_t *findings)
{
    report_sort(findings, "lost_ns");
    for (size_t i = json_array_size(findings); i-- > 0;) {
        json_t *finding = json_array_get(findings, i);
        bool hot_spot =
            g_str_equal(json_string_value(json_object_get(finding, "kind")), "hot_spot");

        if (!hot_spot && (i >= MAX_FINDINGS - 1 ||
                          json_number_value(json_object_get(finding, "share")) < SMALLEST_FINDING))
            json_array_remove(findings, i);
    }
}

static void qualify_blame(struct report *report)
{
    static const char *const blaming[] = {"late",    "imbalance",      "lock",
                                          "outlier", "last_to_finish", NULL};
    const json_t *findings = json_object_get(report->root, "findings");

    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *kind = json_object_get(json_array_get(findings, i), "kind");

        if (g_strv_contains(blaming, json_string_value(kind))) {
            report_unknown(report, "findings",
                           "The trace cannot tell whether a slow or late thread was working, or "
                           "was kept off its core.");
            return;
        }
    }
}

static void open_run(struct run *run)
{
    struct report *report = &run->report;

    report->root = json_pack("{s[]s[]s{}s{}}", "findings", "notes", "unknown", "trace");
    report->profiles = ZEROED_ARRAY(struct cells);
    report->workers = ZEROED_ARRAY(struct worker);
    report->polling = ZEROED_ARRAY(struct polling);
    report->identities = ZEROED_ARRAY(json_t *);
    ledger_init(&report->lateness);
    ledger_init(&report->states);
    ledger_init(&report->scheduler);
    ledger_init(&report->joins);
    run->notices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = run,
                                   .types = REPLAY_BIT(TRACE_NOTICE) | REPLAY_BIT(TRACE_WAIT) |
                                            REPLAY_BIT(TRACE_PAUSE),
                                   .event = on_remark,
                                   .everywhere = true,
                               });
}

static void close_run(struct run *run)
{
    struct report *report = &run->report;

    g_hash_table_unref(run->notices);
    ledger_clear(&report->joins);
    ledger_clear(&report->scheduler);
    ledger_clear(&report->states);
    ledger_clear(&report->lateness);
    for (guint i = 0; i < report->identities->len; i++)
        json_decref(g_array_index(report->identities, json_t *, i));
    g_array_unref(report->identities);
    g_clear_pointer(&report->label_uses, g_hash_table_unref);
    g_array_unref(report->polling);
    g_array_unref(report->workers);
    cells_clear(&report->spans);
    cells_free_all(report->profiles);
    replay_close(report->replay);
}

/* If `narrowed` is not NULL, the outlier analysis keeps its choice of threads in it. */
static json_t *analyse(const char *directory, const struct report_options *options,
                       struct selection *narrowed, char error[TRACE_ERROR_SIZE])
{
    const struct analysis *const *analyses = narrowed ? outlier_analyses : all_analyses;
    size_t count = narrowed ? G_N_ELEMENTS(outlier_analyses) : G_N_ELEMENTS(all_analyses);
    void *states[G_N_ELEMENTS(all_analyses)];
    struct trace_summary summary;
    struct run run = {.report = {.options = options, .narrowed = narrowed}};
    struct report *report = &run.report;

    report->replay = replay_open(directory, &options->replay, error);
    if (!report->replay)
        return NULL;
    open_run(&run);
    for (size_t i = 0; i < count; i++)
        states[i] = analyses[i]->start ? analyses[i]->start(report) : NULL;

    if (replay_run(report->replay) == REPLAY_DONE) {
        replay_count(report->replay, &report->totals);
        for (size_t i = 0; i < count; i++)
            analyses[i]->conclude(states[i], report);
        trace_summarize(replay_reader(report->replay), &summary);
        write_trace(&run, &summary);
        keep_largest_findings(json_object_get(report->root, "findings"));
        qualify_blame(report);
    } else {
        snprintf(error, TRACE_ERROR_SIZE, "cancelled");
        g_clear_pointer(&report->root, json_decref);
    }

    for (size_t i = 0; i < count; i++) {
        if (analyses[i]->stop)
            analyses[i]->stop(states[i]);
    }
    close_run(&run);
    return report->root;
}

static json_t *profile_alone(const char *directory, const struct report_options *options,
                             char error[TRACE_ERROR_SIZE])
{
    struct run run = {
        .report = {.options = options, .replay = replay_open(directory, NULL, error)}};
    struct report *report = &run.report;
    struct trace_summary summary;

    if (!report->replay)
        return NULL;
    trace_summarize(replay_reader(report->replay), &summary);
    report->root = json_pack("{s[]s{}s{}}", "notes", "unknown", "trace");
    if (slices_profile(directory, report, &summary, error))
        write_trace(&run, &summary);
    else
        g_clear_pointer(&report->root, json_decref);
    replay_close(report->replay);
    return report->root;
}

json_t *report_build(const char *directory, const struct report_options *options,
                     char error[TRACE_ERROR_SIZE])
{
    return options->profile_only ? profile_alone(directory, options, error)
                                 : analyse(directory, options, NULL, error);
}

int outliers_narrow(const char *directory, const struct replay_options *how,
                    const struct outlier_options *options, struct selection *selection,
                    char error[TRACE_ERROR_SIZE])
{
    struct report_options reporting = {.replay = how ? *how : (struct replay_options){0},
                                       .outliers = *options};

    reporting.replay.selection = selection;

    json_t *report = analyse(directory, &reporting, selection, error);
    int kept = (int)json_array_size(json_object_get(json_object_get(report, "outliers"), "kept"));
    json_decref(report);
    return report ? kept : -1;
}
