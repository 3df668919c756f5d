/* Threads and processes side by side, in the way that the argument names. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

static atomic_bool is_done;
static int requests[2];

static long cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void burn(long ms)
{
    for (long end = cpu_ms() + ms; cpu_ms() < end;) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
    }
}

static void *tick(void *unused)
{
    while (!is_done) {
        poll(NULL, 0, 10);
        burn(4);
    }
    return unused;
}

static void *work(void *unused)
{
    burn(15);
    return unused;
}

static void timer_beside_work(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, tick, NULL);
    burn(250);
    is_done = true;
    pthread_join(thread, NULL);
}

static void waves(void)
{
    for (int wave = 0; wave < 6; wave++) {
        pthread_t threads[2];

        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, work, NULL);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
        usleep(2000);
    }
}

/* It is busy for a third of the time. */
static void serve(void)
{
    char request;

    if (fork() == 0) {
        for (int i = 0; i < 12 && write(requests[1], "?", 1) == 1; i++)
            usleep(15000);
        _exit(0);
    }
    close(requests[1]);
    while (poll(&(struct pollfd){requests[0], POLLIN, 0}, 1, -1) == 1 &&
           read(requests[0], &request, 1) == 1)
        burn(5);
}

/* Prints what each call returns: without a wait, after a time-out, and with input. */
static void call_each(void)
{
    struct pollfd polled = {requests[0], POLLIN, 0};
    struct epoll_event event = {.events = EPOLLIN};
    const int epoll = epoll_create1(0);

    epoll_ctl(epoll, EPOLL_CTL_ADD, requests[0], &event);
    for (int ms = 0; ms < 3; ms++) {
        const struct timespec time = {0, ms * 1000000};
        fd_set sets[2] = {0};

        if (ms == 2 && write(requests[1], "?", 1) != 1)
            return;
        FD_SET(requests[0], &sets[0]);
        FD_SET(requests[0], &sets[1]);
        printf("%d", poll(&polled, 1, ms));
        printf("%d", ppoll(&polled, 1, &time, NULL));
        printf("%d", select(requests[0] + 1, &sets[0], 0, 0, &(struct timeval){0, ms * 1000}));
        printf("%d", pselect(requests[0] + 1, &sets[1], 0, 0, &time, NULL));
        printf("%d", epoll_wait(epoll, &event, 1, ms));
        printf("%d\n", epoll_pwait(epoll, &event, 1, ms, NULL));
    }
}

int main(int count, char **words)
{
    const char *way = words[count - 1];

    if (pipe(requests) != 0)
        return 1;
    if (strcmp(way, "timer") == 0)
        timer_beside_work();
    else if (strcmp(way, "waves") == 0)
        waves();
    else if (strcmp(way, "server") == 0)
        serve();
    else
        call_each();
    return 0;
}
