/*
 * The barrier that closes a region. No runtime tells a worker when it is over, and only the thread
 * that started the region comes back to the program. So each worker leaves its spans on hold, that
 * thread records their release, and readers end them there.
 */
#ifndef ADAPTERS_OMP_CLOSING_H
#define ADAPTERS_OMP_CLOSING_H

#include "libproducer/adapters/omp/record.h"

/* A worker reaches the barrier. */
void closing_hold(cr_name share, uint64_t region);

/* The worker's next sign of life after that. Does nothing if it holds nothing. */
void closing_catch_up(void);

/* The first thread has passed the barrier. */
void closing_release(uint64_t region);

#endif
