/* Tells the threads that hardly ran, such as MPI's helpers, launchers and shells, from the workers.
 */
#ifndef ANALYSIS_SLEEPERS_H
#define ANALYSIS_SLEEPERS_H

#include "analysis/analysis.h"

/* Returns a set of some of these struct replay_thread, and fills report->sleepers_spans. It is
 * empty without a sampler, and never holds the thread that ran most. */
GHashTable *sleepers_find(struct report *report, const GPtrArray *threads);

#endif
