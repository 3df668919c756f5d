#include "sampler/attach.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sampler/proc.h"

enum { MAX_ROUNDS = 8, SPARE_DESCRIPTORS = 64 };

static void add_children(GArray *pids, GHashTable *seen_pids, int pid, int tid)
{
    g_autoptr(GArray) children = proc_children(pid, tid);

    for (unsigned i = 0; i < children->len; i++) {
        const int child = g_array_index(children, int, i);

        if (child != getpid() && proc_pid_namespace(child) &&
            g_hash_table_add(seen_pids, GINT_TO_POINTER(child)))
            g_array_append_val(pids, child);
    }
}

static uint64_t descriptor_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

static int add_thread(struct events *events, int tid, enum sampler_target target)
{
    if (!events)
        return 0;
    /* Object files need descriptors too. */
    if (events->targets->len + 2 * (uint64_t)events->cpu_count + SPARE_DESCRIPTORS >
        descriptor_limit())
        return -EMFILE;
    const int status =
        events_add(events, tid, target == SAMPLER_AT_EXEC ? EVENTS_AT_EXEC : EVENTS_NOW);
    return status == -ESRCH ? 0 : status;
}

/*
 * A thread that has no events yet can start another, which inherits none. So the threads are listed
 * again until there is no new one. Those that get events twice are counted once by records.c.
 */
static int add_threads(struct events *events, enum sampler_target target, GArray *pids)
{
    g_autoptr(GHashTable) seen_tids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen_pids = g_hash_table_new(NULL, NULL);
    bool has_found = true;

    for (int round = 0; has_found && round < MAX_ROUNDS; round++) {
        has_found = false;
        for (unsigned i = 0; i < pids->len; i++) {
            const int pid = g_array_index(pids, int, i);
            g_autoptr(GArray) tids = proc_threads(pid);

            for (unsigned j = 0; j < tids->len; j++) {
                const int tid = g_array_index(tids, int, j);

                if (!g_hash_table_add(seen_tids, GINT_TO_POINTER(tid)))
                    continue;
                has_found = true;
                const int status = add_thread(events, tid, target);
                if (status)
                    return status;
                if (target == SAMPLER_TREE)
                    add_children(pids, seen_pids, pid, tid);
            }
        }
    }
    return 0;
}

static int check_process(int pid)
{
    struct proc_thread seen;

    if (pid <= 0 || !proc_read_thread(pid, pid, &seen) || proc_status(pid, pid, "Tgid") != pid ||
        (seen.state == 'Z' && proc_status(pid, pid, "Threads") == 1))
        return -ESRCH;
    return proc_pid_namespace(pid) ? 0 : -EACCES;
}

int attach(struct events *events, int pid, enum sampler_target target, GArray *pids,
           char error[SAMPLER_ERROR_SIZE])
{
    const unsigned count = events ? events->targets->len : 0;

    g_array_append_val(pids, pid);
    const int status = check_process(pid) ?: add_threads(events, target, pids);
    if (status && events)
        events_keep_first(events, count);
    if (status == -ESRCH)
        snprintf(error, SAMPLER_ERROR_SIZE, "there is no process %d", pid);
    else if (status == -EACCES || status == -EPERM)
        snprintf(error, SAMPLER_ERROR_SIZE,
                 "cannot watch process %d: it belongs to another user, or has privileges", pid);
    else if (status == -EMFILE)
        snprintf(error, SAMPLER_ERROR_SIZE,
                 "cannot watch process %d: each of its threads takes a descriptor for each core, "
                 "and `ulimit -Hn` allows only %llu",
                 pid, (unsigned long long)descriptor_limit());
    else if (status)
        snprintf(error, SAMPLER_ERROR_SIZE, "cannot watch process %d: %s", pid,
                 g_strerror(-status));
    return status;
}
