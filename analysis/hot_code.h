/*
 * Names the function behind a finding, from the samples that fell in work. Samples inside a span
 * that waits or communicates do not count, so a runtime's spin loop is never named.
 */
#ifndef ANALYSIS_HOT_CODE_H
#define ANALYSIS_HOT_CODE_H

#include "analysis/analysis.h"

/* Adds to a finding's figures the `function` that the thread ran for longer than `others` other
 * threads did on average, in the regions of that name or, with NULL, anywhere. Adds nothing if the
 * difference may be chance. */
void hot_code_put_excess(struct report *report, json_t *figures, const struct replay_thread *thread,
                         const struct trace_name *region, double others);

/* Whether the name is only an object and an offset, as "libz.so.1+0x4a20" is. */
bool is_without_symbol(const char *function);

#endif
