/*
 * The loops that every tracer is timed in. Define EVENT(i) and include this.
 *     PROGRAM THREADS EVENTS_EACH [missing | tail]
 * prints what an event costs and what a bare clock read costs, in nanoseconds, and when the loop
 * began and ended, in seconds of CLOCK_MONOTONIC. A tracer that must be set up defines OPEN() and
 * CLOSE(), which are not timed.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/timing.h"

#ifndef OPEN
#define OPEN()
#define CLOSE()
#endif

enum { MAX_THREADS = 4096 };

static int64_t events_each;
static pthread_barrier_t start;
static _Atomic uint64_t total_ns;
static double clock_read_ns; /* Set by a loop that has its own measure of it. */

/* CPU time, with nothing between the events. */
static void *time_events(void *unused)
{
    pthread_barrier_wait(&start);
    uint64_t before = thread_cpu_ns();
    for (int64_t i = 0, count = events_each; i < count; i++)
        EVENT(i);
    total_ns += thread_cpu_ns() - before;
    return unused;
}

enum { CELL_BITS = 25, BLOCK = 50000 };

#define TIME_MISSES(sum_ns, first, addition)                                                       \
    do {                                                                                           \
        uint64_t before = thread_cpu_ns();                                                         \
        for (int64_t i = (first); i < (first) + BLOCK; i++) {                                      \
            random = random * 6364136223846793005u + 1442695040888963407u;                         \
            cells[random >> (64 - CELL_BITS)]++;                                                   \
            addition;                                                                              \
        }                                                                                          \
        (sum_ns) += thread_cpu_ns() - before;                                                      \
    } while (0)

/*
 * The CPU time that an event, and a clock read, add to a loop of random updates in 256 MiB. Its
 * misses overlap, and whatever else is in the loop leaves room for fewer of them. The bare loop and
 * the other two take turns every few milliseconds.
 */
static void *time_among_misses(void *unused)
{
    volatile uint64_t *cells = malloc(sizeof *cells << CELL_BITS);
    uint64_t random = 1, bare_ns = 0, clock_ns = 0, event_ns = 0;

    memset((void *)cells, 1, sizeof *cells << CELL_BITS);
    for (int64_t done = 0; done < events_each; done += BLOCK) {
        TIME_MISSES(bare_ns, done, );
        TIME_MISSES(clock_ns, done, read_clock());
        TIME_MISSES(event_ns, done, EVENT(i));
    }
    total_ns = event_ns - bare_ns;
    clock_read_ns = (double)(clock_ns - bare_ns) / (double)events_each;
    free((void *)cells);
    return unused;
}

/*
 * The 99.9th percentile of the time from one clock read to the next, with an event in between.
 * Every moment falls in one of these steps: interrupts, page faults and waits for the collector
 * too. The caller is left to deal with the one clock read that each step holds besides its event.
 */
static void *time_tail(void *unused)
{
    enum { LONGEST = 1 << 16 };
    static uint32_t steps[LONGEST + 1];
    uint64_t began_ns = shm_read_ns(CLOCK_MONOTONIC), first = shm_read_counter(), last = first;

    for (int64_t i = 0, count = events_each; i < count; i++) {
        EVENT(i);
        uint64_t now = shm_read_counter();
        steps[now - last < LONGEST ? now - last : LONGEST]++;
        last = now;
    }
    double ns_per_tick = (double)(shm_read_ns(CLOCK_MONOTONIC) - began_ns) / (double)(last - first);
    unsigned ticks = LONGEST;
    for (int64_t longer = steps[ticks]; longer <= events_each / 1000;)
        longer += steps[--ticks];
    total_ns = (uint64_t)(ticks * ns_per_tick * (double)events_each);
    return unused;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MAX_THREADS];
    long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    void *(*loop)(void *) = argc <= 3                         ? time_events
                            : strcmp(argv[3], "missing") == 0 ? time_among_misses
                            : strcmp(argv[3], "tail") == 0    ? time_tail
                                                              : NULL;

    if (!loop || count < 1 || count > (loop == time_events ? MAX_THREADS : 1))
        return 2;
    events_each = strtol(argv[2], NULL, 10);
    OPEN();
    double clock_ns = time_clock_read();
    pthread_barrier_init(&start, NULL, count);
    uint64_t began_ns = shm_read_ns(CLOCK_MONOTONIC);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, loop, NULL) != 0)
            return 1;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    uint64_t ended_ns = shm_read_ns(CLOCK_MONOTONIC);
    printf("%f %f %f %f\n", (double)total_ns / (double)(count * events_each),
           loop == time_among_misses ? clock_read_ns : (clock_ns + time_clock_read()) / 2,
           (double)began_ns / 1e9, (double)ended_ns / 1e9);
    CLOSE();
    return 0;
}
