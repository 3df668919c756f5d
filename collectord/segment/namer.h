/* Starts corering-symbols, and exchanges questions and answers with it. */
#ifndef COLLECTORD_SEGMENT_NAMER_H
#define COLLECTORD_SEGMENT_NAMER_H

#include <sys/types.h>

#include "symbols/question.h"

#define NAMER_MAX_QUESTIONS 16 /* So many fit in the socket, so asking never blocks. */

struct namer {
    pid_t pid; /* 0 while it is not running. */
    int socket;
};

/* These return 0 or a negative errno. */
int namer_start(struct namer *namer);
int namer_ask(struct namer *namer, const struct symbols_question *question);

/* -EAGAIN if there is no answer yet, -EPIPE if the process has died. */
int namer_hear(struct namer *namer, struct symbols_answer *answer, int timeout_ms);

void namer_stop(struct namer *namer);

#endif
