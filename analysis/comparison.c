#include "analysis/comparison.h"

#include <math.h>

#include "analysis/analysis.h"
#include "analysis/code_pairs.h"
#include "analysis/function_changes.h"
#include "analysis/noise.h"
#include "analysis/span_changes.h"
#include "analysis/wording.h"

enum { MAX_FINDINGS = 5 };
#define SMALLEST_SHARE 0.01 /* Of the workers' time. */

struct comparison {
    const json_t *reports[SIDES];
    json_t *summaries[SIDES];
    json_t *spans, *functions;
    json_t *work, *waits; /* Findings. */
};

static bool has_amount(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    double number = json_number_value(value);

    return json_is_number(value) && number >= 0 && number <= SUM_MAX_READ &&
           number == floor(number);
}

bool comparison_accepts(const json_t *report)
{
    const json_t *spans = json_object_get(report, "spans");
    const json_t *functions = json_object_get(report, "functions");

    for (size_t i = 0; i < json_array_size(functions); i++) {
        const json_t *function = json_array_get(functions, i);

        if (!string_at(function, "name") || !has_amount(function, "self_ns"))
            return false;
    }
    for (size_t i = 0; i < json_array_size(spans); i++) {
        const json_t *span = json_array_get(spans, i);

        if (!string_at(span, "name") || !has_amount(span, "count") ||
            !has_amount(span, "total_ns") || !has_amount(span, "self_ns"))
            return false;
    }
    return json_is_array(spans) && has_amount(json_object_get(report, "trace"), "selected_ns");
}

static trace_sum preempted_in(const json_t *report)
{
    const json_t *workers = json_object_get(report, "workers");
    trace_sum ns = 0;

    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);

        if (!flag_at(worker, "only_sleeps") && !flag_at(worker, "only_joins"))
            ns += sum_at(worker, "preempted_ns");
    }
    return ns;
}

/* With several jobs, only they have an efficiency. A report of release 1.0.0 lists no jobs. */
static trace_sum workers_in(const json_t *report)
{
    const json_t *jobs = json_object_get(report, "jobs");
    trace_sum count = jobs ? 0 : sum_at(json_object_get(report, "efficiency"), "workers");

    for (size_t i = 0; i < json_array_size(jobs); i++)
        count += sum_at(json_object_get(json_array_get(jobs, i), "efficiency"), "workers");
    return count;
}

static json_t *summarize(const json_t *report)
{
    static const char *const ratios[] = {"load_balance", "communication_efficiency",
                                         "parallel_efficiency"};
    const json_t *trace = json_object_get(report, "trace");
    const json_t *efficiency = json_object_get(report, "efficiency");
    json_t *summary = json_object();

    put_int(summary, "elapsed_ns", sum_at(trace, "selected_ns"));
    put_int(summary, "worker_ns", sum_at(trace, "worker_ns"));
    put_int(summary, "workers", workers_in(report));
    put_int(summary, "preempted_ns", preempted_in(report));
    put_int(summary, "samples", sum_at(trace, "samples"));
    put_int(summary, "events", sum_at(trace, "events"));
    for (size_t i = 0; i < G_N_ELEMENTS(ratios); i++) {
        const json_t *share = json_object_get(efficiency, ratios[i]);

        put_real(summary, ratios[i], json_is_number(share) ? json_number_value(share) : NAN);
    }
    return summary;
}

static double figure_of(const struct comparison *comparison, enum side side, const char *key)
{
    return number_at(comparison->summaries[side], key);
}

/* How much longer than in the other run the workers were kept off their cores. */
static double more_preempted_ns(const struct comparison *comparison, enum side side)
{
    return fmax(figure_of(comparison, side, "preempted_ns") -
                    figure_of(comparison, !side, "preempted_ns"),
                0);
}

/* What holds one worker up may hold up all the others. */
static double wait_noise_ns(const struct comparison *comparison, enum side side)
{
    return NOISE_OF_HOST * figure_of(comparison, side, "worker_ns") +
           more_preempted_ns(comparison, side) * figure_of(comparison, side, "workers");
}

static bool matters(const struct comparison *comparison, trace_sum before_ns, trace_sum after_ns,
                    double noise_ns)
{
    double worker_ns = figure_of(comparison, after_ns > before_ns ? AFTER : BEFORE, "worker_ns");

    return fabs((double)(after_ns - before_ns)) > fmax(noise_ns, SMALLEST_SHARE * worker_ns);
}

/* Returns the finding's figures. `name` is NULL for what is no span and no function. */
static json_t *add_finding(struct comparison *comparison, bool is_a_wait, const char *name,
                           trace_sum before_ns, trace_sum after_ns)
{
    static const char *const kinds[2][2] = {{"faster", "slower"}, {"shorter_wait", "longer_wait"}};
    bool has_grown = after_ns > before_ns;
    json_t *figures = json_object();

    put_int(figures, "before_ns", before_ns);
    put_int(figures, "after_ns", after_ns);
    put_int(figures, "size_ns", has_grown ? after_ns - before_ns : before_ns - after_ns);
    put_string(figures, "more", has_grown ? "more" : "less");
    put_string(figures, "up", has_grown ? "up" : "down");
    json_array_append_new(is_a_wait ? comparison->waits : comparison->work,
                          json_pack("{sssnss?sosOso}", "kind", kinds[is_a_wait][has_grown], "text",
                                    "name", name, "lost_ns", sum_to_json(after_ns - before_ns),
                                    "size_ns", json_object_get(figures, "size_ns"), "figures",
                                    figures));
    return figures;
}

/* The number of calls, or their length. A span that only one run has gets neither. */
static void put_cause(json_t *figures, const json_t *span)
{
    trace_sum before = sum_at(span, "before_count"), after = sum_at(span, "after_count");
    trace_sum before_ns = sum_at(span, "before_self_ns"), after_ns = sum_at(span, "after_self_ns");

    if (before == 0 || after == 0)
        return;

    double more_calls = (double)after / (double)before;
    double longer_calls = (double)after_ns / (double)MAX(before_ns, 1) / more_calls;
    if ((more_calls > longer_calls) == (after_ns > before_ns)) {
        put_int(figures, "before_calls", before);
        put_int(figures, "after_calls", after);
    } else {
        put_int(figures, "before_call_ns", before_ns / before);
        put_int(figures, "after_call_ns", after_ns / after);
    }
}

static void add_spans(struct comparison *comparison)
{
    for (size_t i = 0; i < json_array_size(comparison->spans); i++) {
        const json_t *span = json_array_get(comparison->spans, i);
        trace_sum before_ns = sum_at(span, "before_self_ns"),
                  after_ns = sum_at(span, "after_self_ns");

        if (matters(comparison, before_ns, after_ns, number_at(span, "noise_ns")))
            put_cause(add_finding(comparison, span_is_a_wait(span), string_at(span, "name"),
                                  before_ns, after_ns),
                      span);
    }
}

/* Only their work counts: a spin loop takes longer because something else does. */
static bool add_functions(struct comparison *comparison)
{
    size_t count = json_array_size(comparison->work);

    for (size_t i = 0; i < json_array_size(comparison->functions); i++) {
        const json_t *function = json_array_get(comparison->functions, i);
        const char *name = string_at(function, "name");
        trace_sum before_ns = sum_at(function, "before_work_ns"),
                  after_ns = sum_at(function, "after_work_ns");

        if (matters(comparison, before_ns, after_ns, number_at(function, "noise_ns")))
            put_string(add_finding(comparison, false, name, before_ns, after_ns), "function", name);
    }
    return json_array_size(comparison->work) > count;
}

static void add_work_outside_spans(struct comparison *comparison)
{
    static const char key[] = "outside_spans_ns";
    const json_t *before = json_object_get(comparison->reports[BEFORE], "trace");
    const json_t *after = json_object_get(comparison->reports[AFTER], "trace");
    double noise_ns = fmax(noise_floor(fmin(number_at(before, key), number_at(after, key)), 1),
                           sampling_noise_ns(comparison->functions));

    if (has_amount(before, key) && has_amount(after, key) &&
        matters(comparison, sum_at(before, key), sum_at(after, key), noise_ns))
        add_finding(comparison, false, NULL, sum_at(before, key), sum_at(after, key));
}

static bool has_kind(const json_t *findings, const char *kind)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (g_str_equal(string_at(json_array_get(findings, i), "kind"), kind))
            return true;
    }
    return false;
}

/* Starting and stopping MPI vary more than all else, so they are left out where that is known. */
static double program_ns(const struct comparison *comparison, enum side side)
{
    const json_t *efficiency = json_object_get(comparison->reports[side], "efficiency");

    return has_amount(efficiency, "elapsed_ns") ? number_at(efficiency, "elapsed_ns")
                                                : figure_of(comparison, side, "elapsed_ns");
}

/* What the noise of the spans of work can add to the length of the run. */
static double spread_of_work_ns(const struct comparison *comparison)
{
    double squares = 0;

    for (size_t i = 0; i < json_array_size(comparison->spans); i++) {
        const json_t *span = json_array_get(comparison->spans, i);

        if (!string_at(span, "activity") || g_str_equal(string_at(span, "activity"), "working"))
            squares += pow(number_at(span, "noise_ns"), 2);
    }
    return sqrt(squares) / fmax(figure_of(comparison, AFTER, "workers"), 1);
}

/* The same work may take longer with fewer workers, or with sleep between its parts. */
static void add_whole_run(struct comparison *comparison)
{
    double before_ns = program_ns(comparison, BEFORE), after_ns = program_ns(comparison, AFTER);
    enum side longer = after_ns > before_ns ? AFTER : BEFORE;
    double noise_ns =
        fmax(noise_floor(fmin(before_ns, after_ns), 1), spread_of_work_ns(comparison));

    if (fabs(after_ns - before_ns) <= noise_ns + more_preempted_ns(comparison, longer) ||
        has_kind(comparison->work, longer == AFTER ? "slower" : "faster") ||
        has_kind(comparison->waits, longer == AFTER ? "longer_wait" : "shorter_wait"))
        return;
    put_bool(add_finding(comparison, false, NULL, (trace_sum)before_ns, (trace_sum)after_ns),
             "whole_run", true);
}

/* Work that has only moved, as into a function with another name, is no slowdown. */
static bool is_a_slowdown(const struct comparison *comparison)
{
    if (!has_kind(comparison->work, "slower") && !has_kind(comparison->waits, "longer_wait"))
        return false;
    return !has_kind(comparison->work, "faster") ||
           program_ns(comparison, AFTER) > (1 + NOISE_OF_HOST) * program_ns(comparison, BEFORE);
}

/* Slower work in one place makes others wait, often for longer: the cause goes first. */
static json_t *take_findings(struct comparison *comparison)
{
    json_t *lists[] = {comparison->work, comparison->waits}, *findings = json_array();

    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        report_sort(lists[list], "size_ns");
        for (size_t i = 0;
             i < json_array_size(lists[list]) && json_array_size(findings) < MAX_FINDINGS; i++) {
            json_object_del(json_array_get(lists[list], i), "size_ns");
            json_array_append(findings, json_array_get(lists[list], i));
        }
        json_decref(lists[list]);
    }
    return findings;
}

static void add_notes(json_t *notes, const json_t *report, const char *side)
{
    const json_t *own = json_object_get(report, "notes");

    for (size_t i = 0; i < json_array_size(own); i++) {
        if (json_is_string(json_array_get(own, i)))
            json_array_append_new(
                notes, json_pack("{sssO}", "kind", side, "note", json_array_get(own, i)));
    }
}

static json_t *list_notes(const struct comparison *comparison)
{
    json_t *notes = json_array();

    add_notes(notes, comparison->reports[BEFORE], "before");
    add_notes(notes, comparison->reports[AFTER], "after");
    if (has_samples(comparison->reports[BEFORE]) != has_samples(comparison->reports[AFTER]))
        put_string(report_row(notes), "kind", "one_sampled");
    if (figure_of(comparison, BEFORE, "workers") != figure_of(comparison, AFTER, "workers"))
        put_string(report_row(notes), "kind", "workers_differ");
    for (enum side side = BEFORE; side < SIDES; side++) {
        double more_ns = more_preempted_ns(comparison, side);

        if (more_ns > NOISE_OF_HOST * fmax(figure_of(comparison, side, "worker_ns"), 0))
            json_array_append_new(notes, json_pack("{sssssf}", "kind", "more_preempted", "run",
                                                   side == BEFORE ? "first" : "second", "more_ns",
                                                   more_ns));
    }
    return notes;
}

json_t *comparison_build(const json_t *before, const json_t *after)
{
    struct comparison comparison = {.reports = {before, after},
                                    .summaries = {summarize(before), summarize(after)},
                                    .functions = function_changes(before, after),
                                    .work = json_array(),
                                    .waits = json_array()};
    json_t *first = comparison.summaries[BEFORE], *second = comparison.summaries[AFTER];
    json_t *unknown = json_object(), *notes = list_notes(&comparison);

    comparison.spans = span_changes(
        before, after,
        (double[]){wait_noise_ns(&comparison, BEFORE), wait_noise_ns(&comparison, AFTER)});
    add_spans(&comparison);
    /* Without a sampler, untraced waits count as work. */
    if (!add_functions(&comparison) && has_samples(before) == has_samples(after))
        add_work_outside_spans(&comparison);
    add_whole_run(&comparison);

    bool is_slower = is_a_slowdown(&comparison);
    json_t *findings = take_findings(&comparison);
    if (json_array_size(findings) > 0 && !(has_samples(before) && has_samples(after)))
        json_object_set_new(unknown, "findings", json_pack("[{ss}]", "kind", "noise"));
    return wording_apply(
        json_pack("{sosbsososososososo}", "findings", findings, "slowdown", is_slower, "notes",
                  notes, "unknown", unknown, "before", first, "after", second, "change_ns",
                  sum_to_json(sum_at(second, "elapsed_ns") - sum_at(first, "elapsed_ns")), "spans",
                  comparison.spans, "functions", comparison.functions));
}
