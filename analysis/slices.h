/* The profile alone, from slices of time that are replayed side by side. */
#ifndef ANALYSIS_SLICES_H
#define ANALYSIS_SLICES_H

#include "analysis/analysis.h"

/* Writes "spans", and adds to report->totals and to the counts in `summary`, which says how far
 * the trace reaches. Returns false with a message in `error`. */
bool slices_profile(const char *directory, struct report *report, struct trace_summary *summary,
                    char error[TRACE_ERROR_SIZE]);

#endif
