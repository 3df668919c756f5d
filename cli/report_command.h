/* What `corering report` and `corering diff` share: options, reading, output and exit status. */
#ifndef CLI_REPORT_COMMAND_H
#define CLI_REPORT_COMMAND_H

#include "analysis/report.h"
#include "cli/text/table.h"

typedef struct report_command {
    struct selection selection;
    struct report_options options;
    size_t limit;
    bool json;
    bool damaged;
} report_command;

/* clang-format off */
#define REPORT_COMMAND_INIT {.limit = TABLE_DEFAULT_ROWS}
#define REPORT_COMMAND_OPTIONS                                                                     \
    {"json", no_argument, NULL, 'j'},                                                              \
    {"top", required_argument, NULL, 't'},                                                         \
    {"to", required_argument, NULL, SELECTION_OPTION},                                             \
    SELECTION_OPTIONS
/* clang-format on */

#define REPORT_COMMAND_HELP                                                                        \
    "  --json               print all of it as JSON\n"                                             \
    "  --top N              print N rows of each table (default: 15), or all for 0\n"              \
    "  --to T               the same as --until\n"

/* Takes what getopt_long() returned, and its row's name. Returns false after saying why. */
bool report_command_set(struct report_command *command, int option, const char *name);

/* Returns NULL after saying why. */
json_t *report_command_build(struct report_command *command, const char *directory);

/* Prints and releases `result`, and returns the exit status. */
int report_command_print(const struct report_command *command, json_t *result,
                         void (*print_text)(const json_t *result, size_t limit));

void report_command_clear(struct report_command *command);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(report_command, report_command_clear)

#endif
