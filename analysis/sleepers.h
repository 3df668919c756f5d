/* Tells the threads that hardly ran, such as MPI's helpers, launchers and shells, from the workers.
 */
#ifndef ANALYSIS_SLEEPERS_H
#define ANALYSIS_SLEEPERS_H

#include "analysis/analysis.h"

/* Adds those among one job's struct replay_thread to the set, and to report->sleepers_spans. It
 * finds none without a sampler, and never the thread that ran most. */
void sleepers_find(struct report *report, const GPtrArray *threads, GHashTable *sleepers);
void sleepers_add(struct report *report, GHashTable *sleepers, const struct replay_thread *thread);

#endif
