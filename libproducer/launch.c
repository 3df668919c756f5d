#include "libproducer/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct shm_launch own;

static void append(char *text, size_t size, const char *more)
{
    strncat(text, more, size - 1 - strlen(text));
}

/* At the start, since another thread may be changing the environment later. */
static __attribute__((constructor(101))) void find_scheduler_id(void)
{
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID",
                                            "FLUX_JOB_ID"};
    const char *step = secure_getenv("SLURM_STEP_ID");

    for (size_t i = 0; i < sizeof variables / sizeof *variables && !*own.scheduler_id; i++)
        append(own.scheduler_id, sizeof own.scheduler_id, secure_getenv(variables[i]) ?: "");
    if (step && *step && secure_getenv("SLURM_JOB_ID")) {
        append(own.scheduler_id, sizeof own.scheduler_id, ".");
        append(own.scheduler_id, sizeof own.scheduler_id, step);
    }
}

/* Adapters may stand in for libc's own open and read. */
static void read_arguments(char *text, size_t size)
{
    const long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    bool is_past_program = false;
    size_t length = 0;
    char piece[128];

    if (fd < 0)
        return;
    for (long got; length < size && (got = syscall(SYS_read, fd, piece, sizeof piece)) > 0;) {
        for (long i = 0; i < got && length < size; i++) {
            if (is_past_program)
                text[length++] = (char)(piece[i] ?: ' ');
            is_past_program |= !piece[i];
        }
    }
    syscall(SYS_close, fd);
    if (length == size)
        memcpy(text + size - sizeof "...", "...", sizeof "...");
    else if (length)
        text[length - 1] = '\0';
}

void launch_describe(struct shm_launch *launch, bool with_arguments)
{
    const int saved = errno;

    *launch = own;
    if (with_arguments)
        read_arguments(launch->arguments, sizeof launch->arguments);
    errno = saved;
}
