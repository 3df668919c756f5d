/*
 * PAPI keeps descriptors that the program knows nothing of. If the program closes them all and
 * opens files of its own, PAPI would read those, and close them. Two things prevent that:
 *
 * A sentinel, opened just before PAPI's descriptors, shares their fate and can be recognised with
 * one system call. And all of them get high numbers, which the program's new files take a while to
 * reach, so that readings in quick succession need not each pay for that call.
 */
#ifndef LIBPRODUCER_PAPI_DESCRIPTORS_H
#define LIBPRODUCER_PAPI_DESCRIPTORS_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define NO_SENTINEL (-1)
#define FIRST_HIGH_DESCRIPTOR 256

/* Holds the free low numbers while PAPI opens its descriptors. */
struct low_descriptors {
    int count;
    int held[FIRST_HIGH_DESCRIPTOR];
};

/* Returns the sentinel, or NO_SENTINEL if the program is left with too few descriptors. In either
 * case, descriptors_end_opening() must follow. */
int descriptors_begin_opening(struct low_descriptors *low);

/* Also keeps the counters opened since the sentinel from being passed on by exec. */
void descriptors_end_opening(const struct low_descriptors *low, int sentinel);

bool sentinel_is_intact(int sentinel);
void sentinel_close(int sentinel);

/* For how long a test of the sentinel holds good. No system call opens a file in under 100 ns. */
static inline uint64_t sentinel_trust_ns(int sentinel)
{
    return 100ull * (sentinel < FIRST_HIGH_DESCRIPTOR ? 0 : FIRST_HIGH_DESCRIPTOR);
}

#pragma GCC visibility pop
#endif
