#include_next <spawn.h>

#if !__GLIBC_PREREQ(2, 34) && !defined(COMPAT_SPAWN_H)
#define COMPAT_SPAWN_H
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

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
