/* Tells the processes of the chosen jobs from the others, also those that start later. */
#ifndef LIBTRACE_REPLAY_JOB_FILTER_H
#define LIBTRACE_REPLAY_JOB_FILTER_H

#include "libtrace/include/job_list.h"
#include "libtrace/include/selection.h"

/* Sets selection->processes by its jobs and pids. It fails if one of those matches nothing. */
bool job_filter_choose(struct selection *selection, const struct job_list *list,
                       char error[TRACE_ERROR_SIZE]);
void job_filter_free(struct trace_processes *processes);

#endif
