/* Chores with files that the C library has no single call for. */
#ifndef LIBTRACE_INCLUDE_FILES_H
#define LIBTRACE_INCLUDE_FILES_H

#include <ftw.h>
#include <stdio.h>
#include <sys/resource.h>

static inline int files_remove_one(const char *path, const struct stat *status, int type,
                                   struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

/* Deletes a folder with all that is in it, as far as it can. It follows no link. */
static inline void files_remove_tree(const char *folder)
{
    enum { OPEN_FOLDERS = 8 };

    nftw(folder, files_remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* Lets this process open as many files as it may, and returns how many that is. */
static inline rlim_t files_raise_limit(void)
{
    struct rlimit limit = {0};

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        return limit.rlim_max;
    return limit.rlim_cur;
}

#endif
