/* Finds single figures, with their exact times and fields. page/api.js describes the answers. */
#ifndef VIEWER_INSPECT_H
#define VIEWER_INSPECT_H

#include "viewer/summary.h"

/* The first figure with this band and name that touches the times. LEGEND_NONE is any name. */
json_t *inspect_detail(struct summary *summary, uint32_t band, uint32_t name, int64_t from_ns,
                       int64_t to_ns);

/* Replays about a leaf, which ends at to_ns, or until there is `enough`. Closes `figures`. */
void inspect_scan(struct figures *figures, int64_t to_ns, const bool *enough);

/* The unfinished leaf, which has no tile, ends with the trace. */
int64_t inspect_end_of_leaf(const struct source *source, const struct summary_status *status,
                            uint64_t leaf);

#endif
