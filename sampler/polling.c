#include "sampler/polling.h"

#include "sampler/clock.h"

/* Only a new command shows that there was an exec. */
static void follow_exec(struct tasks *tasks, struct thread *thread, const char *name)
{
    if (thread->facts.tid != thread->facts.pid || thread->process->thread_count != 1)
        return;
    g_autofree char *command = proc_command(thread->facts.pid);
    if (g_strcmp0(command, thread->process->command) != 0)
        tasks_exec(tasks, thread, name);
}

void polling_add(struct tasks *tasks, int pid, const struct thread *parent)
{
    g_autoptr(GArray) tids = proc_threads(pid);
    struct proc_thread seen;

    for (unsigned i = 0; i < tids->len; i++) {
        const int tid = g_array_index(tids, int, i);

        if (tasks_thread(tasks, tid) || !proc_read_thread(pid, tid, &seen) || seen.is_exiting)
            continue;
        tasks->now = clock_read(CLOCK_MONOTONIC);
        struct thread *thread = tasks_start(tasks, pid, tid, parent);
        if (parent)
            follow_exec(tasks, thread, seen.name);
        tasks_rename(tasks, thread, seen.name);
        tasks_read_totals(tasks, thread, &seen);
    }
}

static void follow_children(struct tasks *tasks, const struct thread *thread)
{
    g_autoptr(GArray) pids = proc_children(thread->facts.pid, thread->facts.tid);
    struct proc_thread seen;

    for (unsigned i = 0; i < pids->len; i++) {
        const int pid = g_array_index(pids, int, i);

        if (!tasks_process(tasks, pid) && proc_pid_namespace(pid) &&
            proc_read_thread(pid, pid, &seen) &&
            seen.start_ticks >= thread->process->first_child_ticks)
            polling_add(tasks, pid, thread);
    }
}

static void follow_name(struct tasks *tasks, struct thread *thread, const char *name)
{
    if (strcmp(name, thread->name) != 0)
        follow_exec(tasks, thread, name);
    tasks_rename(tasks, thread, name);
}

void polling_round(struct tasks *tasks)
{
    g_autoptr(GList) threads = tasks_threads(tasks);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    struct proc_thread seen;

    for (GList *link = threads; link; link = link->next) {
        struct thread *thread = link->data;

        tasks->now = clock_read(CLOCK_MONOTONIC);
        const bool is_alive = tasks_read_totals(tasks, thread, &seen);
        if (!is_alive) {
            thread->gone_at = tasks->now;
            continue;
        }
        follow_name(tasks, thread, seen.name);
        if (g_hash_table_add(listed, thread->process))
            polling_add(tasks, thread->facts.pid, thread);
        follow_children(tasks, thread);
    }
    for (GList *link = threads; link; link = link->next)
        if (((struct thread *)link->data)->gone_at)
            tasks_end(tasks, link->data);
}
