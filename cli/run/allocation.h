/* The cores that the job has on this host. A launcher binds each rank to a few of them, but the
 * collector and the sampler work for all ranks. */
#ifndef CLI_RUN_ALLOCATION_H
#define CLI_RUN_ALLOCATION_H

#include <sched.h>

struct cores {
    cpu_set_t sets[8]; /* For the most CPUs that Linux supports. */
};

/* Lets this thread, and what it starts, run on all of them. Returns the cores to go back to. */
struct cores allocation_enter(void);
void allocation_leave(const struct cores *own);

#endif
