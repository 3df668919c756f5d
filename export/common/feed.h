/* Visits a trace with the public reader, and makes the calls of an exporter. */
#ifndef EXPORT_COMMON_FEED_H
#define EXPORT_COMMON_FEED_H

#include "export/exporter.h"

struct feed;

/* Opens the trace and starts the exporter. Returns NULL with a message in `error`. */
struct feed *feed_start(const struct exporter *exporter, const char *trace,
                        const char *const *options, struct output *output,
                        char error[CR_READ_ERROR_SIZE]);

/* Each cr_read_next() on it feeds the exporter. */
struct cr_reader *feed_reader(const struct feed *feed);

/* Finishes the exporter, closes the reader, and frees the feed. */
void feed_finish(struct feed *feed);

/* How many it has passed on so far. */
uint64_t feed_cpu_states(const struct feed *feed);

#endif
