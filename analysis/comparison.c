#include "analysis/comparison.h"

#include <math.h>

#include "analysis/analysis.h"

enum { MAX_FINDINGS = 5 };
#define SMALLEST_CHANGE 0.05 /* Of a span's own time... */
#define SMALLEST_SHARE 0.01  /* ...and of the workers' time. */

static const char *string_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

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

    for (size_t i = 0; i < json_array_size(spans); i++) {
        const json_t *span = json_array_get(spans, i);

        if (!string_of(span, "name") || !has_amount(span, "count") ||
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
        const char *name = string_of(span, "name");
        json_t *row = json_object_get(rows, name);

        if (!row) {
            row = json_pack("{sssisisisisisi}", "name", name, "before_count", 0, "after_count", 0,
                            "before_total_ns", 0, "after_total_ns", 0, "before_self_ns", 0,
                            "after_self_ns", 0);
            json_object_set_new(rows, name, row);
        }
        if (string_of(span, "activity"))
            json_object_set_new(row, "activity", json_string(string_of(span, "activity")));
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
    put_int(summary, "events", sum_at(trace, "events"));
    for (size_t i = 0; i < G_N_ELEMENTS(ratios); i++) {
        const json_t *share = json_object_get(efficiency, ratios[i]);

        put_real(summary, ratios[i], json_is_number(share) ? json_number_value(share) : NAN);
    }
    return summary;
}

static char *describe(const json_t *span)
{
    const char *name = string_of(span, "name");
    trace_sum before = sum_at(span, "before_count"), after = sum_at(span, "after_count");
    trace_sum before_ns = sum_at(span, "before_self_ns"), after_ns = sum_at(span, "after_self_ns");

    if (before == 0 || after == 0)
        return g_strdup_printf("\"%s\" is new, and takes %s.", name, units_duration(after_ns).text);

    double more_calls = (double)after / (double)before;
    double longer_calls = (double)after_ns / (double)MAX(before_ns, 1) / more_calls;
    g_autofree char *cause =
        more_calls > longer_calls
            ? g_strdup_printf("it is called %.0f times, up from %.0f", (double)after,
                              (double)before)
            : g_strdup_printf("a call takes %s, up from %s", units_duration(after_ns / after).text,
                              units_duration(before_ns / before).text);
    return g_strdup_printf("\"%s\" takes %s more (%s, was %s): %s.", name,
                           units_duration(after_ns - before_ns).text, units_duration(after_ns).text,
                           units_duration(before_ns).text, cause);
}

static bool is_a_wait(const json_t *span)
{
    static const char *const waits[] = {"idle", "waiting", "communicating", NULL};

    return string_of(span, "activity") && g_strv_contains(waits, string_of(span, "activity"));
}

static void add_findings(json_t *findings, const json_t *spans, trace_sum worker_ns, bool waits)
{
    for (size_t i = 0; i < json_array_size(spans) && json_array_size(findings) < MAX_FINDINGS;
         i++) {
        const json_t *span = json_array_get(spans, i);
        double change_ns = (double)sum_at(span, "change_ns");

        if (is_a_wait(span) != waits || change_ns <= SMALLEST_SHARE * (double)MAX(worker_ns, 0) ||
            change_ns <= SMALLEST_CHANGE * (double)sum_at(span, "before_self_ns"))
            continue;

        g_autofree char *text = describe(span);
        json_array_append_new(findings,
                              json_pack("{ssssssso}", "kind", waits ? "longer_wait" : "slower",
                                        "text", text, "name", string_of(span, "name"), "lost_ns",
                                        sum_to_json(sum_at(span, "change_ns"))));
    }
}

static void add_work_outside_spans(json_t *findings, const json_t *before, const json_t *after)
{
    if (!has_amount(before, "outside_spans_ns") || !has_amount(after, "outside_spans_ns"))
        return;

    trace_sum before_ns = sum_at(before, "outside_spans_ns");
    trace_sum after_ns = sum_at(after, "outside_spans_ns"), change_ns = after_ns - before_ns;

    if ((double)change_ns <= SMALLEST_SHARE * (double)MAX(sum_at(after, "worker_ns"), 0) ||
        (double)change_ns <= SMALLEST_CHANGE * (double)before_ns)
        return;

    g_autofree char *text = g_strdup_printf(
        "Work outside all spans takes %s more (%s, was %s).", units_duration(change_ns).text,
        units_duration(after_ns).text, units_duration(before_ns).text);
    json_array_append_new(findings, json_pack("{sssssnso}", "kind", "slower", "text", text, "name",
                                              "lost_ns", sum_to_json(change_ns)));
    report_sort(findings, "lost_ns");
    json_array_remove(findings, MAX_FINDINGS);
}

static void add_notes(json_t *notes, const json_t *report, const char *side)
{
    const json_t *own = json_object_get(report, "notes");

    for (size_t i = 0; i < json_array_size(own); i++) {
        if (json_is_string(json_array_get(own, i)))
            json_array_append_new(
                notes, json_sprintf("%s: %s", side, json_string_value(json_array_get(own, i))));
    }
}

json_t *comparison_build(const json_t *before, const json_t *after)
{
    json_t *findings = json_array(), *notes = json_array(), *spans = compare_spans(before, after);
    json_t *first = summarize(before), *second = summarize(after), *unknown = json_object();

    /* Slower work in one place makes others wait, often for longer: the cause goes first. */
    add_findings(findings, spans, sum_at(second, "worker_ns"), false);
    add_work_outside_spans(findings, json_object_get(before, "trace"),
                           json_object_get(after, "trace"));
    add_findings(findings, spans, sum_at(second, "worker_ns"), true);
    if (json_array_size(findings) > 0)
        json_object_set_new(unknown, "findings",
                            json_pack("[s]", "Two runs cannot tell a change from noise."));
    add_notes(notes, before, "Before");
    add_notes(notes, after, "After");
    if (sum_at(first, "workers") != sum_at(second, "workers"))
        json_array_append_new(notes, json_string("The runs differ in their number of workers, and "
                                                 "times are sums over all workers."));
    return json_pack("{sososososososo}", "findings", findings, "notes", notes, "unknown", unknown,
                     "before", first, "after", second, "change_ns",
                     sum_to_json(sum_at(second, "elapsed_ns") - sum_at(first, "elapsed_ns")),
                     "spans", spans);
}
