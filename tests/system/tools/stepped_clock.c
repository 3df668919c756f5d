/* Preloaded, it sets CLOCK_REALTIME forward by the seconds in the file that CLOCK_STEP names. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long read_step(void)
{
    char text[32] = "";
    int fd = open(getenv("CLOCK_STEP") ?: "", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return 0;
    ssize_t got = read(fd, text, sizeof text - 1);
    close(fd);
    return got > 0 ? strtol(text, NULL, 10) : 0;
}

/* The file is read at the call before, so that this one is as quick as the real one. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    static _Thread_local int (*real)(clockid_t, struct timespec *);
    static _Thread_local long step, read_at_ms = -1;

    if (!real)
        real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    if (clock == CLOCK_MONOTONIC &&
        time->tv_sec * 1000 + time->tv_nsec / 1000000 > read_at_ms + 5) {
        step = read_step();
        result = real(clock, time);
        read_at_ms = time->tv_sec * 1000 + time->tv_nsec / 1000000;
    }
    if (clock == CLOCK_REALTIME)
        time->tv_sec += step;
    return result;
}
