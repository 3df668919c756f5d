/* How a process that has a rank is called. */
#ifndef LIBTRACE_INCLUDE_RANK_H
#define LIBTRACE_INCLUDE_RANK_H

#include <stdio.h>

#include "libtrace/include/event.h"

struct rank_title {
    char text[32];
};

/* "rank 3", or among several jobs "job 5e01c2aa rank 3". */
static inline struct rank_title rank_title(const struct trace_process *process)
{
    struct rank_title title;

    if (process->shown_job)
        snprintf(title.text, sizeof(title.text), "job " TRACE_JOB_FORMAT " rank %d",
                 process->shown_job, process->rank);
    else
        snprintf(title.text, sizeof(title.text), "rank %d", process->rank);
    return title;
}

#endif
