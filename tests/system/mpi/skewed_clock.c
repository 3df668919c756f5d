/*
 * Preloaded, it gives a simulated host a clock of its own. SKEWED_CLOCK is three whole numbers:
 * an offset in milliseconds, a drift in parts per million, and the CLOCK_MONOTONIC second at which
 * the drift starts.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define SECOND 1000000000ll

static int (*real_clock)(clockid_t, struct timespec *);
static int64_t offset_ns, drift_ppm, start_ns;

__attribute__((constructor)) static void read_settings(void)
{
    char *text = getenv("SKEWED_CLOCK");

    if (text) {
        offset_ns = strtoll(text, &text, 10) * 1000000;
        drift_ppm = strtoll(text, &text, 10);
        start_ns = strtoll(text, &text, 10) * SECOND;
    }
    real_clock = dlsym(RTLD_NEXT, "clock_gettime");
}

static int64_t nanoseconds(const struct timespec *time)
{
    return time->tv_sec * SECOND + time->tv_nsec;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    struct timespec steady;

    if (!real_clock)
        read_settings();
    int result = real_clock(clock, time);
    if (result || (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC &&
                   clock != CLOCK_MONOTONIC_RAW && clock != CLOCK_BOOTTIME))
        return result;

    steady = *time;
    if (clock != CLOCK_MONOTONIC)
        real_clock(CLOCK_MONOTONIC, &steady);
    int64_t skewed =
        nanoseconds(time) + offset_ns + (nanoseconds(&steady) - start_ns) * drift_ppm / 1000000;
    *time = (struct timespec){skewed / SECOND, skewed % SECOND};
    return 0;
}
