#include "analysis/function_changes.h"

#include "analysis/analysis.h"
#include "analysis/hot_code.h"

/* Counts of samples vary by their square root. Among many functions, some vary by much more. */
#define NOISE_SIGMAS 3.5

static const char *const sides[] = {"before", "after"};

bool has_samples(const json_t *report)
{
    return json_array_size(json_object_get(report, "functions")) > 0;
}

/* Objects are left out, since the two runs may have used copies with different names. Offsets move
 * with every build, so the code without symbols is taken together. */
static char *common_name(const char *name)
{
    if (!is_without_symbol(name))
        return g_strdup(name);
    return g_strdup_printf("%.*s (no symbol)", (int)(g_strrstr(name, "+0x") - name), name);
}

static void add_to(json_t *row, const char *side, const char *key, trace_sum amount)
{
    g_autofree char *full = g_strconcat(side, "_", key, NULL);

    put_int(row, full, sum_at(row, full) + amount);
}

static void merge(json_t *rows, const json_t *report, const char *side)
{
    const json_t *functions = json_object_get(report, "functions");

    for (size_t i = 0; i < json_array_size(functions); i++) {
        const json_t *function = json_array_get(functions, i);
        g_autofree char *name = common_name(string_at(function, "name"));
        json_t *row = json_object_get(rows, name);

        if (sum_at(function, "self_ns") == 0)
            continue;
        if (!row) {
            row = json_pack("{sssisisisisisi}", "name", name, "before_self_ns", 0, "after_self_ns",
                            0, "before_samples", 0, "after_samples", 0, "before_work_ns", 0,
                            "after_work_ns", 0);
            json_object_set_new(rows, name, row);
        }
        add_to(row, side, "self_ns", sum_at(function, "self_ns"));
        add_to(row, side, "samples", sum_at(function, "samples"));
        add_to(row, side, "work_ns",
               MAX(sum_at(function, "self_ns") - sum_at(function, "overhead_ns"), 0));
    }
}

static double variance_of(const json_t *row)
{
    double variance = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        g_autofree char *time_key = g_strconcat(sides[i], "_self_ns", NULL);
        g_autofree char *count_key = g_strconcat(sides[i], "_samples", NULL);
        double ns = number_at(row, time_key);

        variance += ns * ns / MAX(number_at(row, count_key), 1);
    }
    return variance;
}

bool is_sampling_noise(const json_t *rows, double change_ns)
{
    double variance = json_is_array(rows) ? 0 : variance_of(rows);

    for (size_t i = 0; i < json_array_size(rows); i++)
        variance += variance_of(json_array_get(rows, i));
    return fabs(change_ns) <= NOISE_SIGMAS * sqrt(variance);
}

json_t *function_changes(const json_t *before, const json_t *after)
{
    json_auto_t *rows = json_object();
    json_t *list = json_array(), *row;
    const char *name;

    if (!has_samples(before) || !has_samples(after))
        return list;
    merge(rows, before, sides[0]);
    merge(rows, after, sides[1]);
    json_object_foreach(rows, name, row)
    {
        trace_sum before_ns = sum_at(row, "before_self_ns");
        trace_sum change_ns = sum_at(row, "after_self_ns") - before_ns;

        put_int(row, "change_ns", change_ns);
        put_real(row, "change", (double)change_ns / (double)before_ns);
        json_object_set_new(row, "within_noise",
                            json_boolean(is_sampling_noise(row, (double)change_ns)));
        json_array_append(list, row);
    }
    report_sort(list, "change_ns");
    return list;
}
