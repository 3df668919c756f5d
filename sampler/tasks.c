#include "sampler/tasks.h"

#include <unistd.h>

#include "sampler/clock.h"

#define TELL(tasks, fact, ...)                                                                     \
    (tasks)->sink->fact((tasks)->sink->context, (tasks)->now, __VA_ARGS__)

static void free_process(void *value)
{
    struct process *process = value;

    jit_clear(&process->jit);
    g_array_unref(process->ranges);
    g_free(process->command);
    g_free(process);
}

void tasks_init(struct tasks *tasks, const struct sink *sink, bool tells_states, int cpu_count)
{
    *tasks = (struct tasks){sink,
                            tells_states,
                            cpu_count,
                            clock_read(CLOCK_MONOTONIC),
                            g_hash_table_new_full(NULL, NULL, NULL, free_process),
                            g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            false};
}

GList *tasks_threads(const struct tasks *tasks)
{
    return g_hash_table_get_values(tasks->threads);
}

void tasks_free(struct tasks *tasks)
{
    g_autoptr(GList) threads = tasks_threads(tasks);

    for (GList *link = threads; link; link = link->next)
        TELL(tasks, thread_exit, &((struct thread *)link->data)->facts, true);
    g_hash_table_destroy(tasks->threads);
    g_hash_table_destroy(tasks->processes);
}

/* We read /proc later than things happen. By then the id may belong to a newer thread. */
static bool read_thread(const struct tasks *tasks, int pid, int tid, struct proc_thread *seen)
{
    return proc_read_thread(pid, tid, seen) &&
           proc_ticks_to_ns(seen->start_ticks) <= clock_convert(CLOCK_BOOTTIME, tasks->now);
}

static void set_command(struct process *process, const char *name, char *command)
{
    g_strlcpy(process->name, name, sizeof process->name);
    g_free(process->command);
    process->command = command ?: g_strdup(name);
    process->facts.name = process->name;
    process->facts.command = process->command;
}

/* `seen` is NULL if /proc no longer has it. */
static struct process *start_process(struct tasks *tasks, int pid, const struct process *parent,
                                     const struct proc_thread *seen)
{
    struct process *process = g_new0(struct process, 1);
    struct sink_process *facts = &process->facts;

    *facts = (struct sink_process){.pid = pid, .rank = -1};
    if (parent) {
        facts->parent = parent->facts.pid;
        facts->rank = parent->facts.rank;
        facts->pid_namespace = parent->facts.pid_namespace;
        facts->own_pid = parent->facts.own_pid == parent->facts.pid ? pid : 0;
        set_command(process, parent->name, g_strdup(parent->command));
    } else {
        facts->parent = seen ? seen->parent : 0;
        set_command(process, seen ? seen->name : "", seen ? proc_command(pid) : NULL);
        if (seen)
            proc_read_rank(pid, &facts->rank);
    }
    if (seen) {
        const int own_pid = (int)proc_status(pid, pid, "NSpid");

        facts->own_pid = own_pid > 0 ? own_pid : facts->own_pid;
        facts->pid_namespace = proc_pid_namespace(pid) ?: facts->pid_namespace;
        facts->start_ticks = seen->start_ticks;
    }
    process->ranges = parent ? ranges_copy(parent->ranges) : ranges_new();
    process->needs_maps = !parent || parent->needs_maps;
    g_hash_table_insert(tasks->processes, GINT_TO_POINTER(pid), process);
    TELL(tasks, process, facts);
    return process;
}

static int own_tid(const struct process *process, int tid)
{
    if (tid == process->facts.pid)
        return process->facts.own_pid;
    if (process->facts.own_pid == process->facts.pid)
        return tid;
    const int found = (int)proc_status(process->facts.pid, tid, "NSpid");
    return MAX(found, 0);
}

struct thread *tasks_start(struct tasks *tasks, int pid, int tid, const struct thread *creator)
{
    struct thread *thread =
        g_malloc0(sizeof *thread + tasks->cpu_count * sizeof *thread->event_ids);
    struct process *process = tasks_process(tasks, pid);
    struct proc_thread seen;

    if (!process)
        process = start_process(tasks, pid, creator ? creator->process : NULL,
                                read_thread(tasks, pid, pid, &seen) ? &seen : NULL);
    process->thread_count++;
    thread->process = process;
    thread->facts = (struct sink_thread){pid, tid, own_tid(process, tid), NULL};
    thread->cpu = -1;
    thread->may_have_changed = true;
    g_hash_table_insert(tasks->threads, GINT_TO_POINTER(tid), thread);
    TELL(tasks, thread_start, &thread->facts, creator != NULL);
    if (creator)
        tasks_rename(tasks, thread, creator->name);
    else if (read_thread(tasks, pid, tid, &seen))
        tasks_rename(tasks, thread, seen.name);
    return thread;
}

void tasks_end(struct tasks *tasks, struct thread *thread)
{
    struct process *process = thread->process;

    TELL(tasks, thread_exit, &thread->facts, false);
    g_hash_table_remove(tasks->threads, GINT_TO_POINTER(thread->facts.tid));
    if (--process->thread_count == 0)
        g_hash_table_remove(tasks->processes, GINT_TO_POINTER(process->facts.pid));
}

/* The kernel reports an exec before it has laid out the arguments and the environment. */
static char *read_new_command(struct tasks *tasks, struct process *process, const char *name)
{
    enum { TRIES = 100, PAUSE_US = 500 };
    const int pid = process->facts.pid;
    struct proc_thread seen;

    for (int i = 0; i < TRIES && read_thread(tasks, pid, pid, &seen) && !seen.is_exiting; i++) {
        g_autofree char *command = proc_command(pid);

        if (command) {
            proc_read_rank(pid, &process->facts.rank);
            /* It may have called exec again since. */
            return strcmp(seen.name, name) == 0 || strstr(command, name) ? g_steal_pointer(&command)
                                                                         : NULL;
        }
        usleep(PAUSE_US);
    }
    return NULL;
}

void tasks_exec(struct tasks *tasks, struct thread *thread, const char *name)
{
    struct process *process = thread->process;
    g_autoptr(GList) threads = process->thread_count > 1 ? tasks_threads(tasks) : NULL;

    /* A thread that calls exec takes the id of the first, and its own id ends without a record. */
    for (GList *link = threads; link; link = link->next)
        if (link->data != thread && ((struct thread *)link->data)->process == process)
            tasks_end(tasks, link->data);
    g_array_set_size(process->ranges, 0);
    process->needs_maps = false;
    jit_clear(&process->jit);
    set_command(process, name, read_new_command(tasks, process, name));
    TELL(tasks, exec, &process->facts);
    tasks_rename(tasks, thread, name);
}

void tasks_rename(struct tasks *tasks, struct thread *thread, const char *name)
{
    if (strcmp(thread->name, name) == 0)
        return;
    g_strlcpy(thread->name, name, sizeof thread->name);
    TELL(tasks, thread_name, &thread->facts, thread->name);
}

void tasks_set_state(struct tasks *tasks, struct thread *thread, enum sink_state state, int cpu)
{
    if (!tasks->tells_states || (thread->state == state && thread->cpu == cpu))
        return;
    thread->state = state;
    thread->cpu = cpu;
    TELL(tasks, state, &thread->facts, state, cpu);
}

bool tasks_read_totals(struct tasks *tasks, struct thread *thread, struct proc_thread *seen)
{
    const int pid = thread->facts.pid, tid = thread->facts.tid;

    if (!read_thread(tasks, pid, tid, seen) ||
        (thread->start_ticks && thread->start_ticks != seen->start_ticks))
        return false;
    thread->start_ticks = seen->start_ticks;
    if (!tasks->hides_totals && proc_read_schedule(pid, tid, &seen->totals) &&
        memcmp(&seen->totals, &thread->totals, sizeof thread->totals) != 0) {
        thread->totals = seen->totals;
        TELL(tasks, totals, &thread->facts, &thread->totals);
    }
    return seen->state != 'Z' && seen->state != 'X';
}

void tasks_notice(struct tasks *tasks, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    TELL(tasks, notice, text);
}
