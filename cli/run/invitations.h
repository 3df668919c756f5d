/* Has running programs that use the API record in the session of `corering attach`. */
#ifndef CLI_RUN_INVITATIONS_H
#define CLI_RUN_INVITATIONS_H

#include <glib.h>
#include <sys/types.h>

/* Invites these processes and their descendants. Freeing the result withdraws the invitations. */
GPtrArray *invitations_send(const char *session, const pid_t *pids, size_t count);

#endif
