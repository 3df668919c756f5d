/*
 * PAPI keeps descriptors that the program knows nothing of. If the program closes them all and
 * opens files of its own, PAPI would read those, and close them. A sentinel, opened just before
 * PAPI's descriptors, shares their fate and can be recognised with one cheap call.
 */
#ifndef LIBPRODUCER_PAPI_DESCRIPTORS_H
#define LIBPRODUCER_PAPI_DESCRIPTORS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

#define NO_SENTINEL (-1)

/* Returns NO_SENTINEL once half of the process's descriptors are taken: the rest are its own. */
int sentinel_open(void);
bool sentinel_is_intact(int sentinel);
void sentinel_close(int sentinel);

/* Keeps the counters opened since the sentinel from being passed on by exec. */
void descriptors_close_on_exec(int sentinel);

#pragma GCC visibility pop
#endif
