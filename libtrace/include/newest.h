/* The present state of a trace and its collectors, for the tools that watch a running job. */
#ifndef LIBTRACE_INCLUDE_NEWEST_H
#define LIBTRACE_INCLUDE_NEWEST_H

#include "libtrace/include/reader.h"

/* A running collector writes at least a heartbeat every second. */
#define NEWEST_STALE_NS INT64_C(5000000000)

/* A reader that has read the very end of the trace, or NULL with a message in `error`. */
struct trace_reader *newest_open(const char *directory, char error[TRACE_ERROR_SIZE]);

/* The summary alone, which costs no reading of events. All zeros, and false, on a failure. */
bool newest_summary(const char *directory, struct trace_summary *summary,
                    char error[TRACE_ERROR_SIZE]);

/* Of all streams together. */
struct trace_totals newest_totals(const struct trace_reader *reader);

/* The filled share of a stream's fullest ring. */
double newest_ring_fill(const struct trace_stream *stream);

/* How long ago the trace ends, by this host's clock. */
int64_t newest_age_ns(const struct trace_summary *summary);

#endif
