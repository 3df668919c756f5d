#include "cli/report_command.h"

#include <stdio.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/shared_options.h"
#include "cli/text/table.h"

struct report_command report_command = {.limit = TABLE_DEFAULT_ROWS};

static bool set_limit(void *limit, const char *name, const char *text, char error[TRACE_ERROR_SIZE])
{
    guint64 value;

    if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32, &value, NULL))
        return trace_fail(error, "--%s '%s': expected a number of rows, or 0 for all", name, text);
    *(size_t *)limit = value;
    return true;
}

const struct option_row report_command_options[] = {
    {"json", .flag = &report_command.json, .help = "print all of it as JSON"},
    {"top", 0, "N", .set = set_limit, .target = &report_command.limit,
     .help = "print N rows of each table (default: 15), or all for 0"},
    {.include = selection_options,
     .target = &report_command.selection,
     .flag = &report_command.selects},
    {.include = to_option, .target = &report_command.selection, .flag = &report_command.selects},
    {0},
};

json_t *report_command_build(const char *directory)
{
    struct report_command *command = &report_command;
    char error[TRACE_ERROR_SIZE] = "the selection cannot be found";

    /* In a crew, the first worker hears of all problems and speaks for all. */
    const bool speaks = !command->options.crew || command->options.crew->index == 0;
    if (speaks ? !resolve_selection(&command->selection, directory)
               : !selection_resolve(&command->selection, directory, error)) {
        if (command->options.crew)
            report_give_up(&command->options, error);
        return NULL;
    }
    command->options.replay = (struct replay_options){.selection = &command->selection,
                                                      .on_progress = progress_update,
                                                      .on_problem = command_on_problem,
                                                      .context = &command->damaged};
    if (!speaks)
        command->options.replay.on_problem = NULL;
    progress_start("Reading");
    json_t *report = report_build(directory, &command->options, error);
    progress_clear();
    if (!report && speaks)
        command_warn("%s", error);
    return report;
}

int report_command_print(json_t *result, void (*print_text)(const json_t *result, size_t limit))
{
    if (report_command.json)
        command_print_json(result);
    else
        print_text(result, report_command.limit);
    json_decref(result);
    return report_command.damaged ? EXIT_FAILED : EXIT_DONE;
}
