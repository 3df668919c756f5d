/*
 * How a program that has no session learns of one. All of it is safe in a signal handler.
 *
 * The alarm is one small file for each user, which such programs map where their names lie. It is
 * all zeros, so every name is off. To ring it is to turn every name in it on, and to remove it.
 * A program's next event then enters the library, which looks for a session. If there is none for
 * it, it maps the next alarm. A rung one stays on for programs that sleep, and goes with the last.
 *
 * [alarm] A program maps the alarm and then looks. Whoever rings has made ready what it will find.
 * tests/model/late.pml has the protocol.
 */
#ifndef SHM_LAYOUT_ALARM_H
#define SHM_LAYOUT_ALARM_H

#include "shm-layout/segment.h"

#define SHM_ALARM_SIZE SHM_LARGEST_PAGE

/* A descriptor of an alarm that has not rung, which is made if need be. Negative if there is none
 * that is this user's alone. */
int shm_alarm_open(void);

void shm_alarm_ring(void);

/* An invitation leads one process to a session that is not its own, as a guest. */
#define SHM_INVITATION_PATH_SIZE 80
void shm_invitation_path(uint64_t pid_namespace, pid_t pid, char path[SHM_INVITATION_PATH_SIZE]);

/* False unless it is there, and this user's. */
bool shm_invitation_read(const char *path, char session[SHM_MAX_SESSION_BYTES + 1]);

#endif
