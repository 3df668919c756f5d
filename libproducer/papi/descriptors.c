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

int sentinel_open(void)
{
    struct rlimit limit;
    int sentinel = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (sentinel < 0)
        return NO_SENTINEL;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)sentinel < limit.rlim_cur / 2 &&
        syscall(SYS_fcntl, sentinel, F_SETSIG, SENTINEL_LABEL) == 0)
        return sentinel;
    sentinel_close(sentinel);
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

void descriptors_close_on_exec(int sentinel)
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
