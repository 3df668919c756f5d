/* The source of facts where perf events are forbidden. It misses what lives between two rounds. */
#ifndef SAMPLER_POLLING_H
#define SAMPLER_POLLING_H

#include "sampler/tasks.h"

/* Adds the threads that the process has now. `parent` is NULL unless it is a new process. */
void polling_add(struct tasks *tasks, int pid, const struct thread *parent);

/* Reads every thread's totals, and follows new threads and children. */
void polling_round(struct tasks *tasks);

#endif
