#include <glib.h>
#include <signal.h>

#include "cli/command.h"
#include "cli/run/invitations.h"
#include "cli/run/launch.h"
#include "cli/run/sampling.h"
#include "libtrace/include/units.h"
#include "shm-layout/clock.h"

enum { TEND_EVERY_NS = 50000000 };

static uint64_t duration_ns = UINT64_MAX;

static bool set_duration(void *ns, const char *name, const char *text, char error[TRACE_ERROR_SIZE])
{
    char problem[TRACE_ERROR_SIZE] = "expected more than no time";

    return (units_parse_duration(text, ns, problem) && *(uint64_t *)ns) ||
           trace_fail(error, "--%s '%s': %.200s", name, text, problem);
}

static pid_t parse_pid(const char *text)
{
    guint64 pid = 0;

    g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT32, &pid, NULL);
    return (pid_t)pid;
}

static int add_all(struct lease *lease, char **pids)
{
    for (; *pids; pids++) {
        g_autofree char *why = NULL;

        if (sampling_add(lease, SHM_SAMPLE_TREE, parse_pid(*pids), 0, true, &why) ==
            SAMPLING_FAILED)
            return command_fail("%s", why);
    }
    return EXIT_DONE;
}

static GPtrArray *invite_all(const struct lease *lease, char **pids)
{
    const size_t count = g_strv_length(pids);
    pid_t *numbers = g_new(pid_t, count);

    for (size_t i = 0; i < count; i++)
        numbers[i] = parse_pid(pids[i]);
    GPtrArray *invitations = invitations_send(lease->name, numbers, count);
    g_free(numbers);
    return invitations;
}

static void watch(struct lease *lease, const sigset_t *endings)
{
    const uint64_t start = shm_read_ns(CLOCK_MONOTONIC);

    if (duration_ns == UINT64_MAX)
        command_warn("sampling until the job ends; Ctrl-C stops sooner");
    for (uint64_t passed = 0; passed < duration_ns && sampling_has_programs(lease);
         passed = shm_read_ns(CLOCK_MONOTONIC) - start) {
        const struct timespec wait = {0, (long)MIN(duration_ns - passed, TEND_EVERY_NS)};

        if (sigtimedwait(endings, NULL, &wait) > 0)
            return;
        lease_tend(lease);
    }
}

static int attach(char **pids, const char *directory)
{
    struct lease lease = {.directory = directory, .config = launch_options.config};
    struct sigaction on_hangup;
    sigset_t endings;

    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    /* Not under nohup. */
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    signal(SIGCHLD, SIG_DFL);

    int status = lease_take(&lease);
    if (status)
        return status;
    status = add_all(&lease, pids);
    if (!status) {
        G_GNUC_UNUSED g_autoptr(GPtrArray) invitations = invite_all(&lease, pids);

        watch(&lease, &endings);
    }
    if (!status && (!lease_is_usable(&lease) || lease.session->segment.header->sampler.has_failed))
        status = command_fail("the recording ended early");
    lease_end(&lease);
    return status;
}

static int run(char **pids)
{
    g_autofree char *directory = NULL;

    if (!*pids)
        return command_misuse("give the id of a process");
    for (char **pid = pids; *pid; pid++)
        if (!parse_pid(*pid))
            return command_misuse("\"%s\" is not the id of a process", *pid);
    const int status = launch_choose_folder("trace", &directory);
    if (status)
        return status;
    g_autofree char *obstacle = sampling_obstacle(pids);
    return obstacle ? command_fail("%s", obstacle) : attach(pids, directory);
}

static const struct option_row options[] = {
    {.include = launch_config_option},
    {.include = launch_output_option},
    {"for", 0, "T", .set = set_duration, .target = &duration_ns,
     .help = "stop after this long, such as 10s"},
    {0},
};

COMMAND("attach", run, .summary = "Record processes that are already running",
        .details =
            "Samples all their threads and children. Those that use the API record their\n"
            "events too, unless another collector has them. It ends on Ctrl-C, after the time\n"
            "given, or when they all have ended, and leaves them as they were.\n",
        .operands = "PID...", .options = options)
