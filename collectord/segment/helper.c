#include "collectord/segment/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int helper_start(pid_t *pid, const char *program, int input, posix_spawn_file_actions_t *files)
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
    posix_spawn_file_actions_destroy(files);
    return -error;
}
