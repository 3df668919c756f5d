/* Puts together the census of a trace, from those that its key chunks store. */
#ifndef LIBTRACE_READ_TALLY_H
#define LIBTRACE_READ_TALLY_H

#include "libtrace/include/census.h"
#include "libtrace/read/stream.h"

/* Adds the stream's processes, and its steps if it `keeps_time` for the trace. */
void tally_stream(struct stream *stream, bool keeps_time, struct trace_census *census);

#endif
