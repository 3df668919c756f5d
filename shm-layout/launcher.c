#include "shm-layout/launcher.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm-layout/text.h"

/* -1 unless the text is a number. */
static int number_of(const char *text)
{
    size_t digits = text ? strspn(text, "0123456789") : 0;
    int number = 0;

    if (digits == 0 || digits > 9 || text[digits])
        return -1;
    while (*text)
        number = number * 10 + (*text++ - '0');
    return number;
}

static int number_in(const char *variable)
{
    return number_of(secure_getenv(variable));
}

int launcher_rank_in(const char *(*value_of)(const char *variable, void *context), void *context)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                            "MV2_COMM_WORLD_RANK", "SLURM_PROCID"};
    /* A batch script has SLURM_PROCID too, but is not a step. */
    size_t count = sizeof variables / sizeof *variables - !value_of("SLURM_STEP_ID", context);
    int rank = -1;

    for (size_t i = 0; i < count && rank < 0; i++)
        rank = number_of(value_of(variables[i], context));
    return rank;
}

static const char *own_value(const char *variable, void *unused)
{
    (void)unused;
    return secure_getenv(variable);
}

int launcher_rank(void)
{
    return launcher_rank_in(own_value, NULL);
}

/* FNV-1a, with the text's end, and never 0. */
static uint32_t add_text(uint32_t hash, const char *text)
{
    text = text ? text : "";
    do
        hash = (hash ^ (unsigned char)*text) * 16777619;
    while (*text++);
    return hash ? hash : 1;
}

static uint32_t job_from(const char *first, const char *second, const char *third)
{
    return add_text(add_text(add_text(2166136261, first), second), third);
}

static const char *option_in(const char *words, size_t size, const char *option)
{
    for (size_t at = 0; at < size; at += strlen(words + at) + 1)
        if (strcmp(words + at, option) == 0 && at + strlen(option) + 1 < size)
            return words + at + strlen(option) + 1;
    return NULL;
}

/* Hydra puts no name of the job in the environment. But the other end of PMI_FD is its proxy, whose
 * command line has mpiexec's address, and a number for each world that is spawned. */
static uint32_t job_from_hydra(void)
{
    static char words[4096]; /* One thread attaches at a time. */
    struct ucred proxy;
    socklen_t length = sizeof proxy;
    char path[32];

    if (getsockopt(number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &proxy, &length) != 0)
        return 0;
    strcpy(shm_put_decimal(stpcpy(path, "/proc/"), (uint32_t)proxy.pid), "/cmdline");

    /* Adapters may stand in for libc's own. */
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    long size = syscall(SYS_read, fd, words, sizeof words - 1);
    syscall(SYS_close, fd);

    const char *address = size > 0 ? option_in(words, size, "--control-port") : NULL;
    return address ? job_from("hydra", address, option_in(words, size, "--pgid")) : 0;
}

/* The shell of `srun --pty`, in which each command is a job. Steps that are started from it inherit
 * its variable, but not its terminal. */
static bool is_in_interactive_shell(void)
{
    const char *job_of_run = secure_getenv("CORERING_JOB") ?: "";
    int task = number_in("SLURM_TASK_PID");

    if (!secure_getenv("SLURM_PTY_PORT") || task == getpid() ||
        strncmp(job_of_run, "slurm ", strlen("slurm ")) == 0)
        return false;
    long terminal = syscall(SYS_openat, AT_FDCWD, "/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (terminal >= 0)
        syscall(SYS_close, terminal);
    return terminal >= 0 || task < 0;
}

/* A job that is requeued keeps its id, and numbers its steps anew. */
static uint32_t job_from_step(const char *namespace)
{
    const uint32_t step = namespace ? job_from("pmix", namespace, NULL)
                                    : job_from("slurm", secure_getenv("SLURM_JOB_ID"),
                                               secure_getenv("SLURM_STEP_ID"));

    return add_text(step, secure_getenv("SLURM_RESTART_COUNT"));
}

/* Inner launchers come first: under sbatch, mpirun's ranks inherit steps that differ by host. */
uint32_t launcher_job(void)
{
    const char *namespace = secure_getenv("PMIX_NAMESPACE");
    const char *name = secure_getenv("CORERING_JOB"), *mark = secure_getenv("CORERING_JOB_MARK");

    /* With the mark, the name comes from `corering run`, whose command may launch several jobs. */
    if (name && *name && !mark)
        return job_from("name", name, NULL);
    if (secure_getenv("MPI_LOCALNRANKS"))
        return job_from_hydra();
    /* Open MPI 4 has only 16 bits for the namespace, but a random key besides. Slurm gives one to
     * any step, even to a shell. */
    if (namespace && strncmp(namespace, "slurm.", strlen("slurm.")) != 0)
        return job_from("pmix", namespace, secure_getenv("OMPI_MCA_orte_precondition_transports"));
    if (secure_getenv("SLURM_STEP_ID") && number_in("SLURM_STEP_NUM_TASKS") > 1 &&
        !is_in_interactive_shell())
        return job_from_step(namespace);
    /* Readers know any other run by its session. */
    return name && mark && strcmp(mark, "joined") == 0 ? job_from("name", name, NULL) : 0;
}
