/* A trace's jobs and its wall clock, for the page. page/jobs.js describes the answer. */
#ifndef VIEWER_JOBS_H
#define VIEWER_JOBS_H

#include "viewer/legend.h"

/* Lists the newest jobs whose row holds `text`, unless that is NULL. The job with the id
 * `chosen` comes apart, with its processes. Returns NULL with a message in `error`. */
json_t *jobs_answer(const char *directory, struct legend *legend, const char *text,
                    const char *chosen, char error[TRACE_ERROR_SIZE]);

#endif
