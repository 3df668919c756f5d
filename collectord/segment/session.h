/* The segment's life cycle: holding a session, and making, guarding and removing its segment. */
#ifndef COLLECTORD_SEGMENT_SESSION_H
#define COLLECTORD_SEGMENT_SESSION_H

#include "collectord/config/config.h"
#include "collectord/segment/keeper.h"

struct session {
    const char *name;
    bool impatient; /* Do not wait for a collector that may be on its way out. */
    unsigned checks;
    bool counter_is_trusted; /* By the kernel, at the last check. */
    int fd;
    struct keeper keeper;
    struct shm_segment segment; /* Its header is NULL while the file is empty. */
    const char *damage;         /* What was first found wrong with it, or NULL. */
};

enum session_hold { SESSION_HELD, SESSION_TAKEN, SESSION_FAILED };

/* Becomes the session's one collector, and maps the segment that is there, if any. Says why not,
 * except for SESSION_TAKEN. */
enum session_hold session_hold(struct session *session, const char *name);

/* Sets up the empty file that session_hold() found. */
bool session_create(struct session *session, const struct config *config, const char *directory);

/* Puts the config's settings, and this collector's whereabouts, in force. */
void session_configure(struct session *session, const struct config *config, const char *directory);

/* Succeeds if nobody holds that shared lock, and then keeps everybody from taking it. */
bool session_shut_out(struct session *session, enum shm_lock lock);
void session_let_in(struct session *session, enum shm_lock lock);

/* Returns false once the segment is known to be damaged. */
bool session_check(struct session *session);
void session_note_damage(struct session *session, const char *damage);

bool session_is_removed(const struct session *session);

/* Returns whether new programs can find the segment, by its name or by a link in its place. */
bool session_keep_name(const struct session *session);

/* Sends the next event of each ring to the slow path, where a program looks about. */
void session_call_in(struct session *session);
void session_wake_all(struct session *session); /* That wait for room in a ring. */

/* Takes the segment's name away. Programs that are still attached go on as if untraced. */
void session_retire(struct session *session);
void session_release(struct session *session);

#endif
