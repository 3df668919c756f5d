#include "analysis/findings.h"

#include <string.h>

#include "libtrace/include/compare.h"

enum { MAX_CAUSES = 5 };
#define SMALLEST_SHARE 0.01 /* Of the workers' time. */
#define IDLE_SHARE 0.05     /* Workers that work for less of their time are idle. */

/* Findings of one tier are ranked by their gain. Only causes are ever left out. */
enum tier { STOPPED, CHANGED, CAUSE, GROWING, REMARK };

static bool is_kind(const json_t *finding, const char *kind)
{
    return g_str_equal(string_at(finding, "kind"), kind);
}

static enum tier tier_of(const json_t *finding)
{
    return is_kind(finding, "hung")             ? STOPPED
           : is_kind(finding, "slowdown")       ? CHANGED
           : is_kind(finding, "growing_memory") ? GROWING
           : is_kind(finding, "hot_spot")       ? REMARK
                                                : CAUSE;
}

static bool is_about_stalls(const json_t *finding)
{
    return g_strcmp0(json_string_value(json_object_get(finding, "shape")), "stalls") == 0;
}

/* Stalls have come all along, so they take their place among the causes. */
static enum tier place_of(const json_t *finding)
{
    return is_about_stalls(finding) ? CAUSE : tier_of(finding);
}

/* The waits that stalls cause have about the same gain, and tell less. */
static trace_sum weight_of(const json_t *finding)
{
    const trace_sum gain_ns = sum_at(finding, "gain_ns");

    return is_about_stalls(finding) ? gain_ns + gain_ns / 2 : gain_ns;
}

static int compare_findings(const void *left, const void *right)
{
    const json_t *a = *(void *const *)left, *b = *(void *const *)right;

    return COMPARE(place_of(a), place_of(b)) ?: COMPARE(weight_of(b), weight_of(a));
}

static bool is_among(const json_t *finding, const char *const *kinds)
{
    return g_strv_contains(kinds, string_at(finding, "kind"));
}

/* Whether the finding's loss is mostly one wait, which lies in the time of the hang. */
static bool is_part_of_hang(const json_t *finding, const json_t *hang)
{
    static const char *const waits[] = {"late",          "imbalance",      "lock",
                                        "blocked",       "serial",         "waiting",
                                        "communicating", "last_to_finish", NULL};
    const trace_sum shared_ns = MIN(sum_at(finding, "to_ns"), sum_at(hang, "to_ns")) -
                                MAX(sum_at(finding, "from_ns"), sum_at(hang, "from_ns"));

    const json_t *job = json_object_get(json_object_get(finding, "worker"), "job");

    if (job && !json_equal(job, json_object_get(json_object_get(hang, "worker"), "job")))
        return false;
    return is_among(finding, waits) && 2 * shared_ns > sum_at(finding, "gain_ns") &&
           2 * shared_ns > sum_at(finding, "to_ns") - sum_at(finding, "from_ns");
}

/* Whether `other` tells of the same cause, and tells more. */
static bool is_repeat(const json_t *finding, const json_t *other)
{
    static const char *const waited_for[] = {"late", "imbalance", "slow_stage", "serial", NULL};
    static const char *const starved[] = {"idle", "waiting", NULL};

    if (is_kind(finding, "gpu_wait"))
        return (is_kind(other, "gpu_small_launches") || is_kind(other, "gpu_exposed_copies")) &&
               2 * sum_at(other, "gain_ns") >= sum_at(finding, "gain_ns");
    if (is_kind(other, "gpu_small_launches"))
        return is_kind(finding, "runtime") &&
               g_str_has_prefix(string_at(finding, "name") ?: "", "cuLaunch");
    if (is_kind(other, "hung"))
        return is_part_of_hang(finding, other);
    if (is_kind(finding, "outlier"))
        return is_among(other, waited_for) &&
               json_object_get(finding, "worker") == json_object_get(other, "worker");
    return is_kind(other, "critical_path") && is_among(finding, starved) &&
           2 * sum_at(other, "lost_ns") >= sum_at(finding, "lost_ns");
}

static bool is_worth_telling(const json_t *finding, const GPtrArray *all)
{
    for (guint i = 0; i < all->len; i++) {
        if (is_repeat(finding, all->pdata[i]))
            return false;
    }
    return number_at(finding, "share") >= SMALLEST_SHARE || is_kind(finding, "slow_stage");
}

/* The pthread adapter names a place as "sleep in solve (a.c:7)", and a lock's as "solve (a.c:7)".
 */
static void name_function_of_place(json_t *finding)
{
    const json_t *figures = json_object_get(finding, "figures");
    const char *name = string_at(finding, "name") ?: "", *site = string_at(figures, "site");

    if (g_str_has_prefix(name, "sleep in ") || g_str_has_prefix(name, "disk sync in "))
        site = strstr(name, " in ") + strlen(" in ");

    const char *end = site ? g_strrstr(site, " (") : NULL;
    if (end && !json_object_get(figures, "function"))
        json_object_set_new(finding, "function", json_stringn(site, (size_t)(end - site)));
}

/* The first finding is the answer, so it names the hottest function if it has none of its own. */
static void complete_first(struct report *report, json_t *findings)
{
    json_t *first = json_array_get(findings, 0), *figures = json_object_get(first, "figures");
    json_t *last = json_array_get(findings, json_array_size(findings) - 1);
    const double working =
        ratio((double)report->activity_ns[TRACE_WORKING], (double)report->worker_ns);

    if (tier_of(first) == REMARK) {
        json_object_set_new(figures, "is_alone", json_true());
        if (working < IDLE_SHARE && report->has_sampler)
            put_real(figures, "idle_share", 1 - working);
    } else if (tier_of(first) == CAUSE && report->has_hot_function &&
               !json_object_get(figures, "function") && !json_object_get(first, "function")) {
        json_object_set(figures, "hottest", json_object_get(last, "figures"));
    }
}

static void qualify_blame(struct report *report, const json_t *findings)
{
    static const char *const blaming[] = {"late",   "imbalance",  "lock",           "outlier",
                                          "serial", "slow_stage", "last_to_finish", NULL};

    for (size_t i = 0; i < json_array_size(findings) && !report->has_sampler; i++) {
        if (is_among(json_array_get(findings, i), blaming)) {
            report_unknown(report, "findings", "off_core");
            return;
        }
    }
}

void findings_rank(struct report *report)
{
    json_t *findings = json_object_get(report->root, "findings");
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
    guint causes = 0;

    for (size_t i = 0; i < json_array_size(findings); i++)
        g_ptr_array_add(all, json_incref(json_array_get(findings, i)));
    g_ptr_array_sort(all, compare_findings);
    json_array_clear(findings);
    for (guint i = 0; i < all->len; i++) {
        const bool is_cause = tier_of(all->pdata[i]) == CAUSE;

        if (is_cause && (causes == MAX_CAUSES || !is_worth_telling(all->pdata[i], all)))
            continue;
        causes += is_cause;
        name_function_of_place(all->pdata[i]);
        if (is_cause && !is_kind(all->pdata[i], "outlier") && !is_kind(all->pdata[i], "tracing"))
            json_object_set_new(json_object_get(all->pdata[i], "figures"), "tells_gain",
                                json_true());
        json_array_append(findings, all->pdata[i]);
    }
    if (json_array_size(findings) > 0)
        complete_first(report, findings);
    qualify_blame(report, findings);
}
