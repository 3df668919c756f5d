/* The picture of some rows over some time, from the pyramid where it is fine enough and from the
 * trace's events where it is not. */
#ifndef VIEWER_PICTURE_H
#define VIEWER_PICTURE_H

#include "viewer/builder.h"

#define PICTURE_MAX_ROWS 256
#define PICTURE_MAX_WIDTH 4096
#define PICTURE_MAX_ARROWS 2000

struct picture_query {
    int64_t from_ns;
    int64_t to_ns;  /* Exclusive, and later than from_ns. */
    uint32_t width; /* In pixels. */
    int64_t summarized_ns;
    int64_t tail_reach_ns; /* See builder_reach(). */
    bool rows[LEGEND_MAX_ROWS];
};

/* page/api.js describes the answer, which is JSON. Returns NULL with a message in `error`. */
GString *picture_build(const struct source *source, const struct picture_query *query,
                       char error[TRACE_ERROR_SIZE]);

#endif
