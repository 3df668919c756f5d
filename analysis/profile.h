/* The profile's sums, for slices.c to join those of several replays. */
#ifndef ANALYSIS_PROFILE_H
#define ANALYSIS_PROFILE_H

#include "analysis/analysis.h"
#include "analysis/histogram.h"

struct spread {
    uint64_t cut; /* Truncated or clipped. */
    trace_sum total_ns;
    struct histogram durations;
};

/* Offered each span that an edge of what is read has cut. If it takes it, it counts it. */
typedef bool profile_cut_handler(void *context, const struct replay_thread *thread,
                                 const struct replay_span *span, int64_t duration_ns);

extern const struct analysis profile_analysis;

/* `state` is that of profile_analysis. */
void profile_on_cut(void *state, profile_cut_handler *handler, void *context);

/* After the replay: fills report->spans, and returns the struct spread of each name. */
const GArray *profile_sum(void *state, struct report *report);

void profile_add_row(json_t *list, const struct trace_name *name, const struct spread *spread,
                     trace_sum self_ns);

#endif
