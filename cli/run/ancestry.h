/* What /proc says of the processes that have started this one. */
#ifndef CLI_RUN_ANCESTRY_H
#define CLI_RUN_ANCESTRY_H

#include <stdint.h>
#include <sys/types.h>

/* Wrapper scripts may stand between a launcher and us. */
#define MAX_ANCESTORS 64

/* Ends with a zero, besides any that it holds. NULL if it cannot be read. To g_free(). */
char *ancestry_file(pid_t pid, const char *name, size_t *size);

/* 0 if there is none to be seen. */
pid_t ancestry_parent(pid_t pid);

/* The last number on a line of /proc/PID/status, or 0. */
uint64_t ancestry_status(pid_t pid, const char *key, unsigned base);

#endif
