/*
 * The kernel does not say whether a signal was sent to us alone or to the whole job. An idle
 * process beside the command, with our signals blocked, shows which.
 */
#ifndef CLI_RUN_WITNESS_H
#define CLI_RUN_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* 0 if there is none: it then gets nothing. */
    int input; /* It ends when this closes. */
};

void witness_start(struct witness *witness);
void witness_stop(struct witness *witness);

/* Whether it has had this signal since the last time that it had. */
bool witness_got(struct witness *witness, int signal_number);

#endif
