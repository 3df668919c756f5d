/* How a stream is written. These are the user's settings in the section `output`. */
#ifndef LIBTRACE_INCLUDE_STREAM_SETTINGS_H
#define LIBTRACE_INCLUDE_STREAM_SETTINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define STREAM_IDLE_LOOPS_SIZE 2048 /* Globs, one a line, and a zero. */

/* What to leave free of the disk and of each quota. All zeros is the default. */
struct space_rule {
    enum { SPACE_AUTO, SPACE_BYTES, SPACE_MILLIONTHS } unit;
    uint64_t amount;
};

struct stream_settings {
    char directory[PATH_MAX];
    uint64_t flush_interval_ns;
    uint64_t rotate_size;
    uint64_t keep_size; /* 0 keeps all. */
    struct space_rule keep_free;
    bool force_pwrite; /* writer: auto or pwrite */
};

#endif
