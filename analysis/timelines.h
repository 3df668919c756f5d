/* Writes each thread's own time into its past, for blame.c. */
#ifndef ANALYSIS_TIMELINES_H
#define ANALYSIS_TIMELINES_H

#include "analysis/blame.h"

enum {
    MAX_DOINGS = 64,
    POLL_GAP_NS = 1000000, /* Polls that are no further apart belong together. */
};

/* Several threads wait for one cause at once. Those of other hosts come later, and are counted
 * apart, so the time that all cover is taken to be the larger of the two. */
struct cover {
    int64_t until_ns[2], ns[2];
};

struct mark {
    struct cover waited, compared;
};

extern const enum cause_kind kind_of_activity[TRACE_ACTIVITY_COUNT];

struct ledger_entry *timeline_change_cause(struct blame *blame, struct timeline *timeline,
                                           enum cause_kind kind, const struct trace_name *name);

static inline struct ledger_entry *
timeline_own_cause(struct blame *blame, struct timeline *timeline, enum cause_kind kind)
{
    const bool has_place =
        kind == CAUSE_ASLEEP || kind == CAUSE_GPU ||
        ((kind == CAUSE_WAITING || kind == CAUSE_IDLE) && !timeline->is_unmarked);
    const struct trace_name *name = kind == CAUSE_WORK ? timeline->region
                                    : has_place        ? timeline->place
                                                       : NULL;
    struct ledger_entry *cause = timeline->own[kind];

    return G_LIKELY(cause && cause->key.name == name)
               ? cause
               : timeline_change_cause(blame, timeline, kind, name);
}

/* Puts the next `ns` of the thread's time down to something of its own. */
static inline __attribute__((always_inline)) void
timeline_spend(struct blame *blame, struct timeline *timeline, enum cause_kind kind, int64_t ns)
{
    if (ns <= 0)
        return;

    struct ledger_entry *cause = timeline_own_cause(blame, timeline, kind);
    const int64_t from_ns = timeline->written_ns;

    timeline->written_ns += ns;
    if (kind != CAUSE_WORK)
        ledger_count(cause, from_ns, ns);
    past_add(&timeline->doings, blame->most_doings,
             (struct piece){from_ns, from_ns + ns, ns, cause});
}

/* Brings the past of a thread that does not wait up to date. */
static inline void timeline_write_until(struct blame *blame, struct timeline *timeline,
                                        int64_t now_ns)
{
    if (timeline->is_waiting || !timeline->activity)
        return;
    timeline_spend(blame, timeline,
                   timeline->setup_depth ? CAUSE_SETUP
                   : timeline->cpu_state == TRACE_CPU_PREEMPTED
                       ? CAUSE_PREEMPTED
                       : kind_of_activity[timeline->activity],
                   now_ns - timeline->written_ns);
}

#endif
