/* A session's segment, as the commands that manage it see it. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "shm-layout/segment.h"

struct session {
    int fd;
    struct shm_segment segment;
};

/* NULL with a negative errno in *error. */
struct session *session_try_open(const char *name, int *error);
struct session *session_open(const char *name); /* NULL after saying why. */
void session_close(struct session *session);

/* Works on a segment that cannot be mapped, too. */
bool session_is_locked(const char *name, enum shm_lock lock);

bool session_has_collector(const struct session *session);
unsigned session_count_programs(const struct session *session);
char *session_directory(const struct session *session); /* To g_free(). */

/* The session that writes this host's stream in a folder, to g_free(); NULL after saying why. */
char *session_name_of_trace(const char *directory);

/* The names of this user's sessions, to g_strfreev(). */
char **session_list(void);

#endif
