/* What changed between the reports of two runs. */
#ifndef ANALYSIS_COMPARISON_H
#define ANALYSIS_COMPARISON_H

#include <jansson.h>
#include <stdbool.h>

/* Whether it has what a comparison needs. A saved report may have been edited. */
bool comparison_accepts(const json_t *report);

json_t *comparison_build(const json_t *before, const json_t *after);

#endif
