/* What `corering report` and `corering diff` share: options, reading, output and exit status. */
#ifndef CLI_REPORT_COMMAND_H
#define CLI_REPORT_COMMAND_H

#include "analysis/report.h"
#include "cli/options/options.h"

extern struct report_command {
    struct selection selection;
    struct report_options options;
    size_t limit;
    bool json, selects;
    bool damaged;
} report_command;

/* It fills report_command. */
extern const struct option_row report_command_options[];

/* Returns NULL after saying why. */
json_t *report_command_build(const char *directory);

/* Prints and releases `result`, and returns the exit status. */
int report_command_print(json_t *result, void (*print_text)(const json_t *result, size_t limit));

#endif
