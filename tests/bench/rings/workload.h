/* The events of a made-up program with a thread on each of 256 cores, written straight to rings. */
#ifndef BENCH_RINGS_WORKLOAD_H
#define BENCH_RINGS_WORKLOAD_H

#include "shm-layout/segment.h"

enum { WORKLOAD_THREADS = 256 };

/* Takes a process slot, which is alive while `fd` is open, and the threads' slots and names. */
void workload_start(const struct shm_segment *segment, int fd);

/* Fills the rings to three quarters with events from now on, and waits until the last of them lies
 * in the past. Returns their number. */
uint64_t workload_fill(void);

/* Closes the open spans, and returns the number of events that took. */
uint64_t workload_finish(void);

#endif
