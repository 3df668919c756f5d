#include "shm-layout/alarm.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm-layout/namespaces.h"
#include "shm-layout/text.h"

enum { PATH_SIZE = 48, MAX_TRIES = 100, NAP_NS = 200000, ENTRIES_PER_WRITE = 256 };

/* By the outer id, so that a rootless container shares it. No segment's name begins so. */
static char *start_path(char *path)
{
    return shm_put_decimal(stpcpy(path, SHM_DIRECTORY "/corering."), shm_outer_uid());
}

static int open_alarm(char path[PATH_SIZE], int extra_flags)
{
    struct stat status;

    strcpy(start_path(path), ".alarm");
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path,
                          O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | extra_flags, 0600);
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                   S_ISREG(status.st_mode) && !(status.st_mode & 077)))
        return fd;
    shm_close(fd);
    return -1;
}

/* A write past the limit raises a signal. */
static bool may_write_files(void)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= SHM_ALARM_SIZE;
}

/* Reading a hole would end the program once /dev/shm is full. */
static bool allocate(int fd)
{
    struct stat status;

    if (fstat(fd, &status) == 0 && status.st_size >= SHM_ALARM_SIZE)
        return true;
    return may_write_files() && syscall(SYS_fchmod, fd, 0600) == 0 &&
           syscall(SYS_fallocate, fd, 0, 0l, (long)SHM_ALARM_SIZE) == 0;
}

static bool has_rung(int fd)
{
    uint8_t state = SHM_NAME_OFF;

    syscall(SYS_pread64, fd, &state, 1ul, 0l);
    return state != SHM_NAME_OFF;
}

/* The lock keeps the name from passing to a new alarm, which would be removed without having rung.
 * Whoever finds the work half done, by one who was killed, does it again. */
static bool ring(int fd, const char *path)
{
    static const struct shm_entry on[ENTRIES_PER_WRITE] = {
        [0 ... ENTRIES_PER_WRITE - 1] = {.state = SHM_NAME_ON}};
    struct stat status;

    if (!shm_lock(fd, 0, F_WRLCK))
        return false;
    /* An empty one is not mapped yet, and whoever is about to will look afterwards. */
    if (fstat(fd, &status) == 0 && status.st_nlink && status.st_size) {
        for (long at = 0; at < SHM_ALARM_SIZE; at += sizeof on)
            syscall(SYS_pwrite64, fd, on, sizeof on, at);
        syscall(SYS_unlinkat, AT_FDCWD, path, 0);
    }
    /* A child may have been forked with the descriptor. */
    shm_lock(fd, 0, F_UNLCK);
    return true;
}

int shm_alarm_open(void)
{
    char path[PATH_SIZE];

    for (int tries = 0; tries < MAX_TRIES; tries++) {
        int fd = open_alarm(path, O_CREAT);

        if (fd < 0)
            break;
        const bool is_whole = allocate(fd);
        if (is_whole && !has_rung(fd))
            return fd;
        if (is_whole && !(may_write_files() && ring(fd, path)))
            shm_sleep(NAP_NS);
        shm_close(fd);
        if (!is_whole)
            break;
    }
    return -1;
}

void shm_alarm_ring(void)
{
    char path[PATH_SIZE];
    int fd = may_write_files() ? open_alarm(path, 0) : -1;

    if (fd < 0)
        return;
    for (int tries = 0; tries < 10 * MAX_TRIES && !ring(fd, path); tries++)
        shm_sleep(NAP_NS);
    shm_close(fd);
}

void shm_invitation_path(uint64_t pid_namespace, pid_t pid, char path[SHM_INVITATION_PATH_SIZE])
{
    char *end = shm_put_decimal(stpcpy(start_path(path), ".invitation."), (uint32_t)pid_namespace);

    *shm_put_decimal(stpcpy(end, "."), pid) = '\0';
}

bool shm_invitation_read(const char *path, char session[SHM_MAX_SESSION_BYTES + 1])
{
    struct stat link;
    ssize_t length = lstat(path, &link) == 0 && link.st_uid == geteuid()
                         ? readlink(path, session, SHM_MAX_SESSION_BYTES)
                         : 0;

    session[length > 0 ? length : 0] = '\0';
    return shm_session_is_valid(session);
}
