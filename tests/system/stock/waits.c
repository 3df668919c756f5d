/* Threads that wait for each other, in the way that the argument names. */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 5 };

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t items;

static void burn(long ms)
{
    struct timespec start, now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < ms);
}

__attribute__((noinline)) static void update_table(void)
{
    pthread_mutex_lock(&table_lock); /* line: locking */
    usleep(30000);
    pthread_mutex_unlock(&table_lock);
    __asm__ volatile("");
}

__attribute__((noinline)) static void back_off(void)
{
    usleep(40000);
    __asm__ volatile("");
}

static void *other(void *way)
{
    for (int round = 0; round < ROUNDS; round++) {
        if (strcmp(way, "lock") == 0)
            update_table();
        else if (strcmp(way, "sleep") == 0)
            pthread_barrier_wait(&barrier);
        else
            sem_wait(&items);
    }
    return NULL;
}

int main(int count, char **words)
{
    char *way = words[count - 1];
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&items, 0, 0);
    pthread_create(&thread, NULL, other, way);
    for (int round = 0; round < ROUNDS; round++) {
        if (strcmp(way, "lock") == 0) {
            update_table();
        } else if (strcmp(way, "sleep") == 0) {
            back_off();
            pthread_barrier_wait(&barrier);
        } else {
            if (strcmp(way, "producer") == 0)
                burn(30);
            else
                back_off();
            sem_post(&items);
        }
    }
    return pthread_join(thread, NULL);
}
