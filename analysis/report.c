/* Runs the analyses over one replay, and says what the trace lacks. */
#include "analysis/analysis.h"
#include "analysis/findings.h"
#include "analysis/slices.h"
#include "analysis/wording.h"

enum { MAX_NOTICES = 20 };

/* Every analysis: NAME.c defines NAME_analysis. They conclude in this order, since all need the
 * first two, and the causes need the locks. */
/* clang-format off */
#define ANALYSES(each) \
    each(profile) each(workers) each(efficiency) each(intervals) each(call_tree) each(counters) each(states) \
    each(blame) each(wakers) each(phases) each(regions) each(locks) each(traffic) each(partners) each(collectives) \
    each(tasks) each(locality) each(outliers) each(span_cpu) \
    each(course) each(functions) each(hot_code) each(gpu) each(causes)
/* clang-format on */
#define DECLARE(name) extern const struct analysis name##_analysis;
#define ADDRESS(name) &name##_analysis,

ANALYSES(DECLARE)
static const struct analysis *const all_analyses[] = {ANALYSES(ADDRESS)};
static const struct analysis *const outlier_analyses[] = {&profile_analysis, &workers_analysis,
                                                          &outliers_analysis};
static const struct analysis *const function_analyses[] = {&profile_analysis, &functions_analysis};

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
        put_string(report_note(&run->report, "notice"), "notice", text);
    else
        report_note(&run->report, "more_notices");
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

static void note_count(struct report *report, const char *kind, uint64_t count)
{
    if (count > 0)
        put_int(report_note(report, kind), "count", count);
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
    if (rotated && (summary->first_ns > 0 || !summary->sampler_count))
        put_int(report_note(report, "rotated"), "first_ns", summary->first_ns);
    if (rotated && summary->whole_ns > summary->first_ns)
        put_int(report_note(report, summary->sampler_count ? "streams_missing" : "hosts_missing"),
                "whole_ns", summary->whole_ns);
    note_count(report, "copies", summary->copied_streams);
    if (unaligned > 0 && summary->host_count > 1)
        report_note(report, "unaligned");
}

static void note_gaps(struct run *run, const struct trace_summary *summary)
{
    struct report *report = &run->report;
    const struct replay_totals *totals = &report->totals;

    note_count(report, "dropped", totals->dropped);
    if (totals->dropped || summary->damaged_places || summary->missed_places)
        report_unknown(report, "spans", "spans_missing");
    note_count(report, "damaged", summary->damaged_places);
    note_count(report, "missed", summary->missed_places);
    note_count(report, "truncated", summary->truncated_spans);
    if (!summary->complete)
        put_int(report_note(report, "not_closed"), "last_ns", totals->last_ns);
    note_count(report, "paused", run->pauses);
    if (totals->unmatched_sends || totals->unmatched_receives) {
        json_t *note = report_note(report, "unmatched");

        put_int(note, "sends", totals->unmatched_sends);
        put_int(note, "receives", totals->unmatched_receives);
    }
    note_count(report, "lost_samples", totals->lost_samples);
    if (totals->events == 0 && (!report->has_sampler || totals->selected_ns == 0))
        report_note(report,
                    summary->events || (report->has_sampler && replay_thread_count(report->replay))
                        ? "none_selected"
                        : "no_events");
    if (run->ring_wait_ns > 0)
        report_finding(report, &(struct finding){"tracing", .lost_ns = run->ring_wait_ns});
}

static void write_trace(struct run *run, const struct trace_summary *summary)
{
    struct report *report = &run->report;
    const struct replay_totals *totals = &report->totals;
    json_t *trace = json_object_get(report->root, "trace");

    put_int(trace, "from_ns", totals->first_ns);
    put_int(trace, "to_ns", totals->last_ns);
    put_int(trace, "selected_ns", totals->selected_ns);
    put_int(trace, "events", totals->events);
    put_int(trace, "samples", totals->samples);
    put_int(trace, "dropped", totals->dropped);
    put_int(trace, "truncated_spans", summary->truncated_spans);
    put_int(trace, "damaged_places", summary->damaged_places);
    put_int(trace, "missed_places", summary->missed_places);
    json_object_set_new(trace, "complete", json_boolean(summary->complete));
    if (!report->options->profile_only) {
        put_int(trace, "worker_ns", report->worker_ns);
        put_int(trace, "ring_wait_ns", run->ring_wait_ns);
        put_int(trace, "unmatched_sends", totals->unmatched_sends);
        put_int(trace, "unmatched_receives", totals->unmatched_receives);
        put_int(trace, "unmatched_flows", totals->unmatched_flows);
    }
    note_gaps(run, summary);
    note_streams(report, summary);
}

static bool run_analyses(struct run *run, const struct analysis *const *analyses, size_t count,
                         char error[TRACE_ERROR_SIZE])
{
    struct report *report = &run->report;
    void *states[G_N_ELEMENTS(all_analyses)];
    struct trace_summary summary;

    run->notices = report_own(report, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              (GDestroyNotify)g_hash_table_unref);
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = run,
                                   .types = REPLAY_BIT(TRACE_NOTICE) | REPLAY_BIT(TRACE_WAIT) |
                                            REPLAY_BIT(TRACE_PAUSE),
                                   .event = on_remark,
                                   .everywhere = true,
                               });
    for (size_t i = 0; i < count; i++)
        states[i] = analyses[i]->start ? analyses[i]->start(report) : NULL;
    if (replay_run(report->replay) != REPLAY_DONE)
        return trace_fail(error, "cancelled");

    replay_count(report->replay, &report->totals);
    for (size_t i = 0; i < count; i++) {
        if (analyses[i]->conclude)
            analyses[i]->conclude(states[i], report);
    }
    trace_summarize(replay_reader(report->replay), &summary);
    write_trace(run, &summary);
    findings_rank(report);
    return true;
}

static bool profile_alone(struct run *run, const char *directory, char error[TRACE_ERROR_SIZE])
{
    struct trace_summary summary;

    json_object_del(run->report.root, "findings");
    trace_summarize(replay_reader(run->report.replay), &summary);
    if (!slices_profile(directory, &run->report, &summary, error))
        return false;
    write_trace(run, &summary);
    if (run->report.has_sampler)
        report_note(&run->report, "only_spans");
    return true;
}

/* What stands in for the profile of a trace that has samples and no spans. */
static bool functions_alone(struct run *run, const char *directory, struct report_options *options,
                            char error[TRACE_ERROR_SIZE])
{
    report_close(&run->report);
    *run = (struct run){0};
    options->profile_only = false;
    if (!report_open(&run->report, directory, options, error))
        return false;
    options->profile_only = true;
    if (!run_analyses(run, function_analyses, G_N_ELEMENTS(function_analyses), error))
        return false;
    json_object_del(run->report.root, "findings");
    return true;
}

json_t *report_build(const char *directory, const struct report_options *options,
                     char error[TRACE_ERROR_SIZE])
{
    struct run run = {0};
    bool done = report_open(&run.report, directory, options, error) &&
                (options->profile_only
                     ? profile_alone(&run, directory, error)
                     : run_analyses(&run, all_analyses, G_N_ELEMENTS(all_analyses), error));
    struct report_options again = *options;

    if (done && options->profile_only && run.report.has_sampler &&
        json_array_size(json_object_get(run.report.root, "spans")) == 0)
        done = functions_alone(&run, directory, &again, error);

    json_t *result = done ? wording_apply(json_incref(run.report.root)) : NULL;

    report_close(&run.report);
    return result;
}

bool outliers_narrow(const char *directory, const struct replay_options *how,
                     const struct outlier_options *options, struct selection *selection,
                     char error[TRACE_ERROR_SIZE])
{
    struct report_options reporting = {.replay = *how, .outliers = *options};
    struct run run = {0};

    reporting.replay.selection = selection;

    bool done = report_open(&run.report, directory, &reporting, error);
    run.report.narrowed = selection;
    done = done && run_analyses(&run, outlier_analyses, G_N_ELEMENTS(outlier_analyses), error);
    report_close(&run.report);
    return done;
}
