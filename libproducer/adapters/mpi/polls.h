/* Folds this thread's empty polls into one interval for each name. */
#ifndef MPI_ADAPTER_POLLS_H
#define MPI_ADAPTER_POLLS_H

#include <corering.h>
#include <stdbool.h>

/* A loop may take turns among this many kinds of poll without ending their runs. */
#define POLLS_MAX_RUNS 8

struct poll_run {
    cr_name name;
    uint64_t count;
    uint64_t next_timed, timed_count; /* The numbers of the next timed poll, and of the last. */
    cr_time start;
    cr_time end;
    uint64_t waited_ns; /* The part of it in which the program did nothing else. */
};

extern __thread struct poll_runs {
    unsigned count;
    cr_time cpu_read_at; /* When the thread's CPU time was last read... */
    uint64_t cpu_ns;     /* ...and what it was. */
    struct poll_run runs[POLLS_MAX_RUNS];
} poll_runs __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* NULL if no run of this name is under way. */
static inline struct poll_run *polls_find(cr_name name)
{
    for (unsigned i = 0; i < poll_runs.count; i++)
        if (poll_runs.runs[i].name == name)
            return &poll_runs.runs[i];
    return NULL;
}

static inline bool polls_times_next(const struct poll_run *run)
{
    return !run || run->count + 1 >= run->next_timed;
}

void polls_add_timed(struct poll_run *run, cr_name name, cr_time began);

/* Counts a poll that has just returned. `began` matters only for one that is timed. */
static inline void polls_add(cr_name name, cr_time began)
{
    struct poll_run *run = polls_find(name);

    if (polls_times_next(run))
        polls_add_timed(run, name, began);
    else
        run->count++;
}

/* Draws the run out to the poll that has just found something. */
void polls_finish(cr_name name, cr_time began);

void polls_record(void);

/* Records the runs so far. */
static inline void polls_flush(void)
{
    if (poll_runs.count)
        polls_record();
}

#endif
