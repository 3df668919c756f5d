#include "cli/run/identity.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/run/ancestry.h"

/* Starts an identity that the next launch may have too. */
#define UNNAMED "unnamed hydra "

static const char *variable(const char *name)
{
    return getenv(name) ?: "";
}

/* Hydra puts no name of the job in the environment. But its proxy on every host has mpiexec's
 * address on its command line. */
static char *hydra_identity(void)
{
    pid_t pid = getppid();

    for (int level = 0; level < MAX_ANCESTORS && pid > 0; level++, pid = ancestry_parent(pid)) {
        size_t size = 0;
        g_autofree char *words = ancestry_file(pid, "cmdline", &size);

        for (size_t at = 0; at < size; at += strlen(words + at) + 1) {
            size_t next = at + strlen(words + at) + 1;

            if (strcmp(words + at, "--control-port") == 0 && next < size)
                return g_strconcat("hydra ", words + next, NULL);
        }
    }
    return NULL;
}

static bool has_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (terminal >= 0)
        close(terminal);
    return terminal >= 0;
}

/* Steps that are started from such a shell inherit its variable, but not its terminal. */
static bool is_in_interactive_shell(void)
{
    const char *task = getenv("SLURM_TASK_PID");

    return getenv("SLURM_PTY_PORT") &&
           (!task || (strtol(task, NULL, 10) != getpid() && has_terminal()));
}

/* In an interactive shell each run is a job of its own, and a step with one task may be one. */
static bool is_parallel_step(void)
{
    return *variable("SLURM_STEP_ID") && strtol(variable("SLURM_STEP_NUM_TASKS"), NULL, 10) > 1 &&
           !is_in_interactive_shell();
}

/* Inner launchers come first: under sbatch, mpirun's ranks inherit steps that differ by host. */
char *identity_of_job(void)
{
    /* With the mark, it comes from an enclosing run and not from the user. */
    if (*variable("CORERING_JOB") && !getenv("CORERING_JOB_MARK") && !getenv("CORERING_DIRECTORY"))
        return g_strdup(variable("CORERING_JOB"));

    char *hydra = getenv("MPI_LOCALNRANKS") ? hydra_identity() : NULL;
    if (hydra)
        return hydra;
    /* Open MPI 4 has only 16 bits for the namespace, but a random key besides. */
    if (getenv("OMPI_COMM_WORLD_RANK"))
        return g_strdup_printf("pmix %s %s", variable("PMIX_NAMESPACE"),
                               variable("OMPI_MCA_orte_precondition_transports"));
    /* A proxy out of sight, as from a container. */
    if (getenv("MPI_LOCALNRANKS") && strtol(variable("PMI_SIZE"), NULL, 10) > 1)
        return g_strdup_printf(UNNAMED "%s %s", variable("SLURM_JOB_ID"), variable("PMI_SIZE"));
    if (is_parallel_step())
        return g_strdup_printf("slurm %s %s.%s %s", variable("SLURM_CLUSTER_NAME"),
                               variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"),
                               variable("SLURM_RESTART_COUNT"));
    if (*variable("PMIX_NAMESPACE") && !*variable("SLURM_STEP_ID"))
        return g_strdup_printf("pmix %s", variable("PMIX_NAMESPACE"));
    return g_uuid_string_random();
}

bool identity_is_made_up(const char *job)
{
    return g_uuid_string_is_valid(job) && strcmp(job, variable("CORERING_JOB")) != 0;
}

long identity_unnamed_rank(const char *job)
{
    return g_str_has_prefix(job, UNNAMED) ? strtol(variable("PMI_RANK"), NULL, 10) : -1;
}

bool identity_is_second_rank(void)
{
    static const char *const names[] = {"PMI_RANK",    "PMIX_RANK",   "FLUX_TASK_RANK",
                                        "PALS_RANKID", "ALPS_APP_PE", "MV2_COMM_WORLD_RANK"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (strcmp(variable(names[i]), "1") == 0)
            return true;
    return false;
}
