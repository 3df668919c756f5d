/*
 * Replays each host of a trace alone, on the workers of a crew, and merges the results in the order
 * of the hosts. docs/architecture.md describes the windows. Nothing that a host does depends on its
 * worker, so the report is the same for any crew.
 */
#ifndef ANALYSIS_HOSTS_HOSTS_H
#define ANALYSIS_HOSTS_HOSTS_H

#include "analysis/analysis.h"

/* How the caller's analyses are started on a host's report, and carried from there to the whole.
 * `state` is what start() returned for the same report. */
struct host_analyses {
    void *(*start)(const void *whole_state, struct report *report);
    void (*merge)(void *state, struct partial *partial);
    void *whole_state;
};

/* Takes the place of replay_run(whole->replay). With a crew in the options, all its workers call
 * it, and only the first has the result. A worker that could not open the trace passes NULL for
 * `analyses`, and the reason in `error`. */
bool hosts_replay(const char *directory, struct report *whole, const struct host_analyses *analyses,
                  char error[TRACE_ERROR_SIZE]);

#endif
