/* Keeps the heat of the whole trace, on a thread of its own that starts at the first question. Any
 * thread may call. page/api.js describes the answers. */
#ifndef VIEWER_OVERVIEW_H
#define VIEWER_OVERVIEW_H

#include "analysis/heat_map.h"
#include "viewer/summary.h"

struct overview;

struct overview *overview_new(struct summary *summary);
void overview_free(struct overview *overview);

/* From what has been read so far, in the columns of the whole trace, and so at once. Both return
 * NULL with a message in `error`. */
json_t *overview_draw(struct overview *overview, const struct heat_query *query,
                      char error[TRACE_ERROR_SIZE]);

/* Replays a selection of the query's times, for narrower columns or for one job. */
json_t *overview_draw_closely(struct overview *overview, const struct replay_options *how,
                              const struct heat_query *query, char error[TRACE_ERROR_SIZE]);

#endif
