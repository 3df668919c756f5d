/* The id of each process's job, the same whichever part of the trace is read. */
#ifndef LIBREAD_JOB_IDS_H
#define LIBREAD_JOB_IDS_H

#include "libtrace/include/jobs.h"

struct job_ids {
    struct replay *replay;
    char *directory;
    struct trace_hosts hosts;
    GHashTable *listed;     /* From the census, by host and identity. NULL until it is needed. */
    struct trace_jobs *met; /* For processes that are newer than the census, or NULL. */
    bool is_fresh;          /* `met` was found during this batch. */
};

void job_ids_init(struct job_ids *ids, struct replay *replay, const char *directory,
                  struct trace_hosts hosts);
void job_ids_clear(struct job_ids *ids);

/* Finding the jobs takes time for each process, so it is done at most once between two calls. */
static inline void job_ids_next_batch(struct job_ids *ids)
{
    ids->is_fresh = false;
}

/* 0 for the collector's own process. */
uint32_t job_ids_of(struct job_ids *ids, const struct trace_process *process);

#endif
