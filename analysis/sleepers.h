/* Tells the threads that hardly ran, such as MPI's helpers, launchers and shells, from the workers.
 */
#ifndef ANALYSIS_SLEEPERS_H
#define ANALYSIS_SLEEPERS_H

#include "analysis/analysis.h"

/* Adds those among one job's struct replay_thread to the set. Without a sampler, it finds
 * only those that tend Python's pools. It never takes the thread that ran most. */
void sleepers_find(struct report *report, const GPtrArray *threads, GHashTable *sleepers);

#endif
