#include "cli/run/invitations.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/ancestry.h"
#include "shm-layout/alarm.h"

/* Not ourselves, if we were started by one of them. */
static bool descends_from(pid_t pid, const pid_t *pids, size_t count)
{
    for (int level = 0; level < MAX_ANCESTORS && pid > 0 && pid != getpid(); level++) {
        for (size_t i = 0; i < count; i++)
            if (pids[i] == pid)
                return true;
        pid = ancestry_parent(pid);
    }
    return false;
}

/* In a container, a process knows itself by the last of its ids. */
static pid_t own_pid_of(pid_t pid)
{
    return (pid_t)ancestry_status(pid, "NSpid", 10) ?: pid;
}

static bool invite(const char *session, pid_t pid, char path[SHM_INVITATION_PATH_SIZE])
{
    g_autofree char *namespace_path = g_strdup_printf("/proc/%d/ns/pid", pid);
    char other[SHM_MAX_SESSION_BYTES + 1];
    struct stat namespace;

    if (stat(namespace_path, &namespace) != 0)
        return false;
    shm_invitation_path(namespace.st_ino, own_pid_of(pid), path);
    /* One that was killed has left its own. One that runs keeps the program. */
    if (shm_invitation_read(path, other)) {
        const int fd = shm_segment_open(other, 0);

        if (fd < 0 || !shm_is_locked_by_others(fd, SHM_LOCK_COLLECTOR))
            unlink(path);
        if (fd >= 0)
            shm_close(fd);
    }
    return symlink(session, path) == 0;
}

static void withdraw(void *path)
{
    unlink(path);
    g_free(path);
}

GPtrArray *invitations_send(const char *session, const pid_t *pids, size_t count)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(withdraw);
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    char path[SHM_INVITATION_PATH_SIZE];

    for (const char *entry; processes && (entry = g_dir_read_name(processes));) {
        const pid_t pid = (pid_t)strtol(entry, NULL, 10);

        if (descends_from(pid, pids, count) && invite(session, pid, path))
            g_ptr_array_add(paths, g_strdup(path));
    }
    /* [alarm] Pairs with await_collector() in libproducer/attachment.c. */
    shm_alarm_ring();
    return paths;
}
