#include <errno.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/doctor/checks.h"
#include "cli/run/sampling.h"
#include "sampler/orders.h"
#include "shm-layout/clock.h"

#define SANDBOX_ADVICE(calls) "Allow " calls " in the seccomp profile of the container or service."

/* Weak, because glibc before 2.35 lacks it. */
extern const unsigned int __rseq_size __attribute__((weak));

/* Empty if the file cannot be read. */
static char *read_setting(const char *path)
{
    char *text;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

static long read_number(const char *path)
{
    g_autofree char *text = read_setting(path);

    return strtol(text, NULL, 10);
}

struct diagnosis check_clock(void)
{
    char current[64];
    g_autofree char *available = read_setting(SHM_CLOCKSOURCE_FOLDER "available_clocksource");
    g_auto(GStrv) choices = g_strsplit(available, " ", -1);

    if (shm_counter_is_trusted(current))
        return DIAGNOSIS(HEALTH_OK, NULL, "events are stamped by the CPU's counter (%s)", current);
    if (!*current)
        return DIAGNOSIS(HEALTH_WARNING, "Mount /sys, so that the kernel's choice can be read.",
                         "the clock source is unknown, so each event calls clock_gettime");
    return DIAGNOSIS(HEALTH_WARNING,
                     g_strv_contains((const char *const *)choices, SHM_COUNTER_CLOCKSOURCE)
                         ? "As root: echo " SHM_COUNTER_CLOCKSOURCE " >" SHM_CLOCKSOURCE_FOLDER
                           "current_clocksource"
                         : "The kernel does not trust the CPU's counter; `dmesg | grep -i "
                           "clocksource` says why. "
                           "Give a virtual machine an invariant TSC.",
                     "the clock source is %s, so each event calls clock_gettime", current);
}

struct diagnosis check_rseq(void)
{
    const char *loss = "so an event costs two or three times as much";

    if (&__rseq_size && __rseq_size)
        return DIAGNOSIS(HEALTH_OK, NULL, "threads write to their core's ring without a lock");
    /* A kernel that has the call objects to the missing area. */
    if (syscall(SYS_rseq, NULL, 0, 0, 0) == 0 || errno != EINVAL)
        return DIAGNOSIS(HEALTH_WARNING,
                         SANDBOX_ADVICE("rseq") " It needs Linux 4.18, and is missing under "
                                                "valgrind and qemu-user.",
                         "the kernel refused it, %s", loss);
    if (g_strcmp0(getenv("CORERING_OWN_RSEQ"), "0") == 0)
        return DIAGNOSIS(HEALTH_WARNING, "Unset CORERING_OWN_RSEQ.",
                         "glibc does not register it and corering may not, %s", loss);
    return DIAGNOSIS(HEALTH_OK, NULL, "glibc does not register it, so corering does");
}

/* Returns 0 or an errno. A filter may allow the set-up and still forbid the call that submits. */
static int try_io_uring(void)
{
    struct io_uring_params parameters = {0};
    int fd = (int)syscall(SYS_io_uring_setup, 1, &parameters);

    if (fd < 0)
        return errno;

    int error = syscall(SYS_io_uring_enter, fd, 0, 0, 0, NULL, 0) < 0 ? errno : 0;

    close(fd);
    /* This feature came with plain writes, in Linux 5.6. */
    return error ?: parameters.features & IORING_FEAT_RW_CUR_POS ? 0 : ENOSYS;
}

struct diagnosis check_io_uring(void)
{
    int error = try_io_uring();
    const char *advice = SANDBOX_ADVICE("io_uring_setup, io_uring_enter and io_uring_register");

    if (!error)
        return DIAGNOSIS(HEALTH_OK, NULL, "the collector can drain while it writes");
    if (error == ENOSYS)
        advice = "Use Linux 5.6 or later, built with io_uring, and no sandbox that hides it.";
    else if (error == ENOMEM)
        advice = "Raise the limit on locked memory (ulimit -l).";
    else if (read_number("/proc/sys/kernel/io_uring_disabled") > 0)
        advice = "As root: sysctl kernel.io_uring_disabled=0";
    return DIAGNOSIS(HEALTH_WARNING, advice, "%s, so the collector writes with pwrite",
                     g_strerror(error));
}

/* PAPI gives one error for several causes, so ask the kernel itself. */
static const char *counter_advice(void)
{
    struct perf_event_attr cycles = {
        .size = sizeof cycles,
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    g_autofree char *obstacle = sampling_obstacle((char *[]){NULL});

    if (g_strcmp0(obstacle, SAMPLER_KILLED_BY_FILTER) == 0)
        return SANDBOX_ADVICE("perf_event_open");
    int fd = (int)syscall(SYS_perf_event_open, &cycles, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd >= 0) {
        close(fd);
        return "The kernel counts cycles, but PAPI fails to: `corering counters PAPI_TOT_CYC` says "
               "why.";
    }
    if (errno != EACCES && errno != EPERM && errno != ENOSYS)
        return "The kernel sees no counting hardware. In a virtual machine, turn on its virtual "
               "PMU.";
    return read_number("/proc/sys/kernel/perf_event_paranoid") > 2
               ? "As root: sysctl kernel.perf_event_paranoid=2"
               : SANDBOX_ADVICE("perf_event_open");
}

struct diagnosis check_counters(void)
{
    const char *probe = "lib/corering/probe-counters";
    g_autofree char *path = command_installed_path(probe), *errors = NULL, *ignored = NULL;

    if (access(path, F_OK) != 0)
        return DIAGNOSIS(HEALTH_WARNING, "Install libpapi-dev, and build corering again.",
                         "this corering was built without PAPI");

    const bool has_cycles =
        run_installed(probe, (const char *[]){"all", "PAPI_TOT_CYC", NULL}, &errors);
    const char *limit = strstr(errors, "libpfm4")
                            ? ". PAPI does not know this CPU, so they are the kernel's generic ones"
                            : "";

    if (has_cycles)
        return DIAGNOSIS(HEALTH_OK, NULL,
                         "hardware counters work; `corering counters` lists them%s", limit);
    if (strstr(errors, "libpapi.so"))
        return DIAGNOSIS(HEALTH_WARNING, "Install that version of PAPI, or load its module.", "%s",
                         errors);

    bool some = run_installed(probe, (const char *[]){"all", "perf::TASK-CLOCK", NULL}, &ignored);

    return DIAGNOSIS(HEALTH_WARNING, counter_advice(), "%s%s",
                     some ? "only software counters work; `corering counters` lists them"
                          : "neither hardware nor software counters work",
                     some ? limit : "");
}
