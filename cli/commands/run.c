#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/collector.h"
#include "cli/command.h"
#include "cli/run/adapters.h"
#include "cli/run/job.h"
#include "cli/run/lease.h"
#include "cli/run/witness.h"
#include "shm-layout/address.h"

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127, TEND_EVERY_NS = 250000000 };

static struct {
    const char *config, *directory;
    unsigned adapters;
} given;

struct launch {
    char **command, **environment;
    sigset_t caught, original_mask;
    struct sigaction original_on_child;
    struct witness witness;
    bool was_interrupted;
};

/* Job control is left alone, so that ^Z stops us along with the command. */
static void catch_signals(struct launch *launch)
{
    static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL};

    sigfillset(&launch->caught);
    for (size_t i = 0; i < G_N_ELEMENTS(left_alone); i++)
        sigdelset(&launch->caught, left_alone[i]);
    sigprocmask(SIG_BLOCK, &launch->caught, &launch->original_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &launch->original_on_child);
}

static pid_t start_command(const struct launch *launch)
{
    pid_t pid = fork();

    if (pid != 0)
        return pid;
    sigaction(SIGCHLD, &launch->original_on_child, NULL);
    sigprocmask(SIG_SETMASK, &launch->original_mask, NULL);
    execvpe(launch->command[0], launch->command, launch->environment);
    int error = errno;
    command_warn("cannot run %s: %s", launch->command[0], strerror(error));
    _exit(error == ENOENT ? NOT_FOUND : NOT_EXECUTABLE);
}

static int supervise(struct launch *launch, struct lease *lease, pid_t command)
{
    for (int status;;) {
        siginfo_t signal;

        if (waitpid(command, &status, WNOHANG) == command) {
            launch->was_interrupted = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
            /* As the shell would have said, had it been the parent. */
            if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGPIPE)
                command_warn("%s: %s%s", launch->command[0], strsignal(WTERMSIG(status)),
                             WCOREDUMP(status) ? " (core dumped)" : "");
            return exit_status_of(status);
        }
        int number = sigtimedwait(&launch->caught, &signal, &(struct timespec){0, TEND_EVERY_NS});
        /* What the terminal sends, or is sent to the whole job, the command has had as well. */
        if (number > 0 && number != SIGCHLD && signal.si_code <= 0 && signal.si_pid != command &&
            signal.si_pid != getpid() &&
            !(witness_got(&launch->witness, number) && getpgid(command) == getpgrp()))
            kill(command, number);
        else
            lease_tend(lease);
    }
}

/* Found out before there is a folder that would refuse the next try. */
static int check_command(const char *name)
{
    g_autofree char *found = g_find_program_in_path(name);

    if (found)
        return EXIT_DONE;
    bool exists = strchr(name, '/') && access(name, F_OK) == 0;
    command_warn("cannot run %s: %s", name, exists ? "it is not executable" : "not found");
    return exists ? NOT_EXECUTABLE : NOT_FOUND;
}

static int trace_command(struct launch *launch, const char *directory)
{
    g_autofree char *job = job_identity();
    bool is_first;

    if (!job_claim_folder(directory, job, &is_first))
        return EXIT_FAILED;
    g_autofree char *absolute = realpath(directory, NULL);
    if (!absolute)
        return command_fail("%s: %s", directory, strerror(errno));
    g_autofree char *session = job_session(absolute, job);
    struct lease lease = {.name = session, .directory = directory, .config = given.config};

    catch_signals(launch);
    int status = lease_take(&lease);
    if (status != EXIT_DONE) {
        if (is_first)
            job_unclaim_folder(directory, job);
        return status;
    }
    launch->environment = g_environ_setenv(launch->environment, "CORERING_SESSION", session, TRUE);
    launch->environment = g_environ_setenv(launch->environment, "CORERING_JOB", job, TRUE);
    launch->environment =
        g_environ_setenv(launch->environment, "CORERING_DIRECTORY", absolute, TRUE);
    g_autofree char *mark = job_mark(job);
    launch->environment = g_environ_setenv(launch->environment, "CORERING_JOB_MARK", mark, TRUE);
    char address[SHM_ADDRESS_SIZE];
    if (shm_address_of(lease.session->fd, address))
        launch->environment =
            g_environ_setenv(launch->environment, SHM_ADDRESS_VARIABLE, address, TRUE);
    pid_t pid = start_command(launch);
    witness_start(&launch->witness);
    status =
        pid < 0 ? command_fail("cannot fork: %s", strerror(errno)) : supervise(launch, &lease, pid);
    witness_stop(&launch->witness);
    if (lease_end(&lease))
        adapters_explain(given.adapters, lease.place, launch->command);
    return status;
}

static int run_run(char **command)
{
    g_autofree char *configured = NULL;
    int status;

    if (!*command)
        return command_misuse("give a command to run");
    if (given.directory && !*given.directory)
        return command_misuse("-o needs a folder");
    if (!given.directory && given.config &&
        (status = collector_directory(given.config, &configured)))
        return status;

    struct launch launch = {.command = command, .environment = g_get_environ()};
    status = check_command(command[0]) ?: adapters_prepare(given.adapters, &launch.environment);
    if (!status)
        status = trace_command(&launch, given.directory ?: configured ?: "trace");
    g_strfreev(launch.environment);
    /* A shell leaves its script or loop on ^C only if its child died of that signal. */
    return launch.was_interrupted ? EXIT_BY_SIGNAL(SIGINT) : status;
}

static const struct option_row options[] = {
    {"config", 'c', "FILE", .text = &given.config, .help = "settings in YAML"},
    {"output", 'o', "DIR", .text = &given.directory,
     .help = "a new trace folder (default: the config's, else trace)"},
    {"trace", 0, "LIST", .set = adapters_add, .target = &given.adapters, .choices = adapter_choices,
     .help = "also record these, without changing the program; put commas between them:"},
    {0},
};

COMMAND("run", run_run, .summary = "Run a command with a collector of its own",
        .details = "Exits with the command's status. Under mpirun or srun, the ranks on a host\n"
                   "share one collector.\n",
        .operands = "-- COMMAND...", .runs_operands = true, .options = options)
