/* Compresses chunks: on threads of their own if there are any, and else at once. */
#ifndef LIBTRACE_WRITE_PACKERS_H
#define LIBTRACE_WRITE_PACKERS_H

#include <pthread.h>

#include "libtrace/write/pack.h"
#include "libtrace/write/queue.h"

struct packers {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Task number n is tasks[n % QUEUE_DEPTH]. */
    struct {
        struct chunk_draft draft;
        struct bytes *out; /* NULL once it is done. */
    } tasks[QUEUE_DEPTH];
    uint64_t submitted, taken;
    bool stopping;
    unsigned thread_count;
    pthread_t threads[QUEUE_DEPTH - 1];
    struct packer own;
};

/* A negative count chooses one by the cores that the process may use. */
void packers_start(struct packers *packers, int thread_count);
void packers_stop(struct packers *packers); /* All zeros is stopped already. */

/* The draft of the next task. Fewer than QUEUE_DEPTH tasks must be unfinished. */
struct chunk_draft *packers_draft(struct packers *packers);

/* Has the draft packed into `out`, and returns the task's number. */
uint64_t packers_submit(struct packers *packers, struct bytes *out);
bool packers_is_done(struct packers *packers, uint64_t task, bool wait);

#endif
