#include "shm-layout/namespaces.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TEXT_SIZE = 256, MAX_NUMBERS = 24 };

uint64_t shm_pid_namespace(void)
{
    struct stat namespace;

    return stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
}

/* Returns how many whole numbers there are at the start of the file. */
static int read_numbers(const char *path, int64_t numbers[MAX_NUMBERS])
{
    char text[TEXT_SIZE];
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), count = 0;
    uint64_t size = 0;

    if (fd < 0)
        return 0;
    long length = syscall(SYS_read, fd, text, sizeof text);
    syscall(SYS_close, fd);
    for (long i = 0, digits = 0; i < length && count < MAX_NUMBERS; i++) {
        if (text[i] >= '0' && text[i] <= '9') {
            size = size * 10 + (text[i] - '0');
            digits++;
        } else if (digits) {
            bool is_negative = i > digits && text[i - digits - 1] == '-';

            numbers[count++] = (int64_t)(is_negative ? -size : size);
            size = digits = 0;
        }
    }
    return count;
}

uid_t shm_outer_uid(void)
{
    int64_t map[MAX_NUMBERS], uid = geteuid();
    int count = read_numbers("/proc/self/uid_map", map);

    /* Each line has the first id inside, the first outside, and how many. */
    for (int i = 0; i + 2 < count; i += 3)
        if (uid >= map[i] && uid - map[i] < map[i + 2])
            return (uid_t)(uid - map[i] + map[i + 1]);
    return (uid_t)uid;
}

int64_t shm_time_offset_ns(void)
{
    int64_t offsets[MAX_NUMBERS];

    /* The first line has the monotonic clock's seconds and nanoseconds. */
    return read_numbers("/proc/self/timens_offsets", offsets) >= 2
               ? offsets[0] * 1000000000 + offsets[1]
               : 0;
}
