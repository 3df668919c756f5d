#include "cli/command.h"
#include "cli/run/launch.h"

static int run_run(char **command)
{
    if (launch_options.joins && (launch_options.config || launch_options.directory))
        return command_misuse("with --join, the running collector has the config and the folder");
    if (launch_options.session && !launch_options.joins)
        return command_misuse("--session needs --join");
    return launch_command(command, "trace", NULL);
}

static const struct option_row options[] = {
    {.include = launch_config_option},
    {.include = launch_output_option},
    {.include = launch_trace_option},
    {"join", 0, .flag = &launch_options.joins,
     .help = "record with the collector that is already running"},
    {"session", 's', "NAME", .text = &launch_options.session,
     .help = "the one to join (default: $CORERING_SESSION, else default)"},
    {0},
};

COMMAND("run", run_run, .summary = "Run a command and record it",
        .details =
            "Starts a collector of its own, unless --join is given. Under mpirun or srun, the\n"
            "ranks on a host share it. Exits with the command's status.\n",
        .operands = "-- COMMAND...", .runs_operands = true, .options = options)
