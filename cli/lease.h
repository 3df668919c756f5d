/* A `run` process's share in its job's collector: the first starts it, the last sees it out. */
#ifndef CLI_LEASE_H
#define CLI_LEASE_H

#include <sys/types.h>

#include "cli/session.h"

struct lease {
    const char *name, *directory, *config;
    struct session *session;
    pid_t collector; /* If it is our child. */
    bool gave_up;
};

/* Returns an exit status. */
int lease_take(struct lease *lease);

/* Starts another collector if the last was killed. */
void lease_tend(struct lease *lease);

/* Returns true if this was the last lease, and the trace is closed. */
bool lease_end(struct lease *lease);

#endif
