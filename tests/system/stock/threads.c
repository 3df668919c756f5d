/* One pthread scenario per argument. A thread that others wait for prints its tid on stderr. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static const struct timespec past = {1, 0}, invalid = {0, -1};

static pthread_t start(void *(*routine)(void *))
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, routine, &mutex) == 0);
    return thread;
}

static void finish(pthread_t thread, void *expected)
{
    void *result;

    CHECK(pthread_join(thread, &result) == 0 && result == expected);
}

static void *hold_locks(void *given)
{
    fprintf(stderr, "%d\n", gettid());
    pthread_mutex_lock(&mutex);
    pthread_rwlock_wrlock(&rwlock);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    pthread_rwlock_unlock(&rwlock);
    /* glibc sets the word to 2 once a thread sleeps on it. */
    mutex.__data.__lock = 1;
    pthread_barrier_wait(&barrier);
    while (__atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) != 2)
        sched_yield(); /* A sleep would be a span. */
    pthread_mutex_unlock(&mutex);
    return given;
}

static void contention(void)
{
    pthread_t thread = start(hold_locks);

    pthread_barrier_wait(&barrier);
    CHECK(pthread_mutex_timedlock(&mutex, &past) == ETIMEDOUT);
    CHECK(pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, &past) == ETIMEDOUT);
    CHECK(sem_timedwait(&semaphore, &past) == -1 && errno == ETIMEDOUT);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    CHECK(pthread_mutex_lock(&mutex) == 0);
    CHECK(pthread_cond_timedwait(&condition, &mutex, &past) == ETIMEDOUT);
    finish(thread, &mutex);
}

static void uncontended(void)
{
    errno = EDOM;
    for (int i = 0; i < 1000; i++) {
        CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
        CHECK(pthread_rwlock_rdlock(&rwlock) == 0 && pthread_rwlock_unlock(&rwlock) == 0);
        CHECK(sem_post(&semaphore) == 0 && sem_wait(&semaphore) == 0);
    }
    CHECK(errno == EDOM);
}

static void *die_holding(void *given)
{
    pthread_mutex_lock(given);
    return NULL;
}

static void errors(void)
{
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutexattr_t robust;

    CHECK(pthread_mutex_lock(&checked) == 0);
    CHECK(pthread_mutex_lock(&checked) == EDEADLK);
    CHECK(pthread_mutex_lock(&recursive) == 0);
    CHECK(pthread_mutex_lock(&recursive) == 0 && recursive.__data.__count == 2);
    CHECK(pthread_rwlock_timedwrlock(&rwlock, &invalid) == EINVAL);
    CHECK(pthread_join(pthread_self(), NULL) == EDEADLK);
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &robust);
    finish(start(die_holding), NULL);
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
    pthread_mutex_unlock(&mutex);
    CHECK(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
}

static void *name_self(void *given)
{
    pthread_setname_np(pthread_self(), "by-itself");
    return given;
}

static void *be_named(void *given)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    pthread_exit(given);
}

static void names(void)
{
    pthread_t first = start(name_self), second = start(be_named);

    pthread_barrier_wait(&barrier);
    pthread_setname_np(second, "by-another");
    pthread_barrier_wait(&barrier);
    finish(second, &mutex);
    usleep(20000); /* So that it has most likely gone before the join. */
    finish(first, &mutex);
}

static void unlock(void *given)
{
    pthread_mutex_unlock(given);
}

static void *wait_for_ever(void *given)
{
    pthread_mutex_lock(given);
    pthread_cleanup_push(unlock, given);
    while (true)
        pthread_cond_wait(&condition, given);
    pthread_cleanup_pop(0);
}

static void *read_for_ever(void *given)
{
    int ends[2];
    char byte;

    CHECK(pipe(ends) == 0 && read(ends[0], &byte, 1) == 1);
    return given;
}

static void *take_when_cancelled(void *given)
{
    sem_post(&semaphore);
    pthread_cancel(pthread_self());
    sem_wait(&semaphore);
    return given;
}

static void cancellation(void)
{
    pthread_t threads[] = {start(wait_for_ever), start(read_for_ever)};

    for (int i = 0; i < 2; i++) {
        pthread_cancel(threads[i]);
        finish(threads[i], PTHREAD_CANCELED);
    }
    CHECK(pthread_mutex_trylock(&mutex) == 0);
    finish(start(take_when_cancelled), PTHREAD_CANCELED);
}

#ifdef __x86_64__
int old_wait(pthread_cond_t *old, pthread_mutex_t *held);
int old_signal(pthread_cond_t *old);
__asm__(".symver old_wait, pthread_cond_wait@GLIBC_2.2.5\n"
        ".symver old_signal, pthread_cond_signal@GLIBC_2.2.5");
#else
#define old_wait pthread_cond_wait
#define old_signal pthread_cond_signal
#endif

static int (*signal_condition)(pthread_cond_t *);

static void *wake(void *given)
{
    pthread_mutex_lock(&mutex);
    signal_condition(&condition);
    pthread_mutex_unlock(&mutex);
    return given;
}

static void be_woken(int (*wait)(pthread_cond_t *, pthread_mutex_t *),
                     int (*signal)(pthread_cond_t *))
{
    signal_condition = signal;
    pthread_mutex_lock(&mutex);

    pthread_t thread = start(wake);

    CHECK(wait(&condition, &mutex) == 0);
    pthread_mutex_unlock(&mutex);
    finish(thread, &mutex);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 0);
    if (strcmp(argv[1], "contention") == 0)
        contention();
    else if (strcmp(argv[1], "uncontended") == 0)
        uncontended();
    else if (strcmp(argv[1], "errors") == 0)
        errors();
    else if (strcmp(argv[1], "names") == 0)
        names();
    else if (strcmp(argv[1], "cancellation") == 0)
        cancellation();
    else if (strcmp(argv[1], "old_condition") == 0)
        be_woken(old_wait, old_signal);
    else
        be_woken(pthread_cond_wait, pthread_cond_signal);
    return 0;
}
