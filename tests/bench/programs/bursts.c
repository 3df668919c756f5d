/*
 * bursts STEPS ROUNDS [switching]: for each line of input, does the same work on the first core
 * that it may use, and prints the wall time, the CPU time and the context switches that this took.
 * With `switching`, two threads take turns, and hand over through a pipe after every round.
 */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static long steps;
static int there[2], back[2];

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static long switches(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

__attribute__((noinline)) static void compute(void)
{
    uint64_t value = 1;

    for (long i = 0; i < steps; i++) {
        value = value * value + 3;
        __asm__ volatile("" : "+r"(value));
    }
}

static void *take_turns(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1;) {
        compute();
        if (write(back[1], &byte, 1) != 1)
            exit(1);
    }
    return unused;
}

static void keep_to_one_core(void)
{
    cpu_set_t cores;
    int first = 0;

    sched_getaffinity(0, sizeof cores, &cores);
    while (!CPU_ISSET(first, &cores))
        first++;
    CPU_ZERO(&cores);
    CPU_SET(first, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

int main(int argc, char **argv)
{
    const int threads = argc > 3 ? 2 : 1;
    pthread_t other;
    char line[8];

    keep_to_one_core();
    if (argc < 3 || pipe(there) != 0 || pipe(back) != 0 ||
        (threads == 2 && pthread_create(&other, NULL, take_turns, NULL) != 0))
        return 2;
    steps = atol(argv[1]);
    while (fgets(line, sizeof line, stdin)) {
        const long switches_before = switches();
        const double wall = seconds(CLOCK_MONOTONIC), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);

        for (long left = atol(argv[2]); left > 0; left -= threads) {
            compute();
            if (threads == 2 && (write(there[1], line, 1) != 1 || read(back[0], line, 1) != 1))
                return 1;
        }
        printf("%.9f %.9f %ld\n", seconds(CLOCK_MONOTONIC) - wall,
               seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu, switches() - switches_before);
        fflush(stdout);
    }
    return 0;
}
