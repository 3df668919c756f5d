/* What every subcommand shares: its entry in the table, messages, and opening a trace. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "libtrace/include/reader.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

struct command {
    const char *name;
    const char *summary;               /* One line, for the list of commands. */
    const char *usage;                 /* What follows "corering NAME". */
    const char *help;                  /* Its options; main() prints it for --help. */
    int (*run)(int argc, char **argv); /* argv[0] is "corering NAME", ready for getopt_long(). */
};

void command_register(const struct command *command);

/* Runs the subcommand that the arguments name. */
int command_dispatch(int argc, char **argv);

/* Enters a subcommand in the table: COMMAND(.name = "info", ...) */
#define COMMAND(...)                                                                               \
    __attribute__((constructor)) static void register_command(void)                                \
    {                                                                                              \
        static const struct command command = {__VA_ARGS__};                                       \
        command_register(&command);                                                                \
    }

/* Each writes one line to stderr, made safe for a terminal. The last two return the exit status;
 * command_misuse() adds the usage, and takes NULL where getopt has already complained. */
void command_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
int command_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
int command_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Parses a time since the trace began. If it is none, says why and returns false. */
bool command_parse_time(const char *option, const char *text, int64_t *ns);

/* Returns NULL after saying why. Unless `options` has its own handler, damage is reported on
 * stderr as it is met. */
struct trace_reader *command_open_trace(const char *directory, const struct trace_options *options);

/* Closes the reader. Returns EXIT_FAILED if it met damage, else EXIT_DONE. */
int command_close_trace(struct trace_reader *reader);

/* The folder that a session (NULL: the current one) writes to, to g_free(); NULL after saying why.
 */
char *command_session_directory(const char *session);

/* A path below the prefix that this program is installed in, to g_free(). */
char *command_installed_path(const char *relative);

#endif
