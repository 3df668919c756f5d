/*
 * The whole report, as JSON. docs/report.md lists its keys. In short:
 *
 *   findings: [{kind, text, lost_ns, share, from_ns, to_ns, name?, worker?, rank?}], largest first.
 *             from_ns and to_ns are its worst instance; `worker` is {label, host, pid, tid, rank?}.
 *   spans:    [{name, count, total_ns, self_ns, min_ns, max_ns, p50_ns, p90_ns, p99_ns}]
 *   workers:  [{label, host, pid, tid, rank?, working_ns, idle_ns, waiting_ns, runtime_ns, ...}]
 *   trace:    {from_ns, to_ns, events, dropped, damaged_places, complete, ...}
 *   notes:    [text], about what the trace lacks
 *   unknown:  {key: [text]}, about what the figures under that key cannot tell
 */
#ifndef ANALYSIS_REPORT_H
#define ANALYSIS_REPORT_H

#include <jansson.h>

#include "analysis/json.h"
#include "analysis/outliers.h"

enum report_breakdown { REPORT_WHOLE, REPORT_BY_THREAD, REPORT_BY_RANK };

/* All zeros reports on the whole trace. */
struct report_options {
    struct replay_options replay; /* The selection, progress and cancelling. Not `follow`. */
    struct outlier_options outliers;
    enum report_breakdown by; /* Adds the profile of each thread or rank. */
    bool tree;                /* Adds the call tree. */
    bool profile_only;        /* Only spans, trace and notes, but quicker. */
    unsigned jobs;            /* Threads for that; 0 chooses. */
};

/* Returns NULL with a message in `error`, also when cancelled. Any thread may call it, and several
 * at once. Text in it is valid UTF-8, but not yet safe for a terminal or a page. */
json_t *report_build(const char *directory, const struct report_options *options,
                     char error[TRACE_ERROR_SIZE]);

static inline json_int_t integer_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

#endif
