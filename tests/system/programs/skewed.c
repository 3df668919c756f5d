/*
 * skewed NANOSECONDS HOPS: four threads hop between two cores, of which the second has a
 * CLOCK_MONOTONIC that is so far ahead. Each counts its steps, inside spans that cross cores.
 */
#include <corering.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4, SECOND = 1000000000 };

static long long skew_ns, hops;
static int cores[2];

/* libcorering's calls come here too. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);

    if (clock == CLOCK_MONOTONIC && sched_getcpu() == cores[1]) {
        long long ns = (long long)time->tv_sec * SECOND + time->tv_nsec + skew_ns;

        *time = (struct timespec){ns / SECOND, ns % SECOND};
    }
    return result;
}

static void move_to(int core)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(core, &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        exit(1);
}

static void *hop(void *first)
{
    for (long step = 0; step < hops; step++) {
        cr_time before = cr_now();

        CR_BEGIN("hop");
        CR_COUNTER("step", step);
        move_to(cores[(step + (intptr_t)first) % 2]);
        CR_END("hop");
        if (cr_now() < before)
            exit(1);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    cpu_set_t allowed;

    if (argc != 3 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 2;
    for (int core = 0, found = 0; core < CPU_SETSIZE && found < 2; core++)
        if (CPU_ISSET(core, &allowed))
            cores[found++] = core;
    skew_ns = strtoll(argv[1], NULL, 10);
    hops = strtoll(argv[2], NULL, 10);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, hop, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
