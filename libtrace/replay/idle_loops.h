/* Tells from a call stack that a thread only waits, or runs a runtime's own code. */
#ifndef LIBTRACE_REPLAY_IDLE_LOOPS_H
#define LIBTRACE_REPLAY_IDLE_LOOPS_H

#include "libtrace/include/replay.h"

/* All zeros is a start. */
struct idle_loops {
    GArray *by_function, *by_call; /* What has been worked out, by index. */
};

/* REPLAY_SPINNING, REPLAY_POLLING, REPLAY_OVERHEAD or REPLAY_WORK. */
enum replay_part idle_loops_judge(struct idle_loops *loops, const struct trace_reader *reader,
                                  const struct trace_call *call);
void idle_loops_clear(struct idle_loops *loops);

#endif
