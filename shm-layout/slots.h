/* Telling by its pid that a process is gone, where it holds no lock. Safe in a signal handler. */
#ifndef SHM_LAYOUT_SLOTS_H
#define SHM_LAYOUT_SLOTS_H

#include "shm-layout/layout.h"

/* Makes the slot DEAD if it is UNWATCHED, and its pid is of the caller's namespace and unused. */
void shm_check_unwatched(struct shm_process *slot, uint64_t pid_namespace);

#endif
