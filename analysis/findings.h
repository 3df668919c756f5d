/* Chooses which findings the report shows, and in which order. */
#ifndef ANALYSIS_FINDINGS_H
#define ANALYSIS_FINDINGS_H

#include "analysis/analysis.h"

/* Once all analyses have concluded. */
void findings_rank(struct report *report);

#endif
