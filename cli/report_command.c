#include "cli/report_command.h"

#include <stdio.h>

#include "cli/command.h"
#include "cli/progress.h"

static bool parse_limit(const char *text, size_t *limit)
{
    guint64 value;

    if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32, &value, NULL)) {
        command_warn("--top '%s': expected a number of rows, or 0 for all", text);
        return false;
    }
    *limit = value;
    return true;
}

bool report_command_set(struct report_command *command, int option, const char *name)
{
    g_autofree char *fault = NULL;

    if (option == 'j')
        command->json = true;
    else if (option == 't')
        return parse_limit(optarg, &command->limit);
    else if (option == SELECTION_OPTION)
        fault = selection_set(&command->selection, name, optarg);
    else if (option == OUTLIER_OPTION)
        fault = outliers_set(&command->options.outliers, name, optarg);
    else
        return false;
    if (fault)
        command_warn("%s", fault);
    return !fault;
}

static void on_problem(void *context, enum trace_problem problem, const char *message)
{
    struct report_command *command = context;

    if (problem != TRACE_UNFINISHED)
        command_warn("%s", message);
    command->damaged |= problem == TRACE_DAMAGE;
}

json_t *report_command_build(struct report_command *command, const char *directory)
{
    char error[TRACE_ERROR_SIZE];

    command->options.replay = (struct replay_options){.selection = &command->selection,
                                                      .on_progress = progress_update,
                                                      .on_problem = on_problem,
                                                      .context = command};

    progress_start("Reading");
    json_t *report = report_build(directory, &command->options, error);
    progress_clear();
    if (!report)
        command_warn("%s", error);
    return report;
}

int report_command_print(const struct report_command *command, json_t *result,
                         void (*print_text)(const json_t *result, size_t limit))
{
    if (command->json) {
        /* ASCII only: JSON leaves other control characters as they are, even for a terminal. */
        json_dumpf(result, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        print_text(result, command->limit);
    }
    json_decref(result);
    return command->damaged ? EXIT_FAILED : EXIT_DONE;
}

void report_command_clear(struct report_command *command)
{
    selection_clear(&command->selection);
}
