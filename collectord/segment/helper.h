/* Starts a program that is installed with collectord and works for it. */
#ifndef COLLECTORD_SEGMENT_HELPER_H
#define COLLECTORD_SEGMENT_HELPER_H

#include <spawn.h>

/*
 * `program` is below the prefix. Its standard input is a socket on which the orders, if any, are
 * waiting, and its standard output is discarded; `files` may arrange more, and is destroyed.
 * Returns our end of the socket, or a negative errno and a pid of 0.
 */
int helper_start(pid_t *pid, const char *program, const void *orders, size_t size,
                 posix_spawn_file_actions_t *files);

#endif
