/*
 * The jobs of a trace. A job is the processes with one CORERING_JOB, or of one MPI launch, or of
 * one `corering run`. Any other process forms a job with its descendants. Where a run holds several
 * launches, each is a job, and the rest of the run belongs to the first.
 */
#ifndef LIBTRACE_INCLUDE_JOBS_H
#define LIBTRACE_INCLUDE_JOBS_H

#include "libtrace/include/replay.h"

struct trace_job {
    uint32_t index; /* In order of appearance. */
    /* Never 0, and the same in every reading that meets the job's first process. It is shown with
     * TRACE_JOB_FORMAT. */
    uint32_t id;
    const struct trace_process *leader; /* Its lowest rank, or else its first process. */
    bool has_ranks;
};

struct trace_jobs;

/* Of the processes that the replay has met so far. The result must not outlive the replay. */
struct trace_jobs *jobs_find(const struct replay *replay);
void jobs_free(struct trace_jobs *jobs);

uint32_t jobs_count(const struct trace_jobs *jobs);
const struct trace_job *jobs_at(const struct trace_jobs *jobs, uint32_t index);

/* NULL for the collector's own process, and for one that had not been met. */
const struct trace_job *jobs_of(const struct trace_jobs *jobs, const struct trace_process *process);

#endif
