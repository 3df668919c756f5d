#include "libtrace/write/packers.h"

#include <sched.h>
#include <signal.h>
#include <sys/param.h>

/* A thread takes its core from the traced program, and compression is at most a third of the work.
 */
enum { CORES_FOR_ONE_THREAD = 16, CORES_FOR_TWO_THREADS = 64 };

static void *work(void *context)
{
    struct packers *packers = context;
    struct packer packer;

    packer_init(&packer);
    pthread_mutex_lock(&packers->lock);
    while (!packers->stopping) {
        if (packers->taken == packers->submitted) {
            pthread_cond_wait(&packers->changed, &packers->lock);
            continue;
        }
        __auto_type task = &packers->tasks[packers->taken++ % QUEUE_DEPTH];
        pthread_mutex_unlock(&packers->lock);
        packer_pack(&packer, &task->draft, task->out);
        chunk_draft_clear(&task->draft);
        pthread_mutex_lock(&packers->lock);
        task->out = NULL;
        pthread_cond_broadcast(&packers->changed);
    }
    pthread_mutex_unlock(&packers->lock);
    packer_free(&packer);
    return NULL;
}

static int threads_that_cores_allow(void)
{
    cpu_set_t allowed;
    /* It fails where there are more cores than the set holds. */
    int cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;

    return (cores >= CORES_FOR_ONE_THREAD) + (cores >= CORES_FOR_TWO_THREADS);
}

void packers_start(struct packers *packers, int thread_count)
{
    unsigned wanted = thread_count < 0 ? threads_that_cores_allow() : thread_count;
    sigset_t all, before;

    *packers =
        (struct packers){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    packer_init(&packers->own);
    /* Signals have to wake the main thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (packers->thread_count < MIN(wanted, QUEUE_DEPTH - 1) &&
           pthread_create(&packers->threads[packers->thread_count], NULL, work, packers) == 0)
        pthread_setname_np(packers->threads[packers->thread_count++], "compress");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void packers_stop(struct packers *packers)
{
    if (packers->thread_count) {
        pthread_mutex_lock(&packers->lock);
        packers->stopping = true;
        pthread_cond_broadcast(&packers->changed);
        pthread_mutex_unlock(&packers->lock);
    }
    while (packers->thread_count)
        pthread_join(packers->threads[--packers->thread_count], NULL);
    for (int i = 0; i < QUEUE_DEPTH; i++)
        chunk_draft_free(&packers->tasks[i].draft);
    packer_free(&packers->own);
}

/* Without threads one draft does, and stays in the cache. */
struct chunk_draft *packers_draft(struct packers *packers)
{
    return &packers->tasks[packers->submitted % QUEUE_DEPTH].draft;
}

uint64_t packers_submit(struct packers *packers, struct bytes *out)
{
    if (!packers->thread_count) {
        packer_pack(&packers->own, packers_draft(packers), out);
        chunk_draft_clear(packers_draft(packers));
        return 0;
    }
    pthread_mutex_lock(&packers->lock);
    uint64_t task = packers->submitted++;
    packers->tasks[task % QUEUE_DEPTH].out = out;
    pthread_mutex_unlock(&packers->lock);
    pthread_cond_broadcast(&packers->changed);
    return task;
}

bool packers_is_done(struct packers *packers, uint64_t task, bool wait)
{
    pthread_mutex_lock(&packers->lock);
    while (wait && packers->tasks[task % QUEUE_DEPTH].out)
        pthread_cond_wait(&packers->changed, &packers->lock);
    bool is_done = !packers->tasks[task % QUEUE_DEPTH].out;
    pthread_mutex_unlock(&packers->lock);
    return is_done;
}
