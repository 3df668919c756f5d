/* A picture of a heat, as JSON. viewer/page/heatmap.js describes and draws it. */
#ifndef ANALYSIS_HEAT_MAP_H
#define ANALYSIS_HEAT_MAP_H

#include <jansson.h>

#include "libtrace/include/replay.h"

#define HEAT_MAP_MAX_COLUMNS 512
#define HEAT_MAP_MAX_LINES 512

struct heat;

/* A row is a thread or a process. Where there are more rows than lines, a line shows the one of its
 * rows that differs most from the mean of all. */
struct heat_query {
    int64_t from_ns, to_ns;
    uint32_t columns, lines; /* At most. */
    uint32_t first_row, rows;
    const char *marked; /* "HOST/PID/TID" of a thread whose row its line must show, or NULL. */
    bool by_process;
    bool with_helpers; /* Also the threads that are no workers. */
};

/* Both heats must be settled. `whole` tells the helpers and the steps, and may be `heat` itself. */
json_t *heat_map_draw(struct heat *heat, const struct heat *whole, const struct heat_query *query);

/* Replays a selection, and draws all of it. Returns NULL with a message in `error`. */
json_t *heat_map_build(const char *directory, const struct replay_options *options,
                       char error[TRACE_ERROR_SIZE]);

#endif
