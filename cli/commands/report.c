#include <stdio.h>

#include "analysis/report.h"
#include "cli/command.h"
#include "cli/report_command.h"
#include "cli/text/report.h"
#include "cli/text/table.h"

enum { MAX_JOBS = 256 };

static bool parse_breakdown(const char *text, enum report_breakdown *by)
{
    *by = g_str_equal(text, "thread") ? REPORT_BY_THREAD
          : g_str_equal(text, "rank") ? REPORT_BY_RANK
                                      : REPORT_WHOLE;
    if (*by == REPORT_WHOLE)
        command_warn("--by '%s': expected thread or rank", text);
    return *by != REPORT_WHOLE;
}

static bool parse_jobs(const char *text, unsigned *jobs)
{
    guint64 value = 0;

    if (!g_ascii_string_to_unsigned(text, 10, 1, MAX_JOBS, &value, NULL))
        command_warn("--jobs '%s': expected a whole number from 1 to %d", text, MAX_JOBS);
    *jobs = (unsigned)value;
    return value > 0;
}

static bool parse(int argc, char **argv, struct report_command *command)
{
    static const struct option options[] = {
        REPORT_COMMAND_OPTIONS,
        OUTLIER_OPTIONS,
        {"by", required_argument, NULL, 'b'},
        {"tree", no_argument, NULL, 'r'},
        {"profile", no_argument, NULL, 'p'},
        {"jobs", required_argument, NULL, 'J'},
        {0},
    };
    bool valid = true;

    for (int option, row = 0;
         valid && (option = getopt_long(argc, argv, "", options, &row)) != -1;) {
        if (option == 'b')
            valid = parse_breakdown(optarg, &command->options.by);
        else if (option == 'r')
            command->options.tree = true;
        else if (option == 'p')
            command->options.profile_only = true;
        else if (option == 'J')
            valid = parse_jobs(optarg, &command->options.jobs);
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
    if (command.options.profile_only && (command.options.tree || command.options.by))
        return command_misuse("--tree and --by need the whole report: leave out --profile");
    if (command.options.jobs && !command.options.profile_only)
        return command_misuse("--jobs goes with --profile");

    json_t *report = report_command_build(&command, argv[optind]);
    if (!report)
        return EXIT_FAILED;
    return report_command_print(&command, report, report_print);
}

COMMAND(.name = "report", .summary = "Say why a run is slow: findings, then tables",
        .usage = "DIR [--json] [OPTION...]",
        .help = REPORT_COMMAND_HELP
        "  --by thread|rank     add the profile of each thread or rank\n"
        "  --tree               add the call tree\n"
        "  --profile            only the table of spans, which is quicker and uses several cores\n"
        "  --jobs N             that many cores (default: all, up to 8)\n" SELECTION_HELP
            OUTLIER_HELP,
        .run = run)
