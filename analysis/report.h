/* The whole report, as a JSON tree that the terminal and the page show too. docs/report.md lists
 * its keys. */
#ifndef ANALYSIS_REPORT_H
#define ANALYSIS_REPORT_H

#include <jansson.h>

#include "analysis/hosts/crew.h"
#include "analysis/json.h"
#include "analysis/outliers.h"

enum report_breakdown { REPORT_WHOLE, REPORT_BY_THREAD, REPORT_BY_RANK };

/* All zeros reports on the whole trace. */
struct report_options {
    struct replay_options replay; /* The selection, progress and cancelling. Not `follow`. */
    struct outlier_options outliers;
    enum report_breakdown by; /* Adds the profiles of each thread or rank. */
    bool tree;                /* Adds the call tree. */
    const char *inside;       /* Counts functions only inside the spans that match this glob. */
    const char *function;     /* Adds the callers and callees of the function with this name. */
    bool profile_only;        /* Only spans or else functions, trace and notes; quicker. */
    unsigned jobs;            /* Threads; 0 chooses. */
    struct crew *crew;        /* In their place. Each of its workers makes the same call. */
};

/* Returns NULL with a message in `error`, also when cancelled. Any thread may call it, and several
 * at once. Text in it is valid UTF-8, but not yet safe for a terminal or a page. In a crew,
 * all but the first worker get a JSON null. */
json_t *report_build(const char *directory, const struct report_options *options,
                     char error[TRACE_ERROR_SIZE]);

/* For a worker of a crew that cannot start, in place of report_build(). It fails the others'
 * reports with the reason in `error`, which becomes the crew's first. */
void report_give_up(const struct report_options *options, char error[TRACE_ERROR_SIZE]);

#endif
