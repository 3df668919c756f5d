/*
 * waiting HOW: the main thread works for 150 ms of CPU time, while a second thread waits for it in
 * the way that HOW names. With "works" it computes instead.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

static pthread_spinlock_t spin_lock;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_done; /* Carries no data. */

static __attribute__((noinline)) void compute(void)
{
    struct timespec start, now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 200000; i++)
            ;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000L + now.tv_nsec - start.tv_nsec < 150000000);
}

static __attribute__((noinline)) void await_flag(void)
{
    while (!is_done)
        ;
}

static void *second(void *how)
{
    if (strcmp(how, "spin_lock") == 0)
        pthread_spin_lock(&spin_lock);
    else if (strcmp(how, "flag") == 0)
        await_flag();
    else if (strcmp(how, "works") == 0)
        compute();
    else
        while (pthread_mutex_trylock(&mutex) != 0)
            sched_yield();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE);
    pthread_spin_lock(&spin_lock);
    pthread_mutex_lock(&mutex);
    if (argc != 2 || pthread_create(&thread, NULL, second, argv[1]) != 0)
        return 2;
    compute();
    is_done = 1;
    pthread_mutex_unlock(&mutex);
    pthread_spin_unlock(&spin_lock);
    return pthread_join(thread, NULL);
}
