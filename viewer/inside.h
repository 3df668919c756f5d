/* What was measured during one span. page/inside.js describes the answer. */
#ifndef VIEWER_INSIDE_H
#define VIEWER_INSIDE_H

#include "viewer/summary.h"

/* The legend must have the band. `how` selects the span's times, with its end. Returns NULL with a
 * message in `error`. */
json_t *inside_measure(struct summary *summary, uint32_t band, const struct replay_options *how,
                       char error[TRACE_ERROR_SIZE]);

#endif
