#include "collectord/segment/namer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int spawn(pid_t *pid, int socket)
{
    char own[PATH_MAX] = "", path[PATH_MAX + sizeof SYMBOLS_PROGRAM];
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;

    if (readlink("/proc/self/exe", own, sizeof own - 1) < 0)
        return -errno;
    snprintf(path, sizeof path, "%s/" SYMBOLS_PROGRAM, dirname(dirname(own)));
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
    /* Whoever reads our output must not have to wait for it too. */
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    /* A batch system signals every process of a job, whose last names are still to come. */
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawn(pid, path, &files, &attributes, (char *[]){path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return -error;
}

int namer_start(struct namer *namer)
{
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return -errno;
    int error = spawn(&namer->pid, sockets[1]);
    close(sockets[1]);
    namer->socket = sockets[0];
    if (error) {
        close(sockets[0]);
        namer->pid = 0;
    }
    return error;
}

int namer_ask(struct namer *namer, const struct symbols_question *question)
{
    size_t size = offsetof(struct symbols_question, object.path) + strlen(question->object.path);

    return send(namer->socket, question, size + 1, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -errno : 0;
}

int namer_hear(struct namer *namer, struct symbols_answer *answer, int timeout_ms)
{
    if (poll(&(struct pollfd){.fd = namer->socket, .events = POLLIN}, 1, timeout_ms) <= 0)
        return -EAGAIN;
    ssize_t size = recv(namer->socket, answer, sizeof *answer, MSG_DONTWAIT);
    /* That is said first if it died with questions unread, even if it left answers. */
    if (size < 0 && errno == ECONNRESET)
        size = recv(namer->socket, answer, sizeof *answer, MSG_DONTWAIT);
    if (size <= (ssize_t)offsetof(struct symbols_answer, text))
        return -EPIPE;
    answer->text[SYMBOLS_MAX_NAME_BYTES] = '\0';
    return 0;
}

void namer_stop(struct namer *namer)
{
    if (!namer->pid)
        return;
    close(namer->socket);
    kill(namer->pid, SIGKILL);
    /* It may be stuck in a file system that does not answer. A later call then collects it. */
    for (int naps = 0; naps < 100 && waitpid(-1, NULL, WNOHANG) >= 0; naps++)
        usleep(200);
    namer->pid = 0;
}
