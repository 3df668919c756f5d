/* Runs a command in a collector's session, for `corering run` and `corering profile`. */
#ifndef CLI_RUN_LAUNCH_H
#define CLI_RUN_LAUNCH_H

#include "cli/options/options.h"

extern struct launch_options {
    const char *config, *directory;
    unsigned adapters;
    bool joins;          /* A collector that is already running... */
    const char *session; /* ...in this session, or NULL for the usual one. */
} launch_options;

/* They fill launch_options. */
extern const struct option_row launch_config_option[], launch_output_option[],
    launch_trace_option[];

/* The folder of -o, else the config's, else `usual`; to g_free(). If `usual` is NULL, the config is
 * not asked, and the result may be NULL too. Returns an exit status. */
int launch_choose_folder(const char *usual, char **directory);

/* What the last rank of a host does with the trace. Returns an exit status. */
typedef int launch_sequel(const char *directory);

/* Returns the command's status, or the sequel's if that is 0. `sequel` may be NULL. Without a
 * folder from the options or `usual_folder`, it makes a numbered one. */
int launch_command(char **command, const char *usual_folder, launch_sequel *sequel);

#endif
