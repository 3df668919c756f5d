/* collectord starts this program. With `--check [PID...]` it only says whether it could sample. */
#include <sched.h>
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

/* A launcher binds each rank to its cores, and we would otherwise do the work for all ranks on
 * those of the one that started us. The kernel keeps us within the job's cpuset. */
static void leave_cores_of_rank(void)
{
    cpu_set_t all;
    int rank = -1;

    proc_read_rank(getpid(), &rank);
    memset(&all, 0xff, sizeof all);
    if (rank >= 0)
        sched_setaffinity(0, sizeof all, &all);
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
    leave_cores_of_rank();
    return service_run(&orders);
}
