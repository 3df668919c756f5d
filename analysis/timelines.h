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

struct ledger_entry *timeline_own_cause(struct blame *blame, struct timeline *timeline,
                                        enum cause_kind kind);

/* Puts the next `ns` of the thread's time down to something of its own. */
void timeline_spend(struct blame *blame, struct timeline *timeline, enum cause_kind kind,
                    int64_t ns);

/* Brings the past of a thread that does not wait up to date. */
void timeline_write_until(struct blame *blame, struct timeline *timeline, int64_t now_ns);

#endif
