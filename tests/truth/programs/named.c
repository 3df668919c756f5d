/* The code that findings have to name. Each program is built with its own names for it. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "plan.h"

/* A macro, since debug information would give an inlined function the samples. */
#define BURN(ns, factor)                                                                           \
    for (int64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (ns);                                 \
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < until;)                                               \
        for (uint64_t round = 0, value = 1; round < 30000; round++) {                              \
            value = value * (factor) + round;                                                      \
            __asm__ volatile("" : "+r"(value));                                                    \
        }

static pthread_mutex_t planted_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t planted_rwlock = PTHREAD_RWLOCK_INITIALIZER;

static void first_function(int64_t ns)
{
    BURN(ns, 1000003)
}

static void second_function(int64_t ns)
{
    BURN(ns, 1000033)
}

static void planted_function(int worker, int64_t ns)
{
    static char block[4096];
    static _Atomic int holders;
    int64_t end = clock_ns(CLOCK_MONOTONIC) + ns;
    int file;

    switch (plan.action) {
    case COMPUTE:
    case COMPUTE_MORE:
        BURN(ns, 1000037)
        break;
    case MUTEX:
        pthread_mutex_lock(&planted_mutex);
        BURN(ns, 1000039)
        pthread_mutex_unlock(&planted_mutex);
        break;
    case RWLOCK:
        pthread_rwlock_wrlock(&planted_rwlock);
        BURN(ns, 1000081)
        pthread_rwlock_unlock(&planted_rwlock);
        break;
    case CRITICAL:
#ifdef _OPENMP
#pragma omp critical
#endif
        BURN(ns, 1000099)
        break;
    case SYNC_FILE:
        file = open("checkpoint", O_WRONLY | O_CREAT, 0600);
        while (clock_ns(CLOCK_MONOTONIC) < end)
            require(write(file, block, sizeof block) > 0 && fsync(file) == 0, "checkpoint");
        close(file);
        break;
    case SLEEP:
        while (clock_ns(CLOCK_MONOTONIC) < end)
            usleep(ns < 500000000 ? ns / 1000 : 60000000);
        break;
    case DEADLOCK:
        pthread_mutex_lock(worker % 2 ? &planted_mutex : &second_mutex);
        for (holders++; holders < 2;)
            usleep(1000);
        pthread_mutex_lock(worker % 2 ? &second_mutex : &planted_mutex);
        break;
    }
    __asm__ volatile(""); /* A tail call would take this function off the stack. */
}

void (*const common_work[2])(int64_t) = {first_function, second_function};
void (*const planted_work)(int, int64_t) = planted_function;
