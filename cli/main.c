#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"

/* Returns only if the signal is ignored, with the status that a shell would give. */
static int die_of(int number)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, number);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    raise(number);
    return 128 + number;
}

int main(int argc, char **argv)
{
    /* Or our messages could land in a segment. A command that we run still finds them closed. */
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
            break;

    int status = command_dispatch(argc, argv);

    if (status < 0)
        return die_of(-status);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE)
        return command_fail("cannot write the output: %s", strerror(errno));
    return status;
}
