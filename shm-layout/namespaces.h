/* What /proc says about the caller's namespaces. Safe in a signal handler. */
#ifndef SHM_LAYOUT_NAMESPACES_H
#define SHM_LAYOUT_NAMESPACES_H

#include <stdint.h>
#include <sys/types.h>

/* 0 if there is no /proc. */
uint64_t shm_pid_namespace(void);

/* Who the caller is outside its user namespace. */
uid_t shm_outer_uid(void);

/* How far its time namespace has moved CLOCK_MONOTONIC from the host's. */
int64_t shm_time_offset_ns(void);

#endif
