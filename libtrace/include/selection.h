/* The part of a trace that a report or an export covers. */
#ifndef LIBTRACE_INCLUDE_SELECTION_H
#define LIBTRACE_INCLUDE_SELECTION_H

#include <glib.h>

#include "libtrace/include/units.h"
#include "libtrace/include/wall.h"

#define SELECTION_MAX_RANGES 256

struct selection_numbers {
    size_t count; /* 0 stands for all. */
    struct units_range ranges[SELECTION_MAX_RANGES];
};

/* All zeros selects everything. An event must pass every part. */
struct selection {
    int64_t from_ns;
    int64_t to_ns; /* Inclusive, and used if has_to. */
    bool has_to;
    int64_t last_ns; /* If not 0, start this long before the present end of the trace. */
    struct selection_numbers ranks;
    struct selection_numbers pids;
    struct selection_numbers tids;
    GPtrArray *phases;                  /* Globs for the phase that a process is in. */
    bool measured;                      /* While any process has a measurement interval open. */
    struct selection_numbers intervals; /* Which of those, counting from 1. */
    GHashTable *threads;                /* Filled by selection_keep_thread(). */
    GPtrArray *words; /* "name=value" of each selection_set(), to hand on to another reader. */

    /* These have a meaning only in one trace, which selection_resolve() finds. */
    GPtrArray *jobs; /* Each an id, "last" or a glob. Any one of them will do. */
    struct wall_time from_wall, to_wall;
    bool follows;                     /* The caller sets this if it goes on with a live trace. */
    struct trace_processes processes; /* The result for the jobs, and for those of the pids. */
    GPtrArray *remarks;               /* What the user should be told of it, or NULL. */
};

/* Applies an option such as "ranks" with "0,4-7". The commands and the public reader share these.
 * An error says what is wrong, and the caller adds whose text it was. */
bool selection_set(struct selection *selection, const char *name, const char *value,
                   char error[TRACE_ERROR_SIZE]);
void selection_clear(struct selection *selection);

/* Call it once, before the selection is used, and then use it for that trace only. It reads nothing
 * unless there is a job, a pid or a time of day to find. */
bool selection_resolve(struct selection *selection, const char *directory,
                       char error[TRACE_ERROR_SIZE]);
bool selection_is_resolved(const struct selection *selection);
void selection_remark(struct selection *selection, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Where it ends in a trace that ends at `end_ns`. */
int64_t selection_end_ns(const struct selection *selection, int64_t end_ns);

/* At most its last `length_ns` in such a trace. The result shares all that the selection owns. */
struct selection selection_newest(const struct selection *selection, int64_t end_ns,
                                  int64_t length_ns);

/* Once one thread is kept, the others are left out. It holds for any reader of the same trace. */
void selection_keep_thread(struct selection *selection, const struct trace_thread *thread);

/* Whether it may leave out some of a job's threads while it holds others. */
bool selection_parts_threads(const struct selection *selection);

bool selection_holds_number(const struct selection_numbers *numbers, int64_t number);
bool selection_holds_phase(const struct selection *selection, const struct trace_name *phase);
bool selection_holds_process(const struct selection *selection,
                             const struct trace_process *process);
bool selection_holds_thread(const struct selection *selection, const struct trace_thread *thread);

#endif
