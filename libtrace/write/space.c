#include "libtrace/write/space.h"

#include <errno.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#ifndef SYS_quotactl_fd
#define SYS_quotactl_fd 443
#endif

#define GIB (1ull << 30)
#define UNLIMITED (INT64_MAX / 2)
#define MOST_RESERVED_INODES 1000
#define SECOND_NS 1e9
#define SOONEST_LOOK_S 0.5
#define LATEST_LOOK_S 30.0
#define RATE_WINDOW_NS 60000000000ull
/* Bytes a second that others might begin to write just after a look. */
#define SUDDEN_RATE 16e9

struct allowance {
    uint64_t total, free; /* A total of 0 is no limit. */
};

static uint64_t reserve_of(struct space_rule rule, uint64_t total)
{
    if (rule.unit == SPACE_BYTES)
        return MIN(rule.amount, UNLIMITED);
    if (rule.unit == SPACE_MILLIONTHS)
        return (uint64_t)((unsigned __int128)total * rule.amount / 1000000);
    return MIN(MAX(MIN(total / 10, GIB), total / 1000), 100 * GIB);
}

static void respect(struct space *space, const char *limit, struct allowance bytes,
                    struct allowance inodes)
{
    uint64_t reserve = reserve_of(space->rule, MIN(bytes.total, UNLIMITED));
    int64_t headroom = (int64_t)MIN(bytes.free, UNLIMITED) - (int64_t)reserve;

    if (bytes.total && headroom < space->headroom) {
        space->limit = limit;
        space->reserve = reserve;
        space->headroom = headroom;
    }
    if (inodes.total && inodes.free <= MIN(inodes.total / 10, MOST_RESERVED_INODES))
        space->has_spare_inodes = false;
}

/* A soft limit turns into a hard one when its grace is over. */
static struct allowance allowance_of(uint64_t soft, uint64_t hard, uint64_t used)
{
    uint64_t total = soft && hard ? MIN(soft, hard) : soft | hard;

    return (struct allowance){total, total - MIN(used, total)};
}

static bool ask_quota(int fd, dev_t device, int type, uint32_t id, struct dqblk *quota)
{
    const int command = (int)QCMD((unsigned)Q_GETQUOTA, type);
    char path[48];

    if (syscall(SYS_quotactl_fd, fd, command, id, quota) == 0)
        return true;
    if (errno != ENOSYS && errno != EPERM)
        return false;
    /* Before Linux 5.14, or where the newer call is filtered out. */
    snprintf(path, sizeof path, "/dev/block/%u:%u", major(device), minor(device));
    return quotactl(command, path, (int)id, (char *)quota) == 0;
}

static void respect_quota(struct space *space, const char *limit, int fd, dev_t device, int type,
                          uint32_t id)
{
    struct dqblk quota = {0};

    if (ask_quota(fd, device, type, id, &quota))
        respect(space, limit,
                allowance_of(quota.dqb_bsoftlimit * QIF_DQBLKSIZE,
                             quota.dqb_bhardlimit * QIF_DQBLKSIZE, quota.dqb_curspace),
                allowance_of(quota.dqb_isoftlimit, quota.dqb_ihardlimit, quota.dqb_curinodes));
}

static void measure(struct space *space, int fd)
{
    struct statvfs disk;
    struct fsxattr attributes = {0};
    struct stat file;

    if (fstatvfs(fd, &disk) == 0)
        respect(space, "the disk",
                (struct allowance){disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize},
                (struct allowance){disk.f_files, disk.f_favail});
    if (fstat(fd, &file) != 0)
        return;
    respect_quota(space, "the user's quota", fd, file.st_dev, USRQUOTA, file.st_uid);
    respect_quota(space, "the group's quota", fd, file.st_dev, GRPQUOTA, file.st_gid);
    /* Only root may ask for this one. Others get it as the size of the disk, on ext4 and XFS. */
    if (ioctl(fd, FS_IOC_FSGETXATTR, &attributes) == 0 && attributes.fsx_projid)
        respect_quota(space, "the project's quota", fd, file.st_dev, PRJQUOTA,
                      attributes.fsx_projid);
}

/* In bytes a second, whoever writes them, over the last minute or two. */
static double filling_rate(struct space *space, uint64_t now_ns)
{
    const struct space_sample now = {now_ns, space->headroom};

    if (!space->older.ns || now.headroom > space->older.headroom) {
        space->older = space->newer = now;
    } else if (now_ns - space->newer.ns > RATE_WINDOW_NS) {
        space->older = space->newer;
        space->newer = now;
    }
    return ((double)space->older.headroom - (double)now.headroom) * SECOND_NS /
           (double)(now_ns - space->older.ns + 1);
}

void space_look(struct space *space, int fd, uint64_t now_ns)
{
    space->headroom = UNLIMITED;
    space->has_spare_inodes = true;
    if (space->rule.unit == SPACE_AUTO || space->rule.amount)
        measure(space, fd);

    double rate = filling_rate(space, now_ns), room = (double)MAX(space->headroom, 0);
    double pause = MIN(MAX(room / MAX(4 * rate, SUDDEN_RATE), SOONEST_LOOK_S), LATEST_LOOK_S);

    space->seconds_left = rate >= 1 ? (uint64_t)(room / rate) : UINT64_MAX;
    space->look_at_ns = now_ns + (uint64_t)(pause * SECOND_NS);
    space->look_below = space->headroom > 0 ? space->headroom - space->headroom / 4 : INT64_MIN;
}
