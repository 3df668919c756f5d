#include "collectord/drain/crew.h"

#include <stdlib.h>

#include "collectord/segment/thread.h"
#include "libtrace/format/bytes.h"

/* Not `ulimit -s`, which many jobs raise to gigabytes. */
enum { STACK_SIZE = 8 << 20 };

/* These two are called with the lock held. */
static bool are_done(const struct crew *crew, unsigned count)
{
    for (uint64_t number = crew->awaited; number < crew->awaited + count; number++)
        if (!crew->is_done[number % CREW_MAX_JOBS])
            return false;
    return true;
}

static void do_next_job(struct crew *crew, void *scratch)
{
    const uint64_t number = crew->started++;
    void *job = crew->jobs[number % CREW_MAX_JOBS];

    pthread_mutex_unlock(&crew->lock);
    crew->do_job(job, scratch);
    pthread_mutex_lock(&crew->lock);
    crew->is_done[number % CREW_MAX_JOBS] = true;
    if (are_done(crew, crew->wanted))
        pthread_cond_signal(&crew->has_finished);
}

static void *work(void *context)
{
    struct crew *crew = context;
    void *scratch = must_allocate(crew->scratch_size);

    pthread_mutex_lock(&crew->lock);
    while (!crew->is_stopping) {
        if (crew->started == crew->submitted)
            pthread_cond_wait(&crew->has_work, &crew->lock);
        else
            do_next_job(crew, scratch);
    }
    pthread_mutex_unlock(&crew->lock);
    free(scratch);
    return NULL;
}

void crew_init(struct crew *crew, void (*do_job)(void *job, void *scratch), size_t scratch_size)
{
    *crew = (struct crew){.do_job = do_job,
                          .scratch_size = scratch_size,
                          .own_scratch = must_allocate(scratch_size),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_work = PTHREAD_COND_INITIALIZER,
                          .has_finished = PTHREAD_COND_INITIALIZER};
}

static void dismiss_all(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->is_stopping = true;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->has_work);
    while (crew->size)
        pthread_join(crew->threads[--crew->size], NULL);
    crew->is_stopping = false;
}

void crew_free(struct crew *crew)
{
    dismiss_all(crew);
    free(crew->own_scratch);
}

void crew_resize(struct crew *crew, unsigned size)
{
    if (size < crew->size)
        dismiss_all(crew);
    while (crew->size < size && thread_start(&crew->threads[crew->size], STACK_SIZE, work, crew))
        pthread_setname_np(crew->threads[crew->size++], "worker");
}

void crew_submit(struct crew *crew, void *job)
{
    pthread_mutex_lock(&crew->lock);
    crew->jobs[crew->submitted % CREW_MAX_JOBS] = job;
    crew->is_done[crew->submitted++ % CREW_MAX_JOBS] = false;
    if (!crew->size)
        do_next_job(crew, crew->own_scratch);
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&crew->has_work);
}

void *crew_await(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    /* Waking up is dear, so it is done for two jobs if the threads have others to go on with. */
    crew->wanted = !are_done(crew, 1) && crew_jobs_under_way(crew) >= crew->size + 2 ? 2 : 1;
    while (!are_done(crew, crew->wanted))
        pthread_cond_wait(&crew->has_finished, &crew->lock);
    void *job = crew->jobs[crew->awaited++ % CREW_MAX_JOBS];
    pthread_mutex_unlock(&crew->lock);
    return job;
}
