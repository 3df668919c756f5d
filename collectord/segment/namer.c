#include "collectord/segment/namer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectord/segment/helper.h"

int namer_start(struct namer *namer)
{
    posix_spawn_file_actions_t files;

    posix_spawn_file_actions_init(&files);
    /* Whoever reads our output must not have to wait for it too. */
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    namer->socket = helper_start(&namer->pid, SYMBOLS_PROGRAM, NULL, 0, &files);
    return namer->pid ? 0 : namer->socket;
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
    /* It may be stuck in a file system that does not answer. The next call then collects it. */
    static pid_t last;
    if (last)
        waitpid(last, NULL, WNOHANG);
    last = namer->pid;
    for (int naps = 0; naps < 100 && last; naps++, usleep(200))
        if (waitpid(last, NULL, WNOHANG) != 0)
            last = 0;
    namer->pid = 0;
}
