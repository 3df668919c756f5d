/* Asks a session's collector or its sampler to do something, through the segment. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "cli/session.h"

enum request_to { TO_COLLECTOR, TO_SAMPLER };

/*
 * `asked` gives the command and its arguments, and gets the result and the text of the answer.
 * Returns false, with the reason as that text, if there is no answer. If `tend` is not NULL, it is
 * called during the wait, and returns whether a collector is running or about to be.
 */
bool request_ask(struct session *session, enum request_to to, struct shm_request *asked,
                 bool (*tend)(void *context), void *context);

/* Whether one is running, or was killed and will be replaced. */
bool request_has_sampler(const struct session *session);

#endif
