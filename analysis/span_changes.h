/* Compares the spans of two reports, which may have been saved and edited. */
#ifndef ANALYSIS_SPAN_CHANGES_H
#define ANALYSIS_SPAN_CHANGES_H

#include <jansson.h>
#include <stdbool.h>

/* A list with a row for each span, the largest rise first. docs/report.md lists the keys. Each of
 * `wait_noise_ns` is what the noise of all work can add to a wait in that run. */
json_t *span_changes(const json_t *before, const json_t *after, const double wait_noise_ns[2]);

bool span_is_a_wait(const json_t *row);

#endif
