#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "shm-layout/segment.h"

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

void out_of_memory(void)
{
    exit(command_fail("out of memory"));
}

int main(int argc, char **argv)
{
    shm_occupy_standard_descriptors();

    int status = command_dispatch(argc, argv);

    if (status < 0)
        return die_of(-status);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE)
        return command_fail("cannot write the output: %s", strerror(errno));
    return status;
}
