#include "analysis/report.h"
#include "cli/command.h"
#include "cli/mpi_crew.h"
#include "cli/report_command.h"
#include "cli/report_html.h"
#include "cli/shared_options.h"
#include "cli/text/report.h"

enum { MAX_JOBS = 256 };

static int breakdown = -1;
static bool over_mpi;
static const char *html_path;

static struct choice breakdowns(size_t index)
{
    static const char *const names[] = {"thread", "rank", NULL};

    return (struct choice){.name = names[index]};
}

static bool set_jobs(void *jobs, const char *name, const char *text, char error[TRACE_ERROR_SIZE])
{
    return set_count(jobs, 1, MAX_JOBS, name, text, error);
}

/* Rank 0 prints, once the others are free to go. */
static int run_over_mpi(const char *directory)
{
    struct crew *crew = report_command.options.crew = mpi_crew_join();

    if (!crew)
        return EXIT_FAILED;

    const bool prints = crew->index == 0;
    json_t *report = report_command_build(directory);
    mpi_crew_leave(crew);
    if (!prints)
        return EXIT_DONE;
    return report ? report_command_print(report, report_print) : EXIT_FAILED;
}

/* The report is printed as well, unless the file takes its place. */
static int run_with_html(const char *directory)
{
    if (over_mpi || report_command.options.profile_only)
        return command_misuse("--html does not go with %s", over_mpi ? "--mpi" : "--profile");
    if (!*html_path)
        return command_misuse("--html needs the name of a file");
    if (report_command.json && report_html_is_stdout(html_path))
        return command_misuse("--json and --html cannot both go to standard output");
    if (!report_html_check(html_path, directory))
        return EXIT_FAILED;

    json_auto_t *report = report_command_build(directory);
    if (!report)
        return EXIT_FAILED;

    const bool is_written = report_html_write(html_path, directory, report);
    if (!report_html_is_stdout(html_path))
        report_command_print(json_incref(report), report_print);
    return is_written && !report_command.damaged ? EXIT_DONE : EXIT_FAILED;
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
    if (over_mpi && (options->profile_only || options->jobs))
        return command_misuse(
            "--mpi makes the whole report with one thread in each rank: leave out %s",
            options->jobs ? "--jobs" : "--profile");
    if (html_path)
        return run_with_html(operands[0]);
    if (over_mpi)
        return run_over_mpi(operands[0]);

    json_t *report = report_command_build(operands[0]);
    return report ? report_command_print(report, report_print) : EXIT_FAILED;
}

static const struct option_row report_options[] = {
    {.include = report_command_options},
    {"html", 0, "FILE", .text = &html_path,
     .help = "also write one web page with the findings, a heat map and a flame graph"},
    {"by", 0, "WHAT", .chosen = &breakdown, .choices = breakdowns,
     .help = "add tables for each thread or rank"},
    {"inside", 0, "GLOB", .text = &report_command.options.inside,
     .help = "list only the functions that ran inside spans with this name"},
    {"function", 0, "NAME", .text = &report_command.options.function,
     .help = "add the callers and callees of this function"},
    {"tree", .flag = &report_command.options.tree, .help = "add the call tree"},
    {"profile", .flag = &report_command.options.profile_only,
     .help = "only the table of spans, which is quicker"},
    {"jobs", 0, "N", .set = set_jobs, .target = &report_command.options.jobs,
     .help = "use up to N threads (default: one for each core)"},
    {"mpi", .flag = &over_mpi,
     .help = "share the hosts among the ranks of the mpirun or srun that started this"},
    {.include = outlier_options, .target = &report_command.options.outliers},
    {0},
};

COMMAND("report", run, .summary = "Say why a run is slow: findings, then tables",
        .operands = ONE_TRACE, .options = report_options)
