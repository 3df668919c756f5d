/* A `run` process's share in its job's collector: the first starts it, the last sees it out. */
#ifndef CLI_RUN_LEASE_H
#define CLI_RUN_LEASE_H

#include <limits.h>
#include <sys/types.h>

#include "cli/session.h"

struct lease {
    const char *directory, *config; /* The caller sets these two, or leaves them NULL. */
    char *job, *absolute, *name;    /* The job's identity, its folder and its session. */
    bool is_first;                  /* Of the job's processes on all hosts. */
    struct session *session;
    pid_t collector; /* If it is our child. */
    bool gave_up;
    bool has_joined; /* The collector is not the job's, and is neither started nor stopped. */
    /* A collector that is dead cannot tell where its folder is moved to, so we hold it as well. */
    int folder;
    char published[PATH_MAX]; /* The path by which it was opened. */
    char place[PATH_MAX];     /* Where the trace was last seen. */
};

/* Claims the folder for our job, and finds or starts its collector. Returns an exit status. */
int lease_take(struct lease *lease);

/* In its place: finds the running collector of a session. Returns an exit status. */
int lease_join(struct lease *lease, const char *session);

/* Starts another collector if the last was killed. */
void lease_tend(struct lease *lease);

/* Whether the segment can still be read, and has a collector or will get one. */
bool lease_is_usable(const struct lease *lease);

enum lease_outcome {
    LEASE_SHARED,    /* Other ranks of this host go on. */
    LEASE_LINGERING, /* It was the last, but the collector stays for programs left running. */
    LEASE_CLOSED,    /* It was the last, and this host's part of the trace is closed. */
};

/* Afterwards only `place` and `is_first` are of use. */
enum lease_outcome lease_end(struct lease *lease);

#endif
