/* A plug-in whose constructor, which runs under the loader's lock, makes a thread wait for a lock.
 */
#include <pthread.h>
#include <sched.h>

enum { HAS_WAITERS = 2 }; /* In glibc's lock word. */

static pthread_mutex_t load_lock = PTHREAD_MUTEX_INITIALIZER;

static void *take(void *unused)
{
    pthread_mutex_lock(&load_lock);
    pthread_mutex_unlock(&load_lock);
    return unused;
}

__attribute__((constructor)) static void contend(void)
{
    pthread_t thread;

    pthread_mutex_lock(&load_lock);
    pthread_create(&thread, NULL, take, NULL);
    while (__atomic_load_n(&load_lock.__data.__lock, __ATOMIC_RELAXED) != HAS_WAITERS)
        sched_yield();
    pthread_mutex_unlock(&load_lock);
    pthread_join(thread, NULL);
}
