/* Gives every adapter work from threads, a signal handler and a child, beside its own events. */
#include <corering.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long total;

static void on_timer(int number)
{
    if (write(STDERR_FILENO, &number, 0) != 0)
        _exit(1);
}

static void step(int i)
{
    CR_SCOPE("own span");
    void *volatile block = malloc(100 + i);

    pthread_mutex_lock(&mutex);
    total += i;
    pthread_mutex_unlock(&mutex);
    free(block);
}

int main(void)
{
    signal(SIGALRM, on_timer);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 1}}, NULL);
#pragma omp parallel for schedule(dynamic) num_threads(4)
    for (int i = 0; i < 500; i++)
        step(i);
    if (fork() == 0) {
        step(0);
        return 0;
    }
    wait(NULL);
    printf("%ld %d\n", total, dup(0));
    return 7;
}
