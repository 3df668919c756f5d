/* Two threads that step together, and go wrong in the way that the argument names. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *fault;
static pthread_barrier_t barrier;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_cond_t request = PTHREAD_COND_INITIALIZER;

static int is(const char *name)
{
    return strcmp(fault, name) == 0;
}

static __attribute__((noinline)) void retry_for_ever(void)
{
    for (volatile unsigned turns = 0;; turns++)
        continue;
}

static void stop(long self)
{
    if (is("deadlock")) {
        pthread_mutex_lock(&locks[self]);
        pthread_barrier_wait(&barrier);
        pthread_mutex_lock(&locks[!self]);
    } else if (is("idle")) {
        pthread_mutex_lock(&locks[0]);
        for (;;)
            pthread_cond_wait(&request, &locks[0]);
    } else if (is("spin") && self) {
        retry_for_ever();
    }
}

static void *step(void *argument)
{
    long self = (long)argument;

    for (int i = 0; is("leak") || i < 20; i++) {
        char *volatile kept = is("leak") && self ? malloc(200 << 10) : NULL;

        if (kept)
            memset(kept, 1, 200 << 10);
        usleep(10000);
        pthread_barrier_wait(&barrier);
    }
    stop(self);
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t other;

    fault = count > 1 ? arguments[1] : "";
    printf("%d\n", getpid());
    fflush(stdout);
    alarm(60);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&other, NULL, step, (void *)1);
    step(NULL);
    return pthread_join(other, NULL);
}
