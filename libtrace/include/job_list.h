/* The jobs of a whole trace, from its census. They are those of jobs.h, with the same ids. */
#ifndef LIBTRACE_INCLUDE_JOB_LIST_H
#define LIBTRACE_INCLUDE_JOB_LIST_H

#include <glib.h>

#include "libtrace/include/census.h"

struct listed_job {
    uint32_t id;
    const struct trace_process *leader;   /* Its lowest rank, or else its first process. */
    const char *scheduler_id, *arguments; /* NULL if there is none. */
    GPtrArray *lives;                     /* Of struct trace_life, in all streams. */
    uint32_t process_count;
    int64_t first_ns, last_ns;
    uint64_t events, dropped, samples;
    bool has_ranks;
    bool is_unfinished; /* A process lives at the end of a stream that is not closed... */
    bool is_running;    /* ...and that stream is still being written. */
};

struct job_list {
    struct trace_reader *reader;
    struct trace_summary summary;
    struct trace_census census;
    GArray *jobs; /* Of struct listed_job, in the order of their starts. */
};

/* Returns NULL with a message in `error`. Of the `options`, give only `hosts` and on_problem(), or
 * NULL. */
struct job_list *job_list_open(const char *directory, const struct trace_options *options,
                               char error[TRACE_ERROR_SIZE]);
void job_list_close(struct job_list *list);

static inline const struct listed_job *job_list_at(const struct job_list *list, guint index)
{
    return &g_array_index(list->jobs, struct listed_job, index);
}

#endif
