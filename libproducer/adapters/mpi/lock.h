/* Guards a table, but only if the program may call MPI from several threads at once. */
#ifndef MPI_ADAPTER_LOCK_H
#define MPI_ADAPTER_LOCK_H

#include <pthread.h>
#include <stdbool.h>

extern bool world_is_threaded __attribute__((visibility("hidden")));

static inline void lock(pthread_mutex_t *mutex)
{
    if (world_is_threaded)
        pthread_mutex_lock(mutex);
}

static inline void unlock(pthread_mutex_t *mutex)
{
    if (world_is_threaded)
        pthread_mutex_unlock(mutex);
}

#endif
