/*
 * The loop that every tracer is timed in. Define EVENT(i) and include this.
 *     PROGRAM THREADS EVENTS_EACH
 * prints the CPU nanoseconds of one event and of one bare clock read, and when the loop began
 * and ended, in seconds of CLOCK_MONOTONIC.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "shm-layout/clock.h"

enum { CLOCK_READS = 2000000, MAX_THREADS = 4096 };

static int64_t events_each;
static _Atomic uint64_t total_ns;
static pthread_barrier_t start;

static void *emit_events(void *unused)
{
    pthread_barrier_wait(&start);
    uint64_t before = shm_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int64_t i = 0, count = events_each; i < count; i++)
        EVENT(i);
    total_ns += shm_read_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    return unused;
}

static double time_clock_read(void)
{
    uint64_t before = shm_read_ns(CLOCK_THREAD_CPUTIME_ID);

    for (int i = 0; i < CLOCK_READS; i++)
        __asm__ volatile("" : : "r"(shm_read_counter()));
    return (double)(shm_read_ns(CLOCK_THREAD_CPUTIME_ID) - before) / CLOCK_READS;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MAX_THREADS];
    long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;

    if (count < 1 || count > MAX_THREADS)
        return 2;
    events_each = strtol(argv[2], NULL, 10);
    double clock_ns = time_clock_read();
    pthread_barrier_init(&start, NULL, count);
    uint64_t began_ns = shm_read_ns(CLOCK_MONOTONIC);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, emit_events, NULL) != 0)
            return 1;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    uint64_t ended_ns = shm_read_ns(CLOCK_MONOTONIC);
    printf("%f %f %f %f\n", (double)total_ns / (double)(count * events_each),
           (clock_ns + time_clock_read()) / 2, (double)began_ns / 1e9, (double)ended_ns / 1e9);
    return 0;
}
