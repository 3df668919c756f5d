/* Tells the threads that hardly ran, such as MPI's helpers, launchers and shells, from the workers.
 */
#ifndef ANALYSIS_SLEEPERS_H
#define ANALYSIS_SLEEPERS_H

#include "analysis/analysis.h"

#define OVERSEER_SHARE 0.95 /* A thread that spends this much in joins is not a worker. */

/* For each job, an array of its struct replay_thread among `threads`. To g_ptr_array_unref(). */
GPtrArray *threads_by_job(const struct trace_jobs *jobs, const GPtrArray *threads);

/* Adds those among one job's struct replay_thread to the set. Without a sampler, it finds
 * only those that tend Python's pools. It never takes the thread that ran most. */
void sleepers_find(struct report *report, const GPtrArray *threads, GHashTable *sleepers);

/* Without samples, a launcher or a helper of MPI cannot be told from a thread that computes. */
bool sleepers_is_unseen(const struct replay_thread *thread, bool among_ranks);

#endif
