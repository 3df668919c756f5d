/* A flame graph of bounded size, as page/flame_tree.js describes it. */
#ifndef VIEWER_FLAME_H
#define VIEWER_FLAME_H

#include "viewer/flame_side.h"

struct flame_query {
    enum flame_source source;
    struct replay_options replay;
    const struct selection *baseline; /* What to compare the selection with, or NULL. */
    uint32_t max_frames;              /* The largest are kept. */
};

/* Returns NULL with a message in `error`, also when cancelled. */
json_t *flame_build(const char *directory, const struct flame_query *query,
                    char error[TRACE_ERROR_SIZE]);

#endif
