/* The call paths of one selection: all of a flame graph, or one side of a comparison. They are
 * those of `corering export --to folded`. */
#ifndef VIEWER_FLAME_SIDE_H
#define VIEWER_FLAME_SIDE_H

#include <jansson.h>

#include "libtrace/include/paths.h"
#include "libtrace/include/pool.h"
#include "libtrace/include/replay.h"

#define FLAME_MAX_PATHS (1u << 19)

enum flame_source { FLAME_SAMPLES, FLAME_SPANS };

/* A line of a function, and the time of the samples that were at it or in what it calls. */
struct flame_line {
    const struct trace_call *call;
    trace_sum ns;
};

struct flame_side {
    struct paths paths;
    GArray *overhead; /* By path: the trace_sum of its sampled self time that was not work. */
    /* The rest is private. */
    struct pool pool;
    struct replay *replay;
    GArray *by_call;     /* struct flame_line, with only the call's own time. */
    GArray *by_thread;   /* trace_sum */
    GHashTable *streams; /* A name for each stream of a GPU, by its text. */
};

/* Either way, end with flame_side_clear(). The names in the paths last until then. */
bool flame_side_read(struct flame_side *side, const char *directory,
                     const struct replay_options *how, enum flame_source source,
                     char error[TRACE_ERROR_SIZE]);
void flame_side_clear(struct flame_side *side);

/* Its times and counts, and the ranks and threads that it has met: see page/flame_tree.js. */
json_t *flame_side_describe(const struct flame_side *side);
json_t *flame_side_workers(const struct flame_side *side);

/* An array of struct flame_line, to g_array_unref(). */
GArray *flame_side_lines(const struct flame_side *side);

#endif
