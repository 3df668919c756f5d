/* The part of a trace that a report or an export covers. */
#ifndef LIBTRACE_INCLUDE_SELECTION_H
#define LIBTRACE_INCLUDE_SELECTION_H

#include <glib.h>

#include "libtrace/include/event.h"
#include "libtrace/include/units.h"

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
    struct selection_numbers tids;
    GPtrArray *phases;                  /* Globs for the phase that a process is in. */
    bool measured;                      /* While any process has a measurement interval open. */
    struct selection_numbers intervals; /* Which of those, counting from 1. */
    GHashTable *threads;                /* Filled by selection_keep_thread(). */
    GPtrArray *words; /* "name=value" of each selection_set(), to hand on to another reader. */
};

/* Applies an option such as "ranks" with "0,4-7". The commands and the public reader share these.
 * An error says what is wrong, and the caller adds whose text it was. */
bool selection_set(struct selection *selection, const char *name, const char *value,
                   char error[TRACE_ERROR_SIZE]);
void selection_clear(struct selection *selection);

/* Once one thread is kept, the others are left out. It holds for any reader of the same trace. */
void selection_keep_thread(struct selection *selection, const struct trace_thread *thread);

bool selection_holds_number(const struct selection_numbers *numbers, int64_t number);
bool selection_holds_phase(const struct selection *selection, const struct trace_name *phase);
bool selection_holds_thread(const struct selection *selection, const struct trace_thread *thread);

#endif
