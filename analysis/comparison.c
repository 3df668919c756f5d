#include "analysis/comparison.h"

#include <math.h>

#include "analysis/analysis.h"
#include "analysis/function_changes.h"
#include "analysis/wording.h"

enum { MAX_FINDINGS = 5 };
#define SMALLEST_CHANGE 0.05 /* Of a span's own time... */
#define SMALLEST_SHARE 0.01  /* ...and of the workers' time. */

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

/* Adds the run's spans to `rows`, an object by name, under keys that end in its side. */
static void merge_spans(json_t *rows, const json_t *report, const char *side)
{
    static const char *const keys[] = {"count", "total_ns", "self_ns"};
    const json_t *spans = json_object_get(report, "spans");

    for (size_t i = 0; i < json_array_size(spans); i++) {
        const json_t *span = json_array_get(spans, i);
        const char *name = string_at(span, "name");
        json_t *row = json_object_get(rows, name);

        if (!row) {
            row = json_pack("{sssisisisisisi}", "name", name, "before_count", 0, "after_count", 0,
                            "before_total_ns", 0, "after_total_ns", 0, "before_self_ns", 0,
                            "after_self_ns", 0);
            json_object_set_new(rows, name, row);
        }
        if (string_at(span, "activity"))
            put_string(row, "activity", string_at(span, "activity"));
        for (size_t at = 0; at < G_N_ELEMENTS(keys); at++) {
            g_autofree char *key = g_strconcat(side, "_", keys[at], NULL);

            /* Names that differ only in invalid bytes have become one. */
            put_int(row, key, sum_at(row, key) + sum_at(span, keys[at]));
        }
    }
}

static json_t *compare_spans(const json_t *before, const json_t *after)
{
    json_t *rows = json_object(), *list = json_array(), *row;
    const char *name;

    merge_spans(rows, before, "before");
    merge_spans(rows, after, "after");
    json_object_foreach(rows, name, row)
    {
        trace_sum before_ns = sum_at(row, "before_self_ns");
        trace_sum change_ns = sum_at(row, "after_self_ns") - before_ns;

        put_int(row, "change_ns", change_ns);
        put_real(row, "change", (double)change_ns / (double)before_ns);
        json_array_append(list, row);
    }
    json_decref(rows);
    report_sort(list, "change_ns");
    return list;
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
    put_int(summary, "workers", sum_at(efficiency, "workers"));
    put_int(summary, "samples", sum_at(trace, "samples"));
    put_int(summary, "events", sum_at(trace, "events"));
    for (size_t i = 0; i < G_N_ELEMENTS(ratios); i++) {
        const json_t *share = json_object_get(efficiency, ratios[i]);

        put_real(summary, ratios[i], json_is_number(share) ? json_number_value(share) : NAN);
    }
    return summary;
}

/* Returns the finding's figures. `name` is NULL for the work outside all spans. */
static json_t *add_finding(json_t *findings, const char *kind, const char *name,
                           trace_sum before_ns, trace_sum after_ns)
{
    json_t *figures = json_object();

    put_int(figures, "before_ns", before_ns);
    put_int(figures, "after_ns", after_ns);
    json_array_append_new(findings,
                          json_pack("{sssnss?soso}", "kind", kind, "text", "name", name, "lost_ns",
                                    sum_to_json(after_ns - before_ns), "figures", figures));
    return figures;
}

/* More calls, or longer ones. A new span has neither. */
static void put_cause(json_t *figures, const json_t *span)
{
    trace_sum before = sum_at(span, "before_count"), after = sum_at(span, "after_count");
    trace_sum before_ns = sum_at(span, "before_self_ns"), after_ns = sum_at(span, "after_self_ns");

    if (before == 0 || after == 0)
        return;

    double more_calls = (double)after / (double)before;
    double longer_calls = (double)after_ns / (double)MAX(before_ns, 1) / more_calls;
    if (more_calls > longer_calls) {
        put_int(figures, "before_calls", before);
        put_int(figures, "after_calls", after);
    } else {
        put_int(figures, "before_call_ns", before_ns / before);
        put_int(figures, "after_call_ns", after_ns / after);
    }
}

static bool matters(trace_sum before_ns, trace_sum after_ns, trace_sum worker_ns)
{
    double change_ns = (double)(after_ns - before_ns);

    return change_ns > SMALLEST_SHARE * (double)MAX(worker_ns, 0) &&
           change_ns > SMALLEST_CHANGE * (double)before_ns;
}

static bool is_a_wait(const json_t *span)
{
    static const char *const waits[] = {"idle", "waiting", "communicating", NULL};

    return string_at(span, "activity") && g_strv_contains(waits, string_at(span, "activity"));
}

static void add_findings(json_t *findings, const json_t *spans, trace_sum worker_ns, bool waits)
{
    for (size_t i = 0; i < json_array_size(spans) && json_array_size(findings) < MAX_FINDINGS;
         i++) {
        const json_t *span = json_array_get(spans, i);
        trace_sum before_ns = sum_at(span, "before_self_ns"),
                  after_ns = sum_at(span, "after_self_ns");

        if (is_a_wait(span) == waits && matters(before_ns, after_ns, worker_ns))
            put_cause(add_finding(findings, waits ? "longer_wait" : "slower",
                                  string_at(span, "name"), before_ns, after_ns),
                      span);
    }
}

/* Only their work counts: a spin loop takes longer because something else does. */
static bool add_functions(json_t *findings, const json_t *functions, trace_sum worker_ns)
{
    size_t count = json_array_size(findings);

    for (size_t i = 0; i < json_array_size(functions); i++) {
        const json_t *function = json_array_get(functions, i);
        trace_sum before_ns = sum_at(function, "before_work_ns"),
                  after_ns = sum_at(function, "after_work_ns");

        if (!matters(before_ns, after_ns, worker_ns) ||
            is_sampling_noise(function, (double)(after_ns - before_ns)))
            continue;

        json_t *figures =
            add_finding(findings, "slower", string_at(function, "name"), before_ns, after_ns);
        put_string(figures, "function", string_at(function, "name"));
    }
    return json_array_size(findings) > count;
}

static void add_work_outside_spans(json_t *findings, const json_t *before, const json_t *after,
                                   const json_t *functions)
{
    static const char key[] = "outside_spans_ns";

    if (has_amount(before, key) && has_amount(after, key) &&
        matters(sum_at(before, key), sum_at(after, key), sum_at(after, "worker_ns")) &&
        !is_sampling_noise(functions, number_at(after, key) - number_at(before, key)))
        add_finding(findings, "slower", NULL, sum_at(before, key), sum_at(after, key));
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

json_t *comparison_build(const json_t *before, const json_t *after)
{
    json_t *findings = json_array(), *notes = json_array(), *spans = compare_spans(before, after);
    json_t *first = summarize(before), *second = summarize(after), *unknown = json_object();
    json_t *functions = function_changes(before, after);
    /* Without a sampler, untraced waits count as work. */
    bool are_alike = has_samples(before) == has_samples(after);

    /* Slower work in one place makes others wait, often for longer: the cause goes first. */
    add_findings(findings, spans, sum_at(second, "worker_ns"), false);
    if (!add_functions(findings, functions, sum_at(second, "worker_ns")) && are_alike)
        add_work_outside_spans(findings, json_object_get(before, "trace"),
                               json_object_get(after, "trace"), functions);
    report_sort(findings, "lost_ns");
    while (json_array_size(findings) > MAX_FINDINGS)
        json_array_remove(findings, MAX_FINDINGS);
    add_findings(findings, spans, sum_at(second, "worker_ns"), true);
    if (json_array_size(findings) > 0)
        json_object_set_new(unknown, "findings", json_pack("[{ss}]", "kind", "noise"));
    add_notes(notes, before, "before");
    add_notes(notes, after, "after");
    if (!are_alike)
        put_string(report_row(notes), "kind", "one_sampled");
    if (sum_at(first, "workers") != sum_at(second, "workers"))
        put_string(report_row(notes), "kind", "workers_differ");
    return wording_apply(
        json_pack("{sosososososososo}", "findings", findings, "notes", notes, "unknown", unknown,
                  "before", first, "after", second, "change_ns",
                  sum_to_json(sum_at(second, "elapsed_ns") - sum_at(first, "elapsed_ns")), "spans",
                  spans, "functions", functions));
}
