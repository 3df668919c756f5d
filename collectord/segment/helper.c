#include "collectord/segment/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static int spawn(pid_t *pid, const char *program, int input, posix_spawn_file_actions_t *files)
{
    char own[PATH_MAX] = "", path[2 * PATH_MAX];
    int error = readlink("/proc/self/exe", own, sizeof own - 1) < 0 ? errno : 0;
    posix_spawnattr_t attributes;
    sigset_t all;

    snprintf(path, sizeof path, "%s/%s", dirname(dirname(own)), program);
    posix_spawn_file_actions_adddup2(files, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    /* A batch system signals every process of a job, whose end is still to be recorded. */
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    if (!error)
        error = posix_spawn(pid, path, files, &attributes, (char *[]){path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    return -error;
}

int helper_start(pid_t *pid, const char *program, const void *orders, size_t size,
                 posix_spawn_file_actions_t *files)
{
    int ends[2];
    int error = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 ? -errno : 0;

    if (!error) {
        error =
            size && write(ends[0], orders, size) < 0 ? -errno : spawn(pid, program, ends[1], files);
        close(ends[1]);
        if (error)
            close(ends[0]);
    }
    posix_spawn_file_actions_destroy(files);
    if (error)
        *pid = 0;
    return error ?: ends[0];
}
