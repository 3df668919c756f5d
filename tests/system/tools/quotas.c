/*
 * Preloaded into collectord, since few kernels that run tests have quotas. The file $QUOTA holds
 * "TYPE ID SOFT HARD INODES USED_INODES", with limits in KiB, and the folder $QUOTA_OF is all that
 * counts as used. With $QUOTA_BY_DEVICE the kernel is one without quotactl_fd().
 */
#include <dlfcn.h>
#include <errno.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/quota.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { QUOTACTL_FD = 443, TYPE = 0, ID, SOFT, HARD, INODES, USED_INODES, WORDS };

static uint64_t used;

static int add_size(const char *path, const struct stat *status, int type)
{
    (void)path;
    used += type == FTW_F ? status->st_size : 0;
    return 0;
}

static int answer(unsigned command, long id, void *result)
{
    FILE *file = fopen(getenv("QUOTA") ?: "", "re");
    char text[200] = "", *rest = text;
    uint64_t words[WORDS];

    errno = ESRCH;
    if (!file)
        return -1;
    if (!fgets(text, sizeof text, file))
        abort();
    fclose(file);
    for (int i = 0; i < WORDS; i++)
        words[i] = strtoull(rest, &rest, 10);
    errno = ESRCH;
    if (command != QCMD((unsigned)Q_GETQUOTA, words[TYPE]) || (uint32_t)id != words[ID])
        return -1;
    used = 0;
    ftw(getenv("QUOTA_OF") ?: "", add_size, 4);
    *(struct dqblk *)result = (struct dqblk){.dqb_bsoftlimit = words[SOFT],
                                             .dqb_bhardlimit = words[HARD],
                                             .dqb_curspace = used,
                                             .dqb_ihardlimit = words[INODES],
                                             .dqb_curinodes = words[USED_INODES],
                                             .dqb_valid = QIF_ALL};
    return 0;
}

int quotactl(int cmd, const char *special, int id, caddr_t addr)
{
    (void)special;
    errno = ENOENT;
    return getenv("QUOTA_BY_DEVICE") ? answer(cmd, id, addr) : -1;
}

long syscall(long sysno, ...)
{
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"), words[6];
    va_list arguments;

    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (sysno != QUOTACTL_FD)
        return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
    errno = ENOSYS;
    return getenv("QUOTA_BY_DEVICE") ? -1 : answer(words[1], words[2], (void *)words[3]);
}
