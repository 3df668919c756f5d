#include "cli/run/launch.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/collector.h"
#include "cli/command.h"
#include "cli/run/adapters.h"
#include "cli/run/job.h"
#include "cli/run/sampling.h"
#include "cli/run/witness.h"
#include "sampler/orders.h"
#include "shm-layout/address.h"
#include "shm-layout/launcher.h"

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127, TEND_EVERY_NS = 250000000 };

struct launch_options launch_options;

struct launch {
    char **command, **environment;
    sigset_t caught, original_mask;
    struct sigaction original_on_child;
    struct witness witness;
    bool has_started, was_interrupted;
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

/* The child calls exec once it gets a byte from `*gate`, and ends if that is closed instead. */
static pid_t start_command(const struct launch *launch, int *gate)
{
    int ends[2];
    char go, own_name[16];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    /* The sampler meets the child before its exec, and must not take it for a program of ours. */
    g_autofree char *name = g_path_get_basename(launch->command[0]);
    prctl(PR_GET_NAME, own_name);
    prctl(PR_SET_NAME, name);
    pid_t pid = fork();
    if (pid != 0)
        prctl(PR_SET_NAME, own_name);
    close(ends[pid == 0 ? 1 : 0]);
    *gate = ends[1];
    if (pid != 0)
        return pid;
    if (TEMP_FAILURE_RETRY(read(ends[0], &go, 1)) != 1)
        _exit(EXIT_FAILED);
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

static void tell_of_job(struct launch *launch, const struct lease *lease)
{
    g_autofree char *mark = job_mark(lease->job);
    const bool is_named_by_user =
        g_strcmp0(getenv("CORERING_JOB"), lease->job) == 0 && !getenv("CORERING_JOB_MARK");
    char address[SHM_ADDRESS_SIZE], **environment = launch->environment;

    environment = g_environ_setenv(environment, "CORERING_SESSION", lease->name, TRUE);
    environment = g_environ_setenv(environment, "CORERING_JOB", lease->job, TRUE);
    if (lease->has_joined) {
        environment = g_environ_unsetenv(environment, "CORERING_DIRECTORY");
        /* See launcher_job() in shm-layout/launcher.c. */
        if (!is_named_by_user)
            environment = g_environ_setenv(environment, "CORERING_JOB_MARK", "joined", TRUE);
    } else {
        environment = g_environ_setenv(environment, "CORERING_DIRECTORY", lease->absolute, TRUE);
        environment = g_environ_setenv(environment, "CORERING_JOB_MARK", mark, TRUE);
    }
    if (shm_address_of(lease->session->fd, address))
        environment = g_environ_setenv(environment, SHM_ADDRESS_VARIABLE, address, TRUE);
    launch->environment = environment;
}

static bool wants_samples(void)
{
    return launch_options.adapters & (TRACE_CPU | TRACE_AUTO);
}

/* What libcorering will find in the command. */
static uint32_t job_of(const struct launch *launch)
{
    char **own = environ;

    environ = launch->environment;
    const uint32_t job = launcher_job();
    environ = own;
    return job;
}

/* `cpu` must work, and `auto` does what it can. Returns whether the command may start. */
static bool have_sampled(struct lease *lease, pid_t pid, uint32_t job)
{
    const bool must = launch_options.adapters & TRACE_CPU;
    g_autofree char *why = NULL;

    if (!wants_samples())
        return true;
    if (!sampling_is_installed()) {
        if (lease->is_first)
            command_warn("going on without samples: " SAMPLER_MISSING);
        return true;
    }
    const enum sampling_outcome outcome =
        sampling_add(lease, SHM_SAMPLE_AT_EXEC, pid, job, must, &why);
    if (outcome == SAMPLING_FAILED)
        command_warn("%s: %s", must ? "--trace cpu" : "going on without samples", why);
    else if (outcome == SAMPLING_WITHOUT_STACKS && lease->is_first)
        command_warn(SAMPLER_WITHOUT_STACKS "%s", why);
    return outcome != SAMPLING_FAILED || !must;
}

static int run_command(struct launch *launch, struct lease *lease)
{
    int gate = -1;

    if (wants_samples() && sampling_is_installed())
        sampling_prepare(lease, SHM_SAMPLE_AT_EXEC);
    const pid_t pid = start_command(launch, &gate);
    if (pid < 0)
        return command_fail("cannot fork: %s", strerror(errno));
    witness_start(&launch->witness);
    const bool may_start = have_sampled(lease, pid, lease->has_joined ? job_of(launch) : 0);
    if (may_start)
        send(gate, "", 1, MSG_NOSIGNAL);
    close(gate);
    const int status = supervise(launch, lease, pid);
    witness_stop(&launch->witness);
    launch->has_started = may_start;
    return status;
}

static int trace_command(struct launch *launch, const char *directory, launch_sequel *sequel)
{
    struct lease lease = {.directory = directory, .config = launch_options.config};

    catch_signals(launch);
    int status = launch_options.joins
                     ? lease_join(&lease, launch_options.session ?: shm_current_session())
                     : lease_take(&lease);
    if (status != EXIT_DONE)
        return status;
    tell_of_job(launch, &lease);
    status = run_command(launch, &lease);
    sampling_catch_up(&lease);

    const enum lease_outcome outcome = lease_end(&lease);
    if (outcome == LEASE_CLOSED && launch->has_started)
        adapters_explain(launch_options.adapters, lease.place, launch->command);
    if (outcome == LEASE_SHARED || !launch->has_started || !sequel)
        return status;
    /* What was meant for the command must not end the sequel, but a new ^C may. */
    while (sigtimedwait(&launch->caught, NULL, &(struct timespec){0}) > 0)
        continue;
    sigdelset(&launch->caught, SIGPIPE);
    sigprocmask(SIG_UNBLOCK, &launch->caught, NULL);
    const int sequel_status = sequel(lease.place);
    return status ?: sequel_status;
}

static int check_sampling(void)
{
    g_autofree char *obstacle =
        launch_options.adapters & TRACE_CPU ? sampling_obstacle((char *[]){NULL}) : NULL;

    return obstacle ? command_fail("--trace cpu: %s", obstacle) : EXIT_DONE;
}

int launch_choose_folder(const char *usual, char **directory)
{
    if (launch_options.directory && !*launch_options.directory)
        return command_misuse("-o needs a folder");
    if (!launch_options.directory && launch_options.config && usual)
        return collector_directory(launch_options.config, directory);
    *directory = g_strdup(launch_options.directory ?: usual);
    return EXIT_DONE;
}

int launch_command(char **command, const char *usual_folder, launch_sequel *sequel)
{
    g_autofree char *directory = NULL;

    if (!*command)
        return command_misuse("give a command to run");

    struct launch launch = {.command = command, .environment = g_get_environ()};
    int status = launch_choose_folder(usual_folder, &directory) ?: check_command(command[0]);
    if (!status)
        status = adapters_prepare(launch_options.adapters, command[0], &launch.environment);
    if (!status)
        status = check_sampling() ?: trace_command(&launch, directory, sequel);
    g_strfreev(launch.environment);
    /* A shell leaves its script or loop on ^C only if its child died of that signal. */
    return launch.was_interrupted ? EXIT_BY_SIGNAL(SIGINT) : status;
}

const struct option_row launch_config_option[] = {
    {"config", 'c', "FILE", .text = &launch_options.config, .help = "settings in YAML"},
    {0},
};

const struct option_row launch_output_option[] = {
    {"output", 'o', "DIR", .text = &launch_options.directory,
     .help = "a new trace folder (default: the config's, else trace)"},
    {0},
};

const struct option_row launch_trace_option[] = {
    {"trace", 0, "LIST", .set = adapters_add, .target = &launch_options.adapters,
     .choices = adapter_choices,
     .help = "also record these, without changing the program; put commas between them:"},
    {0},
};
