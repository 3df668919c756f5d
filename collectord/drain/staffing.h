/* Decides how many workers collectord has. With none, its main thread does their work. */
#ifndef COLLECTORD_DRAIN_STAFFING_H
#define COLLECTORD_DRAIN_STAFFING_H

#include <stdint.h>

struct staffing {
    unsigned workers;
    unsigned least, most;
    uint64_t since_ns, work_ns; /* The stretch of the trace that is being weighed. */
    uint64_t needed_at_ns;      /* When there was last work for all of them. */
};

/* `threads` is collector.threads, or 0 for auto. */
struct staffing staffing_for(unsigned threads, unsigned cores);

/* The events up to this time in the trace have taken `work_ns` more of processor time. */
void staffing_note(struct staffing *staffing, uint64_t trace_ns, uint64_t work_ns);

#endif
