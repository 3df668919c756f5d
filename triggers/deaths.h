/*
 * Finds the programs that die by a signal. The trace says only that one has ended without calling
 * exit(), as it also does at _exit() and exec. So the kernel is asked, through a pidfd that is
 * opened while the program lives.
 */
#ifndef TRIGGERS_DEATHS_H
#define TRIGGERS_DEATHS_H

#include "libtrace/include/replay.h"
#include "triggers/incidents.h"

struct deaths *deaths_new(struct incidents *incidents, struct replay *replay);
void deaths_free(struct deaths *deaths); /* It judges those that it was still waiting for. */

/* Call it between the replay's steps. */
void deaths_tend(struct deaths *deaths);

#endif
