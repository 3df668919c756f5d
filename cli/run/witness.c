#include "cli/run/witness.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/ancestry.h"

/* A batch system signals a job's processes one by one. */
enum { GRACE_US = 20000 };

void witness_start(struct witness *witness)
{
    posix_spawn_file_actions_t files;
    int ends[2];

    witness->pid = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO);
    /* Not a fork of ours, which `pkill corering` would hit as well. */
    if (posix_spawn(&witness->pid, "/bin/cat", &files, NULL, (char *[]){"cat", NULL},
                    (char *[]){NULL}) != 0) {
        witness->pid = 0;
        close(ends[1]);
    }
    posix_spawn_file_actions_destroy(&files);
    close(ends[0]);
    witness->input = ends[1];
}

void witness_stop(struct witness *witness)
{
    if (!witness->pid)
        return;
    close(witness->input);
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    witness->pid = 0;
}

bool witness_got(struct witness *witness, int signal_number)
{
    g_usleep(GRACE_US);
    if (!(ancestry_status(witness->pid, "ShdPnd", 16) >> (signal_number - 1) & 1))
        return false;
    witness_stop(witness);
    witness_start(witness);
    return true;
}
