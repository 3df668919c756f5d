/* Running collectord from a command. */
#ifndef CLI_COLLECTOR_H
#define CLI_COLLECTOR_H

#include <sys/types.h>

/* Starts it in a process session of its own, so that signals to the job's group miss it.
 * `extra_fd` is -1, or becomes its descriptor 3. Returns 0 after saying why not. */
pid_t collector_start(const char *const *arguments, int extra_fd);

/* Returns its exit status, or 128 + the signal. */
int collector_wait(pid_t pid);

/* Starts it and waits for it. Returns an exit status. */
int collector_run(const char *const *arguments);

/* Asks for the trace folder that a config file names, to g_free(). Returns an exit status. */
int collector_directory(const char *config, char **directory);

/* The status that a shell would give for this result of wait(). */
int exit_status_of(int wait_status);

#endif
