/* Preloaded into a program and its collector: usleep(N) takes N days by their clocks, and no time.
 * $LEAPING_CLOCK names a file of 8 bytes, in which they share the seconds leapt so far. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Atomic long *leapt;

__attribute__((constructor)) static void map_leaps(void)
{
    int fd = open(getenv("LEAPING_CLOCK") ?: "", O_RDWR);

    leapt = mmap(NULL, sizeof(*leapt), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);

    now->tv_sec += leapt ? *leapt : 0;
    return result;
}

int usleep(useconds_t days)
{
    if (getenv("LEAPS"))
        *leapt += days * 86400L;
    else
        nanosleep(&(struct timespec){days / 1000000, days % 1000000 * 1000L}, NULL);
    return 0;
}
