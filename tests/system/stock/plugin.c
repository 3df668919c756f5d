/* A library for host.c. With OpenMP, its result shows whether its threads knew their numbers. */
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_thread_num() 0
#endif

#ifndef WORK
#define WORK work
#endif

int plugin_run(void);

static __attribute__((noinline)) int WORK(void)
{
    int sum = 0;

#pragma omp parallel num_threads(3) reduction(+ : sum)
    {
#pragma omp barrier
#pragma omp critical
        sum += 1 + omp_get_thread_num();
    }
    return sum;
}

/* Runs with the dynamic loader's lock held. */
#ifdef AT_LOAD
__attribute__((constructor)) static void load(void)
{
    volatile int sum = WORK();

    (void)sum;
}
#endif

#ifdef ON_A_THREAD_AT_LOAD
#include <pthread.h>

static void *set_up(void *sum)
{
    *(int *)sum = WORK();
    return NULL;
}

__attribute__((constructor)) static void load(void)
{
    pthread_t thread;
    int sum;

    pthread_create(&thread, NULL, set_up, &sum);
    pthread_join(thread, NULL);
}
#endif

int plugin_run(void)
{
    return WORK();
}
