/*
 * What one thread spent its time on, over time and in fixed memory. The slices of time are finest
 * at the start and at the end, and merge as they grow old.
 */
#ifndef ANALYSIS_HISTORY_H
#define ANALYSIS_HISTORY_H

#include "analysis/changes.h"
#include "libtrace/include/replay.h"

enum { HISTORY_SPANS = 16, HISTORY_FUNCTIONS = 12, HISTORY_SLICE_NS = 40 * 1000 * 1000 };

enum history_sum {
    HISTORY_WORK,      /* Without a sampler, that includes time off the core. */
    HISTORY_ASLEEP,    /* In I/O, or blocked where no span says that it waits. */
    HISTORY_PREEMPTED, /* In any activity. */
    HISTORY_CALLS,     /* The number of waits and calls to a runtime. */
    HISTORY_SAMPLED,
    HISTORY_SUMS,
};

/* The innermost frame of the program's own code, which stands for all with the same caller. */
struct history_function {
    const struct trace_call *call;
    double ns;
};

struct history_slice {
    struct period period;
    const struct trace_name *phase;
    double sums[HISTORY_SUMS];
    double slept_ns;              /* In traced sleeps. */
    float span_ns[HISTORY_SPANS]; /* Self time, by the caller's numbering. */
    struct history_function functions[HISTORY_FUNCTIONS]; /* The largest. */
};

struct history {
    struct history_slice open;
    double totals[HISTORY_SUMS]; /* Where the open slice began. */
    GArray *closed;              /* Or NULL. */
};

/* What the slices that lie in a period add up to. */
struct history_total {
    double ns, steps;
    const struct trace_name *phase;
    double sums[HISTORY_SUMS], span_ns[HISTORY_SPANS];
    GArray *functions; /* struct history_function */
};

/* Closes the open slice at the thread's now_ns. */
void history_close_slice(struct history *history, const struct replay_thread *thread);
void history_clear(struct history *history);
/* Completes one that was copied from a host. */
void history_carry(struct partial *partial, struct history *history);

/* Returns the frame that the sample counts for. */
const struct trace_call *history_add_sample(struct history *history, const struct trace_call *call,
                                            int64_t ns);
void history_forget_span(struct history *history, unsigned span);

/* `steps` is counted if there is a series. The caller frees `functions`. */
struct history_total history_total(const struct history *history,
                                   const struct replay_thread *thread, struct period period,
                                   const struct series *series);

/* The total's time in a function. With `call`, only where it had the same caller as that. */
double history_function_ns(const struct history_total *total, const struct trace_function *function,
                           const struct trace_call *call);

#endif
