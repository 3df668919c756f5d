#include "analysis/function_changes.h"

#include "analysis/analysis.h"
#include "analysis/code_pairs.h"
#include "analysis/hot_code.h"
#include "analysis/noise.h"

/* The copies and pieces that a compiler makes of a function, as in "solve.constprop.0". */
#define COPY "\\.(?:constprop|isra|part|cold|lto_priv|llvm)(?:\\.\\d+)?"
#define COPIES " \\[clone (?:" COPY ")+\\]|" COPY "(?=[. ]|$)"

static const char *const sides[] = {"before", "after"};

bool has_samples(const json_t *report)
{
    return json_array_size(json_object_get(report, "functions")) > 0;
}

/* Objects are left out, since the two runs may have used copies with different names. Offsets move
 * with every build, so the code without symbols is taken together. */
static char *common_name(const GRegex *copies, const char *name)
{
    if (is_without_symbol(name))
        return g_strdup_printf("%.*s (no symbol)", (int)(g_strrstr(name, "+0x") - name), name);
    return g_regex_replace_literal(copies, name, -1, 0, "", 0, NULL) ?: g_strdup(name);
}

static void add_to(json_t *row, const char *side, const char *key, trace_sum amount)
{
    g_autofree char *full = g_strconcat(side, "_", key, NULL);

    put_int(row, full, sum_at(row, full) + amount);
}

static void merge(json_t *rows, const json_t *functions, const struct code_pairs *pairs,
                  enum side run)
{
    g_autoptr(GRegex) copies = g_regex_new(COPIES, 0, 0, NULL);
    const char *side = sides[run];

    for (size_t i = 0; i < json_array_size(functions); i++) {
        const json_t *function = json_array_get(functions, i);
        const char *own = string_at(function, "name");
        g_autofree char *name =
            common_name(copies, is_without_symbol(own) ? own : code_pairs_name(pairs, run, own));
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

/* Counts of samples vary by their square root. */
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

double sampling_noise_ns(const json_t *changes)
{
    double variance = 0;

    for (size_t i = 0; i < json_array_size(changes); i++)
        variance += variance_of(json_array_get(changes, i));
    return NOISE_SIGMAS * sqrt(variance);
}

json_t *function_changes(const json_t *before, const json_t *after)
{
    const json_t *old = json_object_get(before, "functions");
    const json_t *new = json_object_get(after, "functions");
    json_auto_t *rows = json_object();
    json_t *list = json_array(), *row;
    const char *name;

    if (!has_samples(before) || !has_samples(after))
        return list;

    struct code_pairs pairs = code_pairs_find(old, new);
    merge(rows, old, &pairs, BEFORE);
    merge(rows, new, &pairs, AFTER);
    code_pairs_clear(&pairs);
    json_object_foreach(rows, name, row)
    {
        double shorter_ns = fmin(number_at(row, "before_self_ns"), number_at(row, "after_self_ns"));

        put_change(row, NOISE_SIGMAS * sqrt(variance_of(row)) + NOISE_OF_HOST * shorter_ns);
        json_array_append(list, row);
    }
    report_sort(list, "change_ns");
    return list;
}
