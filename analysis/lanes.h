/* A worker that starts after another has exited takes its place, or lane. So a build that runs a
 * thousand compilers, two at a time, has two lanes. */
#ifndef ANALYSIS_LANES_H
#define ANALYSIS_LANES_H

#include "analysis/analysis.h"

/* Returns the number of lanes, and gives each of the job's workers one in `lanes`. */
guint lanes_assign(const struct report_job *job, guint *lanes);

#endif
