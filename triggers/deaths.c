#include "triggers/deaths.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* PIDFD_GET_INFO, as of Linux 6.15. */
struct pid_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
};
#define GET_PID_FACTS _IOWR(0xFF, 11, struct pid_facts)
#define PID_FACTS_EXIT (1u << 3)

/* Fields of /proc/PID/stat. */
enum { STAT_STATE = 3, STAT_PARENT = 4, STAT_EXIT_STATUS = 52 };
enum { UNKNOWN = -1 };

/* A process that is still there after this long has called exec. */
#define PATIENCE_US (5 * G_USEC_PER_SEC)

struct life {
    const struct trace_process *process;
    int pidfd; /* Or -1. */
    int64_t ended_ns, noticed_us;
};

struct deaths {
    struct incidents *incidents;
    struct replay *replay;
    uint32_t processes_seen;
    GHashTable *living; /* By process. */
    GPtrArray *ending;
};

static char **stat_fields(int32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid), *text = NULL;
    const char *name_end = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;

    return g_strsplit(name_end ? name_end + 2 : "", " ", -1);
}

static int stat_number(char **fields, unsigned field)
{
    return g_strv_length(fields) > field - STAT_STATE
               ? (int)g_ascii_strtoll(fields[field - STAT_STATE], NULL, 10)
               : UNKNOWN;
}

/* The parent tells it from a stranger with its pid, as in another pid namespace. */
static int open_pidfd(const struct trace_process *process)
{
    const int pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    g_auto(GStrv) fields = pidfd < 0 ? NULL : stat_fields(process->pid);

    if (pidfd < 0 || stat_number(fields, STAT_PARENT) == process->parent_pid)
        return pidfd;
    close(pidfd);
    return -1;
}

/* /proc has the status until the parent takes it, and the pidfd from then on. */
static int exit_status(const struct life *life)
{
    g_auto(GStrv) fields = stat_fields(life->process->pid);
    struct pid_facts facts = {.mask = PID_FACTS_EXIT};

    if (ioctl(life->pidfd, GET_PID_FACTS, &facts) == 0 && facts.mask & PID_FACTS_EXIT)
        return facts.status;
    /* 0 is also what /proc shows to those who may not know. */
    return fields[0] && *fields[0] == 'Z' ? stat_number(fields, STAT_EXIT_STATUS) ?: UNKNOWN
                                          : UNKNOWN;
}

static void free_life(void *pointer)
{
    struct life *life = pointer;

    if (life->pidfd >= 0)
        close(life->pidfd);
    g_free(life);
}

static void meet_processes(struct deaths *deaths)
{
    const struct trace_reader *reader = replay_reader(deaths->replay);
    struct trace_summary summary;

    trace_summarize(reader, &summary);
    while (deaths->processes_seen < summary.process_count) {
        const struct trace_process *process = trace_process_at(reader, deaths->processes_seen++);
        struct life *life = g_new(struct life, 1);

        *life = (struct life){process, process->pid > 0 ? open_pidfd(process) : -1, 0, 0};
        g_hash_table_insert(deaths->living, (void *)process, life);
    }
}

static void on_exit_of_thread(void *context, struct replay_thread *thread,
                              const struct trace_event *event)
{
    struct deaths *deaths = context;
    const struct trace_process *process = event->thread->process;

    (void)thread;
    if (event->args[0].u)
        return;
    if (process->index >= deaths->processes_seen)
        meet_processes(deaths);

    struct life *life = g_hash_table_lookup(deaths->living, process);
    if (!life)
        return;
    g_hash_table_steal(deaths->living, process);
    life->ended_ns = event->time_ns;
    life->noticed_us = g_get_monotonic_time();
    g_ptr_array_add(deaths->ending, life);
}

static bool has_ended(const struct life *life)
{
    return poll(&(struct pollfd){life->pidfd, POLLIN, 0}, 1, 0) > 0;
}

/* Returns false if it is too early to tell. */
static bool judge(const struct deaths *deaths, const struct life *life)
{
    const struct trace_process *process = life->process;
    const struct trace_extent when = {life->ended_ns, life->ended_ns};

    if (life->pidfd >= 0 && !has_ended(life))
        return g_get_monotonic_time() - life->noticed_us > PATIENCE_US;

    const int status = life->pidfd < 0 ? UNKNOWN : exit_status(life);
    if (status == UNKNOWN)
        incidents_add(deaths->incidents, "signal", when,
                      g_strdup_printf("%s (pid %d) ended without calling exit, perhaps by a signal",
                                      process->command, process->pid));
    else if (WIFSIGNALED(status))
        incidents_add(deaths->incidents, "signal", when,
                      g_strdup_printf("%s (pid %d) died by signal %d (%s)", process->command,
                                      process->pid, WTERMSIG(status), strsignal(WTERMSIG(status))));
    return true;
}

/* One that has ended well needs no descriptor, and no entry. */
static gboolean is_of_no_concern(void *process, void *pointer, void *context)
{
    const struct life *life = pointer;
    const int status = life->pidfd >= 0 && has_ended(life) ? exit_status(life) : UNKNOWN;

    (void)process, (void)context;
    return status != UNKNOWN && !WIFSIGNALED(status);
}

void deaths_tend(struct deaths *deaths)
{
    meet_processes(deaths);
    g_hash_table_foreach_remove(deaths->living, is_of_no_concern, NULL);
    for (guint i = 0; i < deaths->ending->len;) {
        if (judge(deaths, deaths->ending->pdata[i]))
            g_ptr_array_remove_index(deaths->ending, i);
        else
            i++;
    }
}

struct deaths *deaths_new(struct incidents *incidents, struct replay *replay)
{
    struct deaths *deaths = g_new(struct deaths, 1);

    *deaths =
        (struct deaths){incidents, replay, 0, g_hash_table_new_full(NULL, NULL, NULL, free_life),
                        g_ptr_array_new_with_free_func(free_life)};
    replay_add(replay, &(struct replay_consumer){.context = deaths,
                                                 .types = REPLAY_BIT(TRACE_THREAD_EXIT),
                                                 .event = on_exit_of_thread});
    return deaths;
}

void deaths_free(struct deaths *deaths)
{
    if (!deaths)
        return;
    deaths_tend(deaths);
    g_hash_table_unref(deaths->living);
    g_ptr_array_unref(deaths->ending);
    g_free(deaths);
}
