/* Two threads share a sum through each kind of lock and wait, with no race. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t all_here = PTHREAD_COND_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t semaphore;
static long sums[4], arrived;

static void *work(void *block)
{
    pthread_setname_np(pthread_self(), "worker");
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 200; i++) {
        pthread_mutex_lock(&mutex);
        sums[0] += write(STDOUT_FILENO, "", 0) + 1;
        pthread_mutex_unlock(&mutex);
        pthread_rwlock_wrlock(&rwlock);
        sums[1]++;
        pthread_rwlock_unlock(&rwlock);
        pthread_rwlock_rdlock(&rwlock);
        block = realloc(block, sums[1]);
        pthread_rwlock_unlock(&rwlock);
        pthread_spin_lock(&spin);
        sums[2]++;
        pthread_spin_unlock(&spin);
        sem_wait(&semaphore);
        sums[3]++;
        sem_post(&semaphore);
    }
    pthread_mutex_lock(&mutex);
    arrived++;
    pthread_cond_broadcast(&all_here);
    while (arrived < 2)
        pthread_cond_wait(&all_here, &mutex);
    pthread_mutex_unlock(&mutex);
    return block;
}

int main(void)
{
    pthread_t threads[2];
    void *block;

    pthread_spin_init(&spin, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 1);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, malloc(1));
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], &block);
        free(block);
    }
    printf("%ld\n", sums[0] + sums[1] + sums[2] + sums[3]);
}
