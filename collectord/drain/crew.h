/* Threads that take numbered jobs in order. One other thread makes all of these calls. */
#ifndef COLLECTORD_DRAIN_CREW_H
#define COLLECTORD_DRAIN_CREW_H

#include <pthread.h>

#include "collectord/config/config.h"

#define CREW_MAX_JOBS (CONFIG_MAX_THREADS + 2) /* Submitted, and not yet awaited. */

struct crew {
    void (*do_job)(void *job, void *scratch);
    size_t scratch_size;
    void *own_scratch;
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_finished;
    void *jobs[CREW_MAX_JOBS]; /* Number n is at n % CREW_MAX_JOBS. */
    bool is_done[CREW_MAX_JOBS];
    uint64_t awaited, started, submitted;
    unsigned wanted; /* How many of the oldest jobs crew_await() waits for. */
    bool is_stopping;
    unsigned size;
    pthread_t threads[CONFIG_MAX_THREADS];
};

/* Each thread has its own scratch memory, which so stays in the cache of its core. */
void crew_init(struct crew *crew, void (*do_job)(void *job, void *scratch), size_t scratch_size);
void crew_free(struct crew *crew); /* All zeros is freed already. */

/* No job may be under way. The crew stays smaller if the system gives no more threads. */
void crew_resize(struct crew *crew, unsigned size);

/* A job may wait for an earlier one. Without threads, it is done at once. */
void crew_submit(struct crew *crew, void *job);

/* Returns the oldest job, once it is done. */
void *crew_await(struct crew *crew);

static inline unsigned crew_jobs_under_way(const struct crew *crew)
{
    return crew->submitted - crew->awaited;
}

#endif
