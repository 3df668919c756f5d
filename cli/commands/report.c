#include "analysis/report.h"
#include "cli/command.h"
#include "cli/report_command.h"
#include "cli/shared_options.h"
#include "cli/text/report.h"

enum { MAX_JOBS = 256 };

static int breakdown = -1;

static struct choice breakdowns(size_t index)
{
    static const char *const names[] = {"thread", "rank", NULL};

    return (struct choice){.name = names[index]};
}

static bool set_jobs(void *jobs, const char *name, const char *text, char error[TRACE_ERROR_SIZE])
{
    return set_count(jobs, 1, MAX_JOBS, name, text, error);
}

static int run(char **operands)
{
    struct report_options *options = &report_command.options;

    if (breakdown >= 0)
        options->by = breakdown == 0 ? REPORT_BY_THREAD : REPORT_BY_RANK;
    if (options->profile_only && (options->tree || options->by))
        return command_misuse("--tree and --by need the whole report: leave out --profile");
    if (options->profile_only && (options->inside || options->function))
        return command_misuse("--inside and --function need the whole report: leave out --profile");
    if (options->function && !*options->function)
        return command_misuse("--function needs the name of a function, or a part of it");
    if (options->jobs && !options->profile_only)
        return command_misuse("--jobs goes with --profile");

    json_t *report = report_command_build(operands[0]);
    return report ? report_command_print(report, report_print) : EXIT_FAILED;
}

static const struct option_row report_options[] = {
    {.include = report_command_options},
    {"by", 0, "WHAT", .chosen = &breakdown, .choices = breakdowns,
     .help = "add the spans and functions of each thread or rank"},
    {"inside", 0, "GLOB", .text = &report_command.options.inside,
     .help = "list only the functions that ran inside spans with this name"},
    {"function", 0, "NAME", .text = &report_command.options.function,
     .help = "add the callers and callees of this function"},
    {"tree", .flag = &report_command.options.tree, .help = "add the call tree"},
    {"profile", .flag = &report_command.options.profile_only,
     .help = "only the table of spans, which is quicker and uses several cores"},
    {"jobs", 0, "N", .set = set_jobs, .target = &report_command.options.jobs,
     .help = "make that table with N threads (default: one for each core, up to 8)"},
    {.include = outlier_options, .target = &report_command.options.outliers},
    {0},
};

COMMAND("report", run, .summary = "Say why a run is slow: findings, then tables",
        .operands = ONE_TRACE, .options = report_options)
