/* POSIX threads. They meet at a barrier or a condition variable, hand items down a row of
 * semaphores, serve rare requests, or are only joined. With an odd seed, main is worker 0. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "plan.h"

enum { QUEUE_LENGTH = 2, REQUEST_GAP_US = 150000 };

static pthread_barrier_t barrier;
static sem_t items[MAX_WORKERS], room[MAX_WORKERS];

static void meet_at_condition(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t all_here = PTHREAD_COND_INITIALIZER;
    static int arrivals;

    pthread_mutex_lock(&mutex);
    int wanted = (arrivals / plan.workers + 1) * plan.workers;

    if (++arrivals == wanted)
        pthread_cond_broadcast(&all_here);
    while (arrivals < wanted) /* NOLINT(bugprone-infinite-loop): other threads arrive. */
        pthread_cond_wait(&all_here, &mutex);
    pthread_mutex_unlock(&mutex);
}

static void meet(void)
{
    if (style_is("barrier"))
        pthread_barrier_wait(&barrier);
    else if (style_is("condition"))
        meet_at_condition();
}

static void *work(void *argument)
{
    int worker = *(int *)argument;
    bool takes = style_is("server") || (style_is("queue") && worker > 0);
    bool gives = style_is("queue") && worker + 1 < plan.workers;

    worker_begin(worker);
    for (int step = 0; step < plan.steps; step++) {
        if (takes) {
            sem_wait(&items[worker]);
            sem_post(&room[worker]);
        }
        worker_step(worker, step);
        if (gives) {
            sem_wait(&room[worker + 1]);
            sem_post(&items[worker + 1]);
        }
        meet();
        if (plan.is_serial) {
            worker_serial_part(worker, step);
            meet();
        }
    }
    worker_end(worker);
    return NULL;
}

int main(void)
{
    static pthread_t threads[MAX_WORKERS];
    static int numbers[MAX_WORKERS];

    plan_read();
    int first_thread = plan.seed % 2 && !style_is("server");

    pthread_barrier_init(&barrier, NULL, plan.workers);
    for (int worker = 0; worker < plan.workers; worker++) {
        numbers[worker] = worker;
        sem_init(&items[worker], 0, 0);
        sem_init(&room[worker], 0, QUEUE_LENGTH);
    }
    for (int worker = first_thread; worker < plan.workers; worker++)
        require(pthread_create(&threads[worker], NULL, work, &numbers[worker]) == 0, "thread");
    if (first_thread)
        work(&numbers[0]);
    for (int request = 0; style_is("server") && request < plan.steps * plan.workers; request++) {
        usleep(REQUEST_GAP_US);
        sem_post(&items[request % plan.workers]);
    }
    for (int worker = first_thread; worker < plan.workers; worker++)
        pthread_join(threads[worker], NULL);
    return 0;
}
