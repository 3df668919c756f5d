/* Gathers triggers that lie close together into one window, and cuts that out once it is over. */
#ifndef TRIGGERS_INCIDENTS_H
#define TRIGGERS_INCIDENTS_H

#include "libtrace/include/cut.h"
#include "triggers/orders.h"

struct incidents {
    const struct trigger_orders *orders;
    void (*say)(const char *text);
    const struct trace_reader *reader; /* For its clocks. */
    GQueue pending;                    /* In the order in which they were opened. */
    struct trace_extent kept;          /* By the last cut. */
};

/* Something of this kind happened during `when`, in the trace's time. It takes over `why`. */
void incidents_add(struct incidents *incidents, const char *kind, struct trace_extent when,
                   char *why);

/* Cuts out those that end by this time. */
void incidents_tend(struct incidents *incidents, int64_t reached_ns);

#endif
