/* Compares the sampled functions of two reports, which may have been saved and edited. */
#ifndef ANALYSIS_FUNCTION_CHANGES_H
#define ANALYSIS_FUNCTION_CHANGES_H

#include <jansson.h>
#include <stdbool.h>

bool has_samples(const json_t *report);

/* A list with a row for each function, the largest rise first. docs/report.md lists the keys. */
json_t *function_changes(const json_t *before, const json_t *after);

/* Whether two runs of one program could differ by this much through sampling alone, if the
 * function of this row, or those of this list, took the time. */
bool is_sampling_noise(const json_t *rows, double change_ns);

#endif
