#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"

int main(int argc, char **argv)
{
    int status = command_dispatch(argc, argv);

    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE)
        return command_fail("cannot write the output: %s", strerror(errno));
    return status;
}
