/* A `run` process's share in its job's collector: the first starts it, the last sees it out. */
#ifndef CLI_RUN_LEASE_H
#define CLI_RUN_LEASE_H

#include <limits.h>
#include <sys/types.h>

#include "cli/session.h"

struct lease {
    const char *name, *directory, *config;
    struct session *session;
    pid_t collector; /* If it is our child. */
    bool gave_up;
    /* A collector that is dead cannot tell where its folder is moved to, so we hold it as well. */
    int folder;
    char published[PATH_MAX]; /* The path by which it was opened. */
    char place[PATH_MAX];     /* Where the trace was last seen. */
};

/* Returns an exit status. */
int lease_take(struct lease *lease);

/* Starts another collector if the last was killed. */
void lease_tend(struct lease *lease);

/* Returns true if this was the last lease, and the trace is closed. */
bool lease_end(struct lease *lease);

#endif
