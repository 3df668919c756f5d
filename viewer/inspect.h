/* Finds single figures, with their exact times and fields. page/api.js describes the answers. */
#ifndef VIEWER_INSPECT_H
#define VIEWER_INSPECT_H

#include "viewer/summary.h"

/* The first figure with this band and name that touches the times. */
json_t *inspect_detail(struct summary *summary, uint32_t band, uint32_t name, int64_t from_ns,
                       int64_t to_ns);

/* The nearest figure that begins after time_ns (or before it), and whose name holds `text`. */
json_t *inspect_find(struct summary *summary, const char *text, int64_t time_ns, bool backward);

#endif
