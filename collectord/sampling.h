/* Keeps a sampler running beside the collector, for as long as the session wants one. */
#ifndef COLLECTORD_SAMPLING_H
#define COLLECTORD_SAMPLING_H

#include "collectord/drain/recorder.h"

/* Starts one if it is wanted and there is none. It costs little if none is wanted. */
void sampling_tend(struct recorder *recorder);

/* Whether a sampler has any program to watch. */
bool sampling_is_busy(const struct session *session);

/* Whether the command of `corering run` has left programs that are being sampled. */
bool sampling_holds_job(const struct session *session);

/* Returns once the sampler's stream is closed, if there is one. */
void sampling_stop(struct recorder *recorder);

/* A sampler that has stopped takes a moment more to end. */
void sampling_wait_for_exit(void);

#endif
