/* Starts a program that is installed with collectord and works for it. */
#ifndef COLLECTORD_SEGMENT_HELPER_H
#define COLLECTORD_SEGMENT_HELPER_H

#include <spawn.h>

/* `program` is below the prefix. Its standard input is `input`, and its standard output is
 * discarded; `files` may arrange more, and is destroyed. Returns 0 or a negative errno. */
int helper_start(pid_t *pid, const char *program, int input, posix_spawn_file_actions_t *files);

#endif
