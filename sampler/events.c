#include "sampler/events.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/clock.h"

enum { FORMAT_LOST = 1 << 4 }; /* PERF_FORMAT_LOST, which older headers lack. */

static struct perf_event_attr common_attributes(const struct events *events)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .read_format = events->counts_losses ? FORMAT_LOST : 0,
                                    .build_id = events->has_build_ids,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

static int open_event(struct perf_event_attr attributes, int tid, int cpu)
{
    const long fd = syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : (int)fd;
}

/* The kernel wakes the reader when a ring is half full. */
static int open_ring_event(struct events *events, int cpu)
{
    for (;;) {
        const int fd = open_event(common_attributes(events), 0, cpu);

        if (fd != -EINVAL || !events->has_build_ids)
            return fd;
        events->has_build_ids = events->counts_losses;
        events->counts_losses = false;
    }
}

static int explain_refusal(int number, char error[SAMPLER_ERROR_SIZE])
{
    g_autofree char *text = NULL;
    const bool has_setting =
        g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &text, NULL, NULL);
    const long level = has_setting ? strtol(text, NULL, 10) : 0;
    const bool is_filtered = prctl(PR_GET_SECCOMP) > 0;
    const bool is_refusal = number == EACCES || number == EPERM || number == ENOSYS;

    if (is_refusal && level > 2 && (number == EACCES || !is_filtered))
        snprintf(error, SAMPLER_ERROR_SIZE,
                 "perf events are forbidden, because kernel.perf_event_paranoid is %ld; "
                 "`sysctl kernel.perf_event_paranoid=2` lets users sample their own programs",
                 level);
    else if (is_refusal && is_filtered)
        snprintf(error, SAMPLER_ERROR_SIZE,
                 "a seccomp filter forbids perf_event_open; Docker allows it with --cap-add "
                 "PERFMON, and systemd with SystemCallFilter=perf_event_open");
    else if (!has_setting)
        snprintf(error, SAMPLER_ERROR_SIZE, "this kernel has no perf events (CONFIG_PERF_EVENTS)");
    else if (is_refusal)
        snprintf(error, SAMPLER_ERROR_SIZE,
                 "perf events are forbidden although kernel.perf_event_paranoid is %ld, probably "
                 "by SELinux or another security module: %s",
                 level, g_strerror(number));
    else
        snprintf(error, SAMPLER_ERROR_SIZE, "cannot open a perf event: %s", g_strerror(number));
    return is_refusal || !has_setting ? -EACCES : -number;
}

int events_check(char error[SAMPLER_ERROR_SIZE])
{
    const int fd = open_event(common_attributes(&(struct events){0}), 0, -1);

    return fd < 0 ? explain_refusal(-fd, error) : close(fd);
}

static int open_rings(struct events *events, char error[SAMPLER_ERROR_SIZE])
{
    for (int cpu = 0; cpu < events->cpu_count; cpu++) {
        const int fd = open_ring_event(events, cpu);

        if (fd < 0 && fd != -ENODEV)
            return explain_refusal(-fd, error);
        events->ring_fds[cpu] = MAX(fd, -1);
    }
    const int status =
        rings_open(&events->rings, events->ring_fds, events->cpu_count, &events->settings);
    if (status)
        snprintf(error, SAMPLER_ERROR_SIZE, "cannot make the rings for samples: %s",
                 status == -EPERM ? "your other profilers have used up the memory that "
                                    "kernel.perf_event_mlock_kb and `ulimit -l` allow"
                                  : g_strerror(-status));
    return status == -EPERM ? -EACCES : status;
}

int events_open(struct events *events, const struct sampler_settings *settings, int cpu_count,
                char error[SAMPLER_ERROR_SIZE])
{
    *events = (struct events){.settings = *settings,
                              .cpu_count = cpu_count,
                              .ring_fds = g_new(int, cpu_count),
                              .targets = g_array_new(false, false, sizeof(struct pollfd)),
                              .has_build_ids = true,
                              .counts_losses = true};
    memset(events->ring_fds, -1, cpu_count * sizeof(int));
    const int status = open_rings(events, error);
    if (status)
        events_close(events);
    return status;
}

static struct pollfd *target_at(const struct events *events, unsigned at)
{
    return &g_array_index(events->targets, struct pollfd, at);
}

static void close_target(struct events *events, unsigned at)
{
    struct {
        uint64_t value, lost;
    } counts;

    if (read(target_at(events, at)->fd, &counts, sizeof counts) == sizeof counts)
        events->lost_by_closed += counts.lost;
    close(target_at(events, at)->fd);
    g_array_remove_index_fast(events->targets, at);
}

void events_keep_first(struct events *events, unsigned count)
{
    while (events->targets->len > count)
        close_target(events, events->targets->len - 1);
}

void events_close(struct events *events)
{
    events_keep_first(events, 0);
    if (events->rings)
        rings_close(events->rings);
    for (int cpu = 0; cpu < events->cpu_count; cpu++)
        if (events->ring_fds[cpu] >= 0)
            close(events->ring_fds[cpu]);
    g_free(events->ring_fds);
    g_array_unref(events->targets);
}

static struct perf_event_attr target_attributes(const struct events *events, enum events_kind kind)
{
    struct perf_event_attr attributes = common_attributes(events);
    const bool is_deep = kind == EVENTS_DEEP;

    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = SECOND / events->settings.hertz;
    attributes.sample_type = LAYOUT_SAMPLE_TYPE;
    attributes.sample_id_all = 1;
    attributes.sample_regs_user = LAYOUT_REGISTERS;
    attributes.sample_stack_user = is_deep ? LAYOUT_MAX_STACK_SIZE : events->settings.stack_size;
    attributes.inherit = attributes.task = attributes.comm = attributes.comm_exec = !is_deep;
    attributes.mmap = attributes.mmap2 = !is_deep;
    attributes.context_switch = !is_deep && events->settings.switches;
    attributes.enable_on_exec = kind == EVENTS_AT_EXEC && !events->is_paused;
    /* An event that is enabled later can miss a child that is born at that moment. */
    attributes.disabled = kind == EVENTS_AT_EXEC || events->is_paused;
    return attributes;
}

int events_add(struct events *events, int tid, enum events_kind kind)
{
    const unsigned count = events->targets->len;

    for (int cpu = 0; cpu < events->cpu_count; cpu++) {
        if (events->ring_fds[cpu] < 0)
            continue;
        const struct pollfd target = {.fd = open_event(target_attributes(events, kind), tid, cpu)};
        int status = MIN(target.fd, 0);

        if (!status) {
            g_array_append_val(events->targets, target);
            if (ioctl(target.fd, PERF_EVENT_IOC_SET_OUTPUT, events->ring_fds[cpu]) != 0)
                status = -errno;
        }
        if (status) {
            events_keep_first(events, count);
            return status;
        }
    }
    return 0;
}

/* This poll can take a wake-up from the reader, so the rings must be emptied after it. */
void events_close_ended(struct events *events)
{
    if (poll(target_at(events, 0), events->targets->len, 0) <= 0)
        return;
    for (unsigned at = events->targets->len; at--;)
        if (target_at(events, at)->revents & POLLHUP)
            close_target(events, at);
}

void events_pause(struct events *events, bool is_paused)
{
    events->is_paused = is_paused;
    for (unsigned at = 0; at < events->targets->len; at++)
        ioctl(target_at(events, at)->fd, is_paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
              0);
}
