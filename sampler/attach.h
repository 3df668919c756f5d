/* Adds a process to those that are watched. */
#ifndef SAMPLER_ATTACH_H
#define SAMPLER_ATTACH_H

#include "sampler/events.h"

/*
 * Opens events for its threads, unless `events` is NULL, and appends the pids of the processes
 * concerned to `pids`. After a failure, no event has been added.
 */
int attach(struct events *events, int pid, enum sampler_target target, GArray *pids,
           char error[SAMPLER_ERROR_SIZE]);

#endif
