/*
 * The kernel's generic counters, for a CPU on which PAPI has switched its own off. They go by
 * PAPI's names, and the calls return PAPI's errors.
 */
#ifndef LIBPRODUCER_PAPI_KERNEL_H
#define LIBPRODUCER_PAPI_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

#include "shm-layout/limits.h"

#pragma GCC visibility push(hidden)

struct kernel_counter {
    const char *name, *other_name, *preset; /* The first two without "perf::". */
    uint32_t type, config;
    const char *description;
};

/* Ends with a NULL name. */
extern const struct kernel_counter kernel_counters[];

/* NULL if there is none of that name. What follows a colon is not looked at. */
const struct kernel_counter *kernel_counter_named(const char *name);

/* The calling thread's counters, which start and stop together. Zero is the empty set. */
struct kernel_set {
    int count, fds[SHM_COUNTERS_PER_SET];
};

/* The name may end in the modes to count, such as ":u=1:k=1". PAPI_EATTR is for other endings. */
int kernel_set_add(struct kernel_set *set, const char *name);
int kernel_set_start(const struct kernel_set *set);
int kernel_set_reset(const struct kernel_set *set);
int kernel_set_read(const struct kernel_set *set, long long *values);
void kernel_set_close(struct kernel_set *set);

#pragma GCC visibility pop
#endif
