#include_next <spawn.h>

#if !__GLIBC_PREREQ(2, 34) && !defined(COMPAT_SPAWN_H)
#define COMPAT_SPAWN_H
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 29)
/* Copying a descriptor onto itself left it to be closed by exec. So go by way of a free number. */
static inline int compat_adddup2(posix_spawn_file_actions_t *actions, int from, int to)
{
    if (from != to)
        return posix_spawn_file_actions_adddup2(actions, from, to);

    const int spare = fcntl(from, F_DUPFD_CLOEXEC, 64);

    if (spare < 0)
        return errno;
    close(spare);
    return posix_spawn_file_actions_adddup2(actions, from, spare)
               ?: posix_spawn_file_actions_adddup2(actions, spare, to)
               ?: posix_spawn_file_actions_addclose(actions, spare);
}
#define posix_spawn_file_actions_adddup2 compat_adddup2
#endif

/* It closes those that are open now. */
static inline int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions,
                                                           int first)
{
    DIR *open_files = opendir("/proc/self/fd");

    if (!open_files)
        return errno;
    for (const struct dirent *file; (file = readdir(open_files));) {
        const int fd = (int)strtol(file->d_name, NULL, 10);

        if (*file->d_name != '.' && fd >= first)
            posix_spawn_file_actions_addclose(actions, fd);
    }
    closedir(open_files);
    return 0;
}
#endif
