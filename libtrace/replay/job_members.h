/* What jobs.c needs to know of a process, from a replay or from a census. */
#ifndef LIBTRACE_REPLAY_JOB_MEMBERS_H
#define LIBTRACE_REPLAY_JOB_MEMBERS_H

#include "libtrace/include/jobs.h"

struct job_member {
    const struct trace_process *process; /* NULL for a place that is not in use. */
    int64_t met_ns, ended_ns;
    bool is_alive;
};

/* The members stand at the indexes of their processes. */
struct trace_jobs *jobs_group(const GArray *members);

/* 0 unless `corering run` made the session, which it names after the job. */
uint32_t jobs_run_of(const struct trace_process *process);

#endif
