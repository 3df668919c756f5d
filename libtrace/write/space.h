/* How much a stream may still take of its disk and its quotas before the reserve. */
#ifndef LIBTRACE_WRITE_SPACE_H
#define LIBTRACE_WRITE_SPACE_H

#include "libtrace/include/stream_settings.h"

struct space {
    struct space_rule rule;
    /* Of the limit that was nearest at the last look. */
    const char *limit; /* "the disk", "the user's quota" and so on */
    uint64_t reserve;
    int64_t headroom; /* Bytes above the reserve, less what has been taken since. */
    bool has_spare_inodes;
    uint64_t seconds_left; /* At the recent rate; UINT64_MAX if it is not filling. */

    uint64_t look_at_ns;
    int64_t look_below;
    struct space_sample {
        uint64_t ns;
        int64_t headroom;
    } older, newer;
};

/* Asks the kernel about the file system of `fd`, and the quotas of its owners. */
void space_look(struct space *space, int fd, uint64_t now_ns);

/* A look may cost a shared file system's servers a request, so they are few while there is room. */
static inline bool space_look_is_due(const struct space *space, uint64_t now_ns)
{
    return space->headroom < space->look_below || now_ns >= space->look_at_ns;
}

#endif
