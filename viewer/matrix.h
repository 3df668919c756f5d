/* Who sends how much to whom. page/matrix.js describes the answer. */
#ifndef VIEWER_MATRIX_H
#define VIEWER_MATRIX_H

#include "libtrace/include/replay.h"
#include "viewer/legend.h"

#define MATRIX_MAX_PAIRS (1u << 18) /* Of threads. The messages of later ones are only counted. */

/* Returns NULL with a message in `error`, also when cancelled. */
json_t *matrix_build(const char *directory, struct legend *legend, const struct replay_options *how,
                     char error[TRACE_ERROR_SIZE]);

#endif
