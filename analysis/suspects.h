/* Sums up what blame.c has charged, and unites the causes that are the same to the user. */
#ifndef ANALYSIS_SUSPECTS_H
#define ANALYSIS_SUSPECTS_H

#include "analysis/blame.h"
#include "analysis/hot_code.h"

/* One cause, or several that are the same to the user. */
struct suspect {
    const struct ledger_entry *cause; /* The largest. */
    const struct report_job *job;
    trace_sum leader_ns;         /* What that one lost. */
    trace_sum own_ns;            /* Spent by the culprits themselves. */
    struct ledger_entry waits;   /* By workers. */
    trace_sum by_way[WAYS];      /* The same. */
    trace_sum longest_waiter_ns; /* The most that one thread waited, even if it is no worker. */
    const struct ledger_entry *largest_charge;
    struct contrast contrast;
    struct code code;
    bool has_others;    /* Other locks. */
    GPtrArray *members; /* The others that it stands for. */
};

static inline const struct replay_thread *thread_of(const struct suspect *suspect)
{
    return suspect->cause->key.thread;
}

static inline trace_sum lost_by(const struct suspect *suspect)
{
    return suspect->own_ns + suspect->waits.total_ns;
}

static inline double busy_share(const struct replay_thread *thread)
{
    return ratio((double)ready_ns(thread), (double)recorded_ns(thread));
}

/* Once the workers are known. The report owns the suspects; the list is to g_ptr_array_unref(). */
GPtrArray *suspects_list(struct report *report);

#endif
