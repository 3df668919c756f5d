/* CPU time, and the unit that costs are given in: one bare read of the clock. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include "shm-layout/clock.h"

static inline uint64_t thread_cpu_ns(void)
{
    return shm_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline void read_clock(void)
{
    __asm__ volatile("" : : "r"(shm_read_counter()));
}

static inline double time_clock_read(void)
{
    enum { READS = 2000000 };
    uint64_t before = thread_cpu_ns();

    for (int i = 0; i < READS; i++)
        read_clock();
    return (double)(thread_cpu_ns() - before) / READS;
}

#endif
