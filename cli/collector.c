#include "cli/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"

pid_t collector_start(const char *const *arguments, int extra_fd)
{
    g_auto(GStrv) argv = command_installed_argv("bin/collectord", arguments);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    pid_t pid = 0;

    /* If the job is a service, its notifications are not the collector's to send. */
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");

    posix_spawn_file_actions_init(&files);
    if (extra_fd >= 0)
        posix_spawn_file_actions_adddup2(&files, extra_fd, 3);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, extra_fd >= 0 ? 4 : 3);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int error = posix_spawn(&pid, argv[0], &files, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error)
        command_warn("cannot run %s: %s", argv[0], strerror(error));
    return error ? 0 : pid;
}

int exit_status_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int collector_wait(pid_t pid)
{
    int status;

    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return EXIT_FAILED;
    return exit_status_of(status);
}

int collector_run(const char *const *arguments)
{
    pid_t pid = collector_start(arguments, -1);

    return pid && collector_wait(pid) == 0 ? EXIT_DONE : EXIT_FAILED;
}

int collector_directory(const char *config, char **directory)
{
    g_autofree char *path = command_installed_path("bin/collectord"), *errors = NULL;
    const char *argv[] = {path, "--print-directory", "-c", config, NULL};
    g_autoptr(GError) error = NULL;
    int status;

    if (!g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, directory, &errors, &status,
                      &error))
        return command_fail("%s", error->message);
    /* Mere notices will be repeated when it starts. */
    if (status)
        fputs(errors, stderr);
    return exit_status_of(status);
}
