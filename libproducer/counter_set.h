/*
 * The PAPI counters that the calling thread has running. Whatever goes wrong is reported once per
 * process, on stderr and in the trace. Not for signal handlers.
 */
#ifndef LIBPRODUCER_COUNTER_SET_H
#define LIBPRODUCER_COUNTER_SET_H

#include "shm-layout/limits.h"

#pragma GCC visibility push(hidden)

/* Starts a set of the config from 0, in place of the one before, leaving out what cannot count.
 * Returns the kind of its readings, or 0 if nothing counts. */
unsigned counter_set_start(unsigned set);

/* Returns how many values it read; 0 if nothing counts, or not any more. It changes the kind when a
 * value shows that its counter is of another type. */
unsigned counter_set_read(long long values[SHM_COUNTERS_PER_SET], unsigned *kind);
void counter_set_reset(void);

/* "WHAT: CAUSE", on stderr and in the trace. */
void counter_set_warn(const char *what, const char *cause);

#pragma GCC visibility pop
#endif
