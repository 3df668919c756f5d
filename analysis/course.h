/*
 * The course of each job: its steps, when they got slower, whether it has stopped, and whether its
 * memory keeps growing. Unlike other analyses it may conclude at any time, and again later, which
 * is how monitor.h gives the same findings while the job runs.
 */
#ifndef ANALYSIS_COURSE_H
#define ANALYSIS_COURSE_H

#include "analysis/analysis.h"
#include "analysis/pace.h"

extern const struct analysis course_analysis;

/* For a report that has only this analysis, between any two steps of its replay. */
static inline void course_conclude_anew(void *course, struct report *report)
{
    report_list(report, "findings");
    /* Threads may have been named since the last time. */
    g_clear_pointer(&report->label_uses, g_hash_table_unref);
    g_array_set_size(report->identities, 0);
    replay_count(report->replay, &report->totals);
    course_analysis.conclude(course, report);
}

struct course_job {
    struct report *report;
    GPtrArray *paces; /* Of its threads, by rank. */
    uint32_t id;

    /* Its step. Without one, `span` is NULL. */
    const struct pace *pacer;
    const struct pace_span *span;
    struct series series; /* A snapshot. */
};

/* These add their findings. The first also adds each change to `rows`. */
void slowdowns_conclude(const struct course_job *job, json_t *rows);
void hangs_conclude(const struct course_job *job);

struct growth *growth_start(struct report *report);
void growth_merge(struct growth *growth, struct partial *partial);
void growth_conclude(const struct growth *growth, const struct course_job *job);

/* Like report_finding(), for one that lasted for a period. Its figures go into the JSON too. */
json_t *course_finding(const struct course_job *job, struct finding finding, struct period period);

/* Whether the selection leaves no thread out. */
bool course_sees_all(const struct course_job *job);

/* Sets `function` and `object`. */
void course_put_function(json_t *figures, const struct trace_call *call);

#endif
