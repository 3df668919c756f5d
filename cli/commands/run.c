#include "cli/command.h"
#include "cli/run/launch.h"

static int run_run(char **command)
{
    return launch_command(command, "trace", NULL);
}

static const struct option_row options[] = {
    {.include = launch_config_option},
    {.include = launch_output_option},
    {.include = launch_trace_option},
    {0},
};

COMMAND("run", run_run, .summary = "Run a command with a collector of its own",
        .details = "Exits with the command's status. Under mpirun or srun, the ranks on a host\n"
                   "share one collector.\n",
        .operands = "-- COMMAND...", .runs_operands = true, .options = options)
