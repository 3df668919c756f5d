/* The processes of a whole trace, and the steps of its wall clock, found without playing it. */
#ifndef LIBTRACE_INCLUDE_CENSUS_H
#define LIBTRACE_INCLUDE_CENSUS_H

#include "libtrace/include/reader.h"

/* One process as one stream knows it, in the part of the trace that is kept. */
struct trace_life {
    struct trace_process process; /* Its index is its place in the census. */
    uint32_t pid_namespace;
    int64_t first_ns, last_ns;
    uint64_t events, dropped, samples;
    bool is_alive; /* It has a thread at the end of a stream that is not closed. */
};

void trace_life_copy_texts(struct trace_life *life);
void trace_life_free_texts(struct trace_life *life);

/* From `ns` on, the wall clock shows start_realtime_ns + the trace's time + skew_ns. */
struct trace_step {
    int64_t ns, skew_ns;
};

struct trace_census {
    struct trace_life *lives; /* By stream, and then by identity. */
    size_t life_count, life_capacity;
    struct trace_step *steps; /* In order, by the clock of the host that has recorded longest. */
    size_t step_count, step_capacity;
};

/* It reads a few chunks of each file, or all of a trace that has no index. Damage goes to the
 * reader's on_problem(). The result must not outlive the reader. */
void trace_take_census(struct trace_reader *reader, struct trace_census *census);
void trace_census_free(struct trace_census *census);

#endif
