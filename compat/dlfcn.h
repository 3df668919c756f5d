#include_next <dlfcn.h>

#ifndef COMPAT_DLFCN_H
#define COMPAT_DLFCN_H

#if !__GLIBC_PREREQ(2, 35)
struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    void *dlfo_eh_frame;
    unsigned long long reserved[7];
};
#endif

/* NULL before glibc 2.35. Weak, so that what is built for an old glibc still uses a new one's. */
extern int _dl_find_object(void *address, struct dl_find_object *found)
    __attribute__((weak, visibility("default")));

#endif
