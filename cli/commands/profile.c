#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/report_command.h"
#include "cli/run/adapters.h"
#include "cli/run/job.h"
#include "cli/run/launch.h"
#include "cli/text/report.h"

static const char *report_path;
static int report_fd = STDOUT_FILENO;
static off_t size_before;

/* -1 unless the standard output is a file. */
static off_t size_of_output(void)
{
    struct stat status;

    return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

/* After `corering profile -- ./app >results`, the file holds just what the program wrote. */
static bool direct_report(void)
{
    if (report_path) {
        /* Fails harmlessly for a pipe or a terminal. */
        if (ftruncate(report_fd, 0) != 0 && errno != EINVAL)
            return false;
    } else if (size_of_output() != size_before) {
        report_fd = STDERR_FILENO;
    }
    return dup2(report_fd, STDOUT_FILENO) >= 0;
}

/* A path as one word that a shell leaves alone, and that is not taken for an option. */
static char *shell_word(const char *path)
{
    g_autofree char *word = g_strconcat(*path == '-' ? "./" : "", path, NULL);
    const bool is_plain = !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./")];

    return is_plain ? g_steal_pointer(&word) : g_shell_quote(word);
}

static int report(const char *directory)
{
    g_autofree char *here = g_get_current_dir(), *prefix = g_strconcat(here, "/", NULL);
    const char *shown = directory + (g_str_has_prefix(directory, prefix) ? strlen(prefix) : 0);

    if (!job_claim_report(directory))
        return EXIT_DONE;
    if (!direct_report())
        return command_fail("cannot write the report: %s", strerror(errno));
    json_t *result = report_command_build(shown);
    const int status = result ? report_command_print(result, report_print) : EXIT_FAILED;
    /* A reader that has seen enough, such as `head`, must not change the command's status. */
    if (fflush(stdout) != 0 && errno == EPIPE)
        clearerr(stdout);
    g_autofree char *quoted = shell_word(shown);
    command_warn("for more, run `corering report %s` or `corering view %s`", quoted, quoted);
    return status;
}

static int run(char **command)
{
    /* Now, so that a wrong path does not cost the whole run. */
    if (report_path && *command &&
        (report_fd = open(report_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) < 0)
        return command_fail("--report %s: %s", report_path, strerror(errno));
    size_before = size_of_output();
    launch_options.adapters |= TRACE_AUTO;
    return launch_command(command, NULL, report);
}

static const struct option_row options[] = {
    {.include = launch_config_option},
    {"output", 'o', "DIR", .text = &launch_options.directory,
     .help = "a new trace folder (default: profile-1, then profile-2, and so on)"},
    {.include = launch_trace_option},
    {"report", 0, "FILE", .text = &report_path, .help = "write the report to this file"},
    {"json", .flag = &report_command.json, .help = "print the report as JSON"},
    {0},
};

COMMAND("profile", run, .summary = "Run a command, and say where its time goes",
        .details = "Records with --trace auto, prints the report, and exits with the command's\n"
                   "status. Under mpirun or srun, the whole job gets one report.\n",
        .operands = "-- COMMAND...", .runs_operands = true, .options = options)
