/* System calls are made directly, because adapters interpose libc's wrappers. */
#include "libproducer/papi/descriptors.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A signal number that labels the sentinel. It is never sent, since O_ASYNC is off. */
enum { SENTINEL_LABEL = 61 };

int descriptors_begin_opening(struct low_descriptors *low)
{
    struct rlimit limit = {0};
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    getrlimit(RLIMIT_NOFILE, &limit);
    bool has_high_numbers = limit.rlim_cur >= 4 * FIRST_HIGH_DESCRIPTOR;
    for (low->count = 0; has_high_numbers && fd >= 0 && fd < FIRST_HIGH_DESCRIPTOR &&
                         low->count < FIRST_HIGH_DESCRIPTOR;) {
        low->held[low->count++] = fd;
        fd = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 0);
    }
    if (fd < 0)
        return NO_SENTINEL;
    /* The last quarter is the program's. */
    if ((rlim_t)fd < limit.rlim_cur - limit.rlim_cur / 4 &&
        syscall(SYS_fcntl, fd, F_SETSIG, SENTINEL_LABEL) == 0)
        return fd;
    sentinel_close(fd);
    return NO_SENTINEL;
}

bool sentinel_is_intact(int sentinel)
{
    return syscall(SYS_fcntl, sentinel, F_GETSIG) == SENTINEL_LABEL;
}

void sentinel_close(int sentinel)
{
    syscall(SYS_close, sentinel);
}

static void close_counters_on_exec(int sentinel)
{
    /* New descriptors take the lowest free numbers, so the first free one ends the search. */
    for (int fd = sentinel + 1;; fd++) {
        char path[48], target[32] = "";
        long flags = syscall(SYS_fcntl, fd, F_GETFD);

        if (flags < 0)
            return;
        if (flags & FD_CLOEXEC)
            continue;
        snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
        syscall(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
        if (strcmp(target, "anon_inode:[perf_event]") == 0)
            syscall(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
    }
}

void descriptors_end_opening(const struct low_descriptors *low, int sentinel)
{
    for (int i = 0; i < low->count; i++)
        syscall(SYS_close, low->held[i]);
    if (sentinel != NO_SENTINEL)
        close_counters_on_exec(sentinel);
}
