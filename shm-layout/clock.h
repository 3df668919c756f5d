/* The session's clock: the CPU's counter where the kernel trusts it, else CLOCK_MONOTONIC. */
#ifndef SHM_LAYOUT_CLOCK_H
#define SHM_LAYOUT_CLOCK_H

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "shm-layout/segment.h"

#if defined(__x86_64__)
#define SHM_COUNTER_NAME "tsc"
#define SHM_COUNTER_CLOCKSOURCE "tsc"

/* The next clock read waits for earlier loads, so that an effect is not stamped before its cause.
 */
static inline void shm_order_clock(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

static inline uint64_t shm_read_counter(void)
{
    return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
#define SHM_COUNTER_NAME "cntvct"
#define SHM_COUNTER_CLOCKSOURCE "arch_sys_counter"

static inline void shm_order_clock(void)
{
    __asm__ volatile("dsb ishld\nisb" ::: "memory");
}

static inline uint64_t shm_read_counter(void)
{
    uint64_t ticks;

    __asm__ volatile("isb\nmrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}
#else
#error "corering runs on x86-64 and arm64"
#endif

#define SHM_CLOCKSOURCE_FOLDER "/sys/devices/system/clocksource/clocksource0/"

/* Whether the kernel keeps its own time by the counter. `source` gets its choice, or "". */
static inline bool shm_counter_is_trusted(char source[64])
{
    int fd = open(SHM_CLOCKSOURCE_FOLDER "current_clocksource", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, source, 64);

    if (fd >= 0)
        close(fd);
    source[length > 0 ? length - 1 : 0] = '\0'; /* In place of the newline. */
    return strcmp(source, SHM_COUNTER_CLOCKSOURCE) == 0;
}

static inline uint64_t shm_read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t shm_unadjusted_ticks(const struct shm_segment *segment)
{
    return segment->geometry.clock == SHM_CLOCK_COUNTER
               ? shm_read_counter()
               : shm_read_ns(CLOCK_MONOTONIC) - segment->time_offset_ns;
}

/* Whether this process has had to set some core's clock forward. */
extern __attribute__((visibility("hidden"))) _Atomic bool shm_clocks_are_adjusted;
uint64_t shm_adjusted_ticks(const struct shm_segment *segment, uint64_t passed);

/* The time, which is no earlier than one known to have `passed`, unless that is absurd. */
static inline uint64_t shm_ticks_since(const struct shm_segment *segment, uint64_t passed)
{
    if (!atomic_load_explicit(&shm_clocks_are_adjusted, memory_order_relaxed)) {
        uint64_t ticks = shm_unadjusted_ticks(segment);

        if (ticks >= passed)
            return ticks;
    }
    return shm_adjusted_ticks(segment, passed);
}

static inline uint64_t shm_ticks(const struct shm_segment *segment)
{
    return shm_ticks_since(segment, 0);
}

/* For collectord: the time, no earlier than its last look or any record that was checked. */
uint64_t shm_session_ticks(const struct shm_segment *segment);

/* Whether every record's time is checked against those before it. That takes the slow path. */
static inline bool shm_clock_is_checked(const struct shm_segment *segment)
{
    return segment->geometry.clock != SHM_CLOCK_COUNTER ||
           atomic_load_explicit(&segment->header->skew_ticks, memory_order_relaxed);
}

/* From now on the clock is checked. */
void shm_distrust_clock(const struct shm_segment *segment, uint64_t skew_ticks);

static inline uint64_t shm_ticks_to_ns(const struct shm_segment *segment, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * segment->ns_per_tick >> 32);
}

static inline uint64_t shm_now_ns(const struct shm_segment *segment)
{
    return shm_ticks_to_ns(segment, shm_ticks(segment));
}

#endif
