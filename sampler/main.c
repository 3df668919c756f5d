/* collectord starts this program. With `--check [PID...]` it only says whether it could sample. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "libtrace/include/error.h"
#include "sampler/attach.h"
#include "sampler/proc.h"
#include "sampler/service.h"

enum { EXIT_USAGE = 2 };

void out_of_memory(void)
{
    service_say("out of memory");
    exit(EXIT_FAILURE);
}

/* A batch system signals every process of a job, whose last samples are still to come. */
static void block_signals(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked;

    sigfillset(&blocked);
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        sigdelset(&blocked, faults[i]);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

static int check(char **pids)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(int));
    char error[SAMPLER_ERROR_SIZE];
    int status = events_check(error);

    for (; *pids && !status; pids++)
        status = attach(NULL, (int)strtol(*pids, NULL, 10), SAMPLER_RUNNING,
                        g_array_set_size(found, 0), error);
    if (status)
        fputs(error, stderr);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static struct sampler_orders orders;

    if (argc >= 2 && strcmp(argv[1], "--check") == 0)
        return check(argv + 2);
    if (argc != 1 || isatty(STDIN_FILENO) ||
        read(STDIN_FILENO, &orders, sizeof orders) != sizeof orders) {
        service_say("collectord starts this program; use `corering profile` or `corering attach`");
        return EXIT_USAGE;
    }
    block_signals();
    return service_run(&orders);
}
