/* One run of collectord, from taking the session to leaving it. They return the exit status. */
#ifndef COLLECTORD_LIFE_H
#define COLLECTORD_LIFE_H

#include "collectord/config/config.h"

/* Another collector has the session. Only `corering run` is told apart from failure. */
#define EXIT_SESSION_TAKEN 3

/* `run_fd` is -1, or a socket to the `corering run` that wants a collector for its job. With
 * `resumes`, the segment's own trace goes on wherever it is, and the config's folder is a guess. */
int life_collect(const struct config *config, const char *config_path, int run_fd, bool resumes);

/* Moves what a dead collector left in the rings into its trace, or with `elsewhere` into the
 * config's folder. */
int life_recover(const struct config *config, bool elsewhere);

#endif
