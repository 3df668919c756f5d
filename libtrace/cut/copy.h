/* Goes through the chunks of one stream that a cut needs, and writes that stream of the cut. */
#ifndef LIBTRACE_CUT_COPY_H
#define LIBTRACE_CUT_COPY_H

#include "libtrace/cut/plan.h"
#include "libtrace/read/stream.h"

/* Takes over `place`, the new stream's folder, and adds to `result`. */
bool copy_stream(const struct plan *plan, const struct stream *source, int place,
                 const struct cut_options *options, struct cut_result *result,
                 char error[TRACE_ERROR_SIZE]);

#endif
