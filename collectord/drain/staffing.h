/* Decides how many workers collectord has. With none, its main thread does their work. */
#ifndef COLLECTORD_DRAIN_STAFFING_H
#define COLLECTORD_DRAIN_STAFFING_H

#include <stdbool.h>
#include <stdint.h>

struct staffing {
    unsigned workers;
    unsigned least, most;
    uint64_t since_ns, work_ns; /* The stretch of the trace that is being weighed. */
    uint64_t needed_at_ns;      /* When there was last work for all of them. */
};

/* `threads` is collector.threads, or 0 for auto. */
struct staffing staffing_for(unsigned threads, unsigned cores);

/* What making a window has taken. */
struct effort {
    uint64_t processor_ns, wall_ns;
    bool is_behind; /* Programs wait for room in the rings, or soon will. */
};

/* The events up to this time in the trace have taken that much more. */
void staffing_note(struct staffing *staffing, uint64_t trace_ns, struct effort effort);

#endif
