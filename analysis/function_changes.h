/* Compares the sampled functions of two reports, which may have been saved and edited. */
#ifndef ANALYSIS_FUNCTION_CHANGES_H
#define ANALYSIS_FUNCTION_CHANGES_H

#include <jansson.h>
#include <stdbool.h>

bool has_samples(const json_t *report);

/* A list with a row for each function, the largest rise first. docs/report.md lists the keys. */
json_t *function_changes(const json_t *before, const json_t *after);

/* By how much sampling alone can change the time of all the functions in that list. */
double sampling_noise_ns(const json_t *changes);

#endif
