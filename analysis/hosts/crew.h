/* The workers that make one report together: threads, or the ranks of an MPI job. */
#ifndef ANALYSIS_HOSTS_CREW_H
#define ANALYSIS_HOSTS_CREW_H

#include <stddef.h>

struct bag {
    const char *data; /* Aligned to 8 bytes. */
    size_t size;
};

/* One worker's view. */
struct crew {
    unsigned index, count;
    /* All workers call it together. out[i] goes to worker i, and in[i] comes from there. The bytes
     * of both are in use until the next exchange returns. */
    void (*exchange)(struct crew *crew, const struct bag *out, struct bag *in);
    /* Likewise. It returns once nobody uses this worker's bytes, which ends the use of `in`. */
    void (*rest)(struct crew *crew);
};

/* Calls `work` on up to `count` threads at once, and returns when all are done. The calling thread
 * is worker 0. */
void crew_of_threads(unsigned count, void (*work)(struct crew *crew, void *context), void *context);

/* What each library in lib/corering/report/ defines. The first ends the process if MPI fails. */
struct crew *crew_join_mpi(void);
void crew_leave_mpi(struct crew *crew);

#endif
