/* How long the spans, tasks or intervals of one name took, and where the slowest are.
 * page/durations.js describes the answer. */
#ifndef VIEWER_DURATIONS_H
#define VIEWER_DURATIONS_H

#include "libtrace/include/replay.h"
#include "viewer/legend.h"

struct durations_query {
    const char *name;          /* NULL chooses one that takes much time. */
    int64_t least_ns, most_ns; /* Of those that are listed. The histogram has all. */
};

/* Returns NULL with a message in `error`, also when cancelled. */
json_t *durations_build(const char *directory, struct legend *legend,
                        const struct replay_options *how, const struct durations_query *query,
                        char error[TRACE_ERROR_SIZE]);

#endif
