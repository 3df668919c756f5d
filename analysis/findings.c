#include "analysis/findings.h"

#include "analysis/sites.h"
#include "libtrace/include/compare.h"

enum { MAX_CAUSES = 5 };
#define SMALLEST_SHARE 0.01 /* Of the workers' time. */
#define MOSTLY_STALLS 0.67  /* Of the gain of a wait that is only their effect. */
#define IDLE_SHARE 0.05     /* Workers that work for less of their time are idle. */

/* Findings of one tier are ranked by their gain. Only causes are ever left out. */
enum tier { STOPPED, CHANGED, CAUSE, GROWING, REMARK };

static const char *const waited_for[] = {"late", "imbalance", "slow_stage", "serial", NULL};

static bool is_kind(const json_t *finding, const char *kind)
{
    return string_is(finding, "kind", kind);
}

/* Unlike other slowdowns, stalls have come all along. So they are a cause among others. */
static bool is_stalls(const json_t *finding)
{
    return string_is(finding, "shape", "stalls");
}

static enum tier tier_of(const json_t *finding)
{
    return is_kind(finding, "hung")             ? STOPPED
           : is_stalls(finding)                 ? CAUSE
           : is_kind(finding, "slowdown")       ? CHANGED
           : is_kind(finding, "growing_memory") ? GROWING
           : is_kind(finding, "hot_spot")       ? REMARK
                                                : CAUSE;
}

static int compare_findings(const void *left, const void *right)
{
    const json_t *a = *(void *const *)left, *b = *(void *const *)right;

    return COMPARE(tier_of(a), tier_of(b)) ?: COMPARE(sum_at(b, "gain_ns"), sum_at(a, "gain_ns"));
}

static bool is_among(const json_t *finding, const char *const *kinds)
{
    return g_strv_contains(kinds, string_at(finding, "kind"));
}

static bool is_of_same_job(const json_t *finding, const json_t *other)
{
    const json_t *job = json_object_get(json_object_get(finding, "worker"), "job");

    return !job || json_equal(job, json_object_get(json_object_get(other, "worker"), "job"));
}

static bool is_of_same_worker(const json_t *finding, const json_t *other)
{
    return json_object_get(finding, "worker") == json_object_get(other, "worker");
}

/* Whether the finding's loss is mostly one wait, which lies in the time of the hang. */
static bool is_part_of_hang(const json_t *finding, const json_t *hang)
{
    static const char *const waits[] = {"late",          "imbalance",      "lock",
                                        "blocked",       "serial",         "waiting",
                                        "communicating", "last_to_finish", NULL};
    const trace_sum shared_ns = MIN(sum_at(finding, "to_ns"), sum_at(hang, "to_ns")) -
                                MAX(sum_at(finding, "from_ns"), sum_at(hang, "from_ns"));

    return is_of_same_job(finding, hang) && is_among(finding, waits) &&
           2 * shared_ns > sum_at(finding, "gain_ns") &&
           2 * shared_ns > sum_at(finding, "to_ns") - sum_at(finding, "from_ns");
}

/* A worker that stalls alone keeps others waiting, and one that stalls asleep is blocked. */
static bool is_effect_of_stalls(const json_t *finding, const json_t *stalls)
{

    static const char *const sleeps[] = {"blocked", "io", NULL};
    const char *function = string_at(json_object_get(finding, "figures"), "function");

    if (number_at(stalls, "gain_ns") < MOSTLY_STALLS * number_at(finding, "gain_ns") ||
        (function && string_at(stalls, "function") && !string_is(stalls, "function", function)))
        return false;
    if (string_is(stalls, "cause", "sleep"))
        return is_among(finding, sleeps) && is_of_same_job(finding, stalls) &&
               string_is(stalls, "name", string_at(finding, "name"));
    return is_among(finding, waited_for) && is_of_same_worker(finding, stalls) &&
           sum_at(stalls, "others") == 0;
}

/* Whether `other` tells of the same cause, and tells more. */
static bool is_repeat(const json_t *finding, const json_t *other)
{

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
        return is_among(other, waited_for) && is_of_same_worker(finding, other);
    if (is_stalls(other))
        return is_effect_of_stalls(finding, other);
    return is_kind(other, "critical_path") && is_among(finding, starved) &&
           2 * sum_at(other, "lost_ns") >= sum_at(finding, "lost_ns");
}

static bool is_worth_telling(const json_t *finding, const GPtrArray *all)
{
    for (guint i = 0; i < all->len; i++) {
        if (is_repeat(finding, all->pdata[i]))
            return false;
    }
    return number_at(finding, "share") >= SMALLEST_SHARE || is_kind(finding, "slow_stage") ||
           is_stalls(finding);
}

/* No sample falls in a sleep or in the wait for a lock, so its site gives the function. */
static void name_function_of_site(json_t *finding)
{
    const json_t *figures = json_object_get(finding, "figures");
    const char *name = string_at(finding, "name");
    const char *site = site_after(SITE_OF_SLEEP, name) ?: site_after(SITE_OF_SYNC, name) ?: string_at(figures, "site");
    g_autofree char *function = site ? site_function(site) : NULL;

    if (function && !json_object_get(figures, "function"))
        put_string(finding, "function", function);
}

/* The first finding is the answer, so it names the hottest function if it has none of its own. */
static void complete_first(struct report *report, json_t *findings)
{
    json_t *first = json_array_get(findings, 0), *figures = json_object_get(first, "figures");
    json_t *last = json_array_get(findings, json_array_size(findings) - 1);
    const double working =
        ratio((double)report->activity_ns[TRACE_WORKING], (double)report->worker_ns);

    if (tier_of(first) == REMARK) {
        put_bool(figures, "is_alone", true);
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

    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);

        if (is_among(finding, blaming) || is_stalls(finding)) {
            report_unknown(report, "findings", "off_core");
            return;
        }
    }
}

void findings_rank(struct report *report)
{
    static const char *const silent_on_gain[] = {"outlier", "tracing", "slowdown", NULL};
    json_t *findings = json_object_get(report->root, "findings");
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
    guint causes = 0;

    for (size_t i = 0; i < json_array_size(findings); i++)
        g_ptr_array_add(all, json_incref(json_array_get(findings, i)));
    g_ptr_array_sort(all, compare_findings);
    json_array_clear(findings);
    for (guint i = 0; i < all->len; i++) {
        json_t *finding = all->pdata[i];
        const bool is_cause = tier_of(finding) == CAUSE;

        if (is_cause && (causes == MAX_CAUSES || !is_worth_telling(finding, all)))
            continue;
        causes += is_cause;
        name_function_of_site(finding);
        put_flag(json_object_get(finding, "figures"), "tells_gain",
                 is_cause && !is_among(finding, silent_on_gain));
        json_array_append(findings, finding);
    }
    if (json_array_size(findings) > 0)
        complete_first(report, findings);
    if (!report->has_sampler)
        qualify_blame(report, findings);
}
