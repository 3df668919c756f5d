/*
 * Names the function behind a finding, and the hot spot, from the samples that fell in work. Those
 * in a wait do not count, so a runtime's spin loop is never named.
 */
#ifndef ANALYSIS_HOT_CODE_H
#define ANALYSIS_HOT_CODE_H

#include "analysis/analysis.h"

struct code {
    const struct trace_function *function;     /* NULL if there is none to name. */
    const struct trace_function *inlined_into; /* This and the next may be NULL. */
    const struct trace_function *callee;       /* In which it spends the time. */
    double own_ns, others_ns;
    bool is_certain; /* The difference between the two is more than chance. */
};

/* `stacks` is by call. Finds the function in which their `total` exceeds their `self` by most. Both
 * are multiplied by `scale`. */
struct code hot_code_choose(struct report *report, const struct cells *stacks, double scale);

/* Whether the two sides of such stacks run much of the same code. */
bool hot_code_is_shared(const struct report *report, const struct cells *stacks);

void hot_code_put(struct report *report, json_t *figures, const struct code *code);

/* Whether the name is only an object and an offset, as "libz.so.1+0x4a20" is. */
bool is_without_symbol(const char *function);

#endif
