/* Runs the analyses over one replay, and says what the trace lacks. */
#include "analysis/analysis.h"
#include "analysis/findings.h"
#include "analysis/hosts/hosts.h"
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

/* The analyses of the whole trace, or of one host. */
struct run {
    struct report *report;
    const struct analysis *const *analyses;
    size_t count;
    void *states[G_N_ELEMENTS(all_analyses)];
    GPtrArray *notices; /* One more than are shown. */
    trace_sum ring_wait_ns;
    uint64_t pauses;
};

static void take_notice(struct run *run, const char *text)
{
    if (run->notices->len <= MAX_NOTICES &&
        !g_ptr_array_find_with_equal_func(run->notices, text, g_str_equal, NULL))
        g_ptr_array_add(run->notices, g_strdup(text));
}

static void note_notices(const struct run *run)
{
    for (guint i = 0; i < MIN(run->notices->len, MAX_NOTICES); i++)
        put_string(report_note(run->report, "notice"), "notice", run->notices->pdata[i]);
    if (run->notices->len > MAX_NOTICES)
        report_note(run->report, "more_notices");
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
    struct report *report = run->report;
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
    struct report *report = run->report;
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
    put_bool(trace, "complete", summary->complete);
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

static void start_run(struct run *run)
{
    struct report *report = run->report;

    run->notices = POOL_POINTERS(&report->owned, g_free);
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = run,
                                   .types = REPLAY_BIT(TRACE_NOTICE) | REPLAY_BIT(TRACE_WAIT) |
                                            REPLAY_BIT(TRACE_PAUSE),
                                   .event = on_remark,
                                   .everywhere = true,
                               });
    for (size_t i = 0; i < run->count; i++)
        run->states[i] = run->analyses[i]->start ? run->analyses[i]->start(report) : NULL;
}

static void *start_host(const void *whole_run, struct report *report)
{
    const struct run *whole = whole_run;
    struct run *run = REPORT_NEW(report, struct run);

    *run = (struct run){report, whole->analyses, .count = whole->count};
    start_run(run);
    return run;
}

/* The last analysis goes first, since the causes of blame refer to locks. */
static void merge_run(void *state, struct partial *partial)
{
    struct run *run = state;

    for (guint i = 0, count = partial_number(partial, run->notices->len); i < count; i++)
        take_notice(run,
                    partial_text(partial, partial->is_merging ? NULL : run->notices->pdata[i]));
    PARTIAL_ADD(partial, run->ring_wait_ns);
    PARTIAL_ADD(partial, run->pauses);
    for (size_t i = run->count; i-- > 0;) {
        if (run->analyses[i]->merge)
            run->analyses[i]->merge(run->states[i], run->report, partial);
    }
}

static bool is_helper(const struct report_options *options)
{
    return options->crew && options->crew->index > 0;
}

static bool run_analyses(struct report *report, const char *directory,
                         const struct analysis *const *analyses, size_t count,
                         char error[TRACE_ERROR_SIZE])
{
    struct run *run = REPORT_NEW(report, struct run);
    struct trace_summary summary;

    *run = (struct run){report, analyses, .count = count};
    start_run(run);
    if (!hosts_replay(directory, report, &(struct host_analyses){start_host, merge_run, run},
                      error))
        return false;
    if (is_helper(report->options))
        return true;
    replay_count(report->replay, &report->totals);
    note_notices(run);
    for (size_t i = 0; i < count; i++) {
        if (analyses[i]->conclude)
            analyses[i]->conclude(run->states[i], report);
    }
    trace_summarize(replay_reader(report->replay), &summary);
    write_trace(run, &summary);
    findings_rank(report);
    return true;
}

static bool profile_alone(struct report *report, const char *directory,
                          const struct report_options *options, char error[TRACE_ERROR_SIZE])
{
    static const struct report_options none;
    struct trace_summary summary;

    /* The slices read the trace, and apply the options themselves. */
    if (!report_open(report, directory, &none, error))
        return false;
    report->options = options;
    json_object_del(report->root, "findings");
    trace_summarize(replay_reader(report->replay), &summary);
    if (!slices_profile(directory, report, &summary, error))
        return false;
    write_trace(&(struct run){.report = report}, &summary);
    if (report->has_sampler)
        report_note(report, "only_spans");
    return true;
}

/* What stands in for the profile of a trace that has samples and no spans. */
static bool functions_alone(struct report *report, const char *directory,
                            struct report_options *options, char error[TRACE_ERROR_SIZE])
{
    options->replay.on_problem = NULL; /* The slices have told of them. */
    report_close(report);
    if (!report_open(report, directory, options, error) ||
        !run_analyses(report, directory, function_analyses, G_N_ELEMENTS(function_analyses), error))
        return false;
    json_object_del(report->root, "findings");
    return true;
}

void report_give_up(const struct report_options *options, char error[TRACE_ERROR_SIZE])
{
    hosts_replay(NULL, &(struct report){.options = options}, NULL, error);
}

json_t *report_build(const char *directory, const struct report_options *options,
                     char error[TRACE_ERROR_SIZE])
{
    struct report report;
    bool done = options->profile_only ? profile_alone(&report, directory, options, error)
                                      : report_open(&report, directory, options, error) &&
                                            run_analyses(&report, directory, all_analyses,
                                                         G_N_ELEMENTS(all_analyses), error);

    if (!report.replay && options->crew)
        report_give_up(options, error);
    struct report_options again = *options;

    if (done && options->profile_only && report.has_sampler &&
        json_array_size(json_object_get(report.root, "spans")) == 0)
        done = functions_alone(&report, directory, &again, error);

    json_t *result = !done                ? NULL
                     : is_helper(options) ? json_null()
                                          : wording_apply(json_incref(report.root));

    report_close(&report);
    return result;
}

bool outliers_narrow(const char *directory, const struct replay_options *how,
                     const struct outlier_options *options, struct selection *selection,
                     char error[TRACE_ERROR_SIZE])
{
    struct report_options reporting = {.replay = *how, .outliers = *options};
    struct report report;

    reporting.replay.selection = selection;

    bool done = report_open(&report, directory, &reporting, error);
    report.narrowed = selection;
    done = done && run_analyses(&report, directory, outlier_analyses,
                                G_N_ELEMENTS(outlier_analyses), error);
    report_close(&report);
    return done;
}
