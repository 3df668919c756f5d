/* A report as one HTML file that needs nothing else. page/saved.html is its frame. */
#ifndef VIEWER_SAVED_H
#define VIEWER_SAVED_H

#include <jansson.h>

#include "libtrace/include/replay.h"

/* `report` is what report_build() made with `how`. The pictures read the trace again. Returns NULL
 * with a message in `error`. */
GString *saved_report(const char *directory, const json_t *report, const struct replay_options *how,
                      char error[TRACE_ERROR_SIZE]);

#endif
