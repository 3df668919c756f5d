/* Turns the replay into the calls of an exporter. */
#ifndef EXPORT_COMMON_FEED_H
#define EXPORT_COMMON_FEED_H

#include "export/exporter.h"

struct feed;

/* Starts the exporter, and adds it to the replay as a consumer. */
struct feed *feed_start(const struct exporter *exporter, struct replay *replay,
                        const struct selection *selection, struct output *output);

/* After the replay's last step. Finishes the exporter, and frees the feed. */
void feed_finish(struct feed *feed);

/* How many it has passed on so far. */
uint64_t feed_cpu_states(const struct feed *feed);

#endif
