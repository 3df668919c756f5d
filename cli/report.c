#include <stdio.h>

#include "cli/analysis/report.h"
#include "cli/analysis/report_command.h"
#include "cli/analysis/report_text.h"
#include "cli/analysis/table.h"
#include "cli/command.h"

static bool parse_breakdown(const char *text, enum report_breakdown *by)
{
    *by = g_str_equal(text, "thread") ? REPORT_BY_THREAD
          : g_str_equal(text, "rank") ? REPORT_BY_RANK
                                      : REPORT_WHOLE;
    if (*by == REPORT_WHOLE)
        command_warn("--by '%s': expected thread or rank", text);
    return *by != REPORT_WHOLE;
}

static bool parse(int argc, char **argv, struct report_command *command)
{
    static const struct option options[] = {
        REPORT_COMMAND_OPTIONS,
        OUTLIER_OPTIONS,
        {"by", required_argument, NULL, 'b'},
        {"tree", no_argument, NULL, 'r'},
        {0},
    };
    bool valid = true;

    for (int option, row = 0;
         valid && (option = getopt_long(argc, argv, "", options, &row)) != -1;) {
        if (option == 'b')
            valid = parse_breakdown(optarg, &command->options.by);
        else if (option == 'r')
            command->options.tree = true;
        else
            valid = report_command_set(command, option, options[row].name);
    }
    return valid;
}

static int run(int argc, char **argv)
{
    g_auto(report_command) command = REPORT_COMMAND_INIT;

    if (!parse(argc, argv, &command))
        return command_misuse(NULL);
    if (argc - optind != 1)
        return command_misuse("expected one trace folder");

    json_t *report = report_command_build(&command, argv[optind]);
    if (!report)
        return EXIT_FAILED;
    return report_command_print(&command, report, report_print);
}

COMMAND(.name = "report", .summary = "say why a run is slow: findings, then tables",
        .usage = "DIR [--json] [OPTION...]",
        .help = REPORT_COMMAND_HELP
        "  --by thread|rank     add the profile of each thread or rank\n"
        "  --tree               add the call tree\n" SELECTION_HELP OUTLIER_HELP,
        .run = run)
