/* Runs of polls that found nothing, which the MPI adapter records as intervals with a count. From
 * the first poll to the last a thread counts as working, and the trace cannot tell if it was. */
#ifndef ANALYSIS_POLLING_H
#define ANALYSIS_POLLING_H

#include "libtrace/include/replay.h"

/* Of one thread. All zeros is none. */
struct polling {
    int64_t ns;
    int64_t until_ns;
};

/* Returns how much time the event adds, up to polling->until_ns: 0 unless it is such a run. */
int64_t polling_take(struct polling *polling, const struct replay_thread *thread,
                     const struct trace_event *event);

#endif
