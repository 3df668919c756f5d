/* What every subcommand shares: its entry in the table, messages, and opening a trace. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <jansson.h>

#include "cli/options/options.h"
#include "libtrace/include/reader.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* In place of an exit status: main() is to die of this signal, so that our parent sees it. */
#define EXIT_BY_SIGNAL(number) (-(number))

/* The operands of a command that reads one trace. It is run only if it is given just that. */
#define ONE_TRACE "DIR"

struct command {
    const char *word;
    int (*run)(char **operands); /* Its options have been stored by then. */
    struct command_line line;
};

void command_register(const struct command *command);

/* Runs the subcommand that the arguments name. */
int command_dispatch(int argc, char **argv);

/* Adds a subcommand. The rest is its struct command_line: COMMAND("info", run, .summary = ...) */
#define COMMAND(word, run, ...)                                                                    \
    static const struct command this_command = {word, run, {"corering " word, __VA_ARGS__}};       \
    __attribute__((constructor)) static void register_command(void)                                \
    {                                                                                              \
        command_register(&this_command);                                                           \
    }

/* Each writes one line to stderr, made safe for a terminal. The last two return the exit status;
 * command_misuse() adds the usage. */
void command_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
int command_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
int command_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A replay's on_problem. It warns, and notes any damage in the bool that `damaged` points to. */
void command_on_problem(void *damaged, enum trace_problem problem, const char *message);

/* Gives a trace a few seconds to appear: a follower is often started together with its job. */
void command_wait_for_trace(const char *directory);

/* Returns NULL after saying why. Unless `options` has its own handler, damage is reported on
 * stderr as it is met. */
struct trace_reader *command_open_trace(const char *directory, const struct trace_options *options);

/* Closes the reader. Returns EXIT_FAILED if it met damage, else EXIT_DONE. */
int command_close_trace(struct trace_reader *reader);

/* To stdout, with a line feed. */
void command_print_json(const json_t *json);

/* A path below the prefix that this program is installed in, to g_free(). */
char *command_installed_path(const char *relative);

/* The argv that runs the program at such a path, to g_strfreev(). */
char **command_installed_argv(const char *relative, const char *const *arguments);

#endif
