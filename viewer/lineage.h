/* Arrows to the start of each task: from the ends of those it depends on, else from its creation.
 * Likewise from each launch to its first work on a GPU. */
#ifndef VIEWER_LINEAGE_H
#define VIEWER_LINEAGE_H

#include "viewer/figures.h"

#define LINEAGE_TYPES                                                                              \
    (REPLAY_BIT(TRACE_TRACK_CREATE) | REPLAY_BIT(TRACE_DEPEND) | REPLAY_BIT(TRACE_TRACK_RUN) |     \
     REPLAY_BIT(TRACE_TRACK_FINISH))

#define LINEAGE_MAX_TASKS 65536 /* It remembers at least the latest this many. */
#define LINEAGE_MAX_DEPENDENCES 8

struct lineage;

struct lineage *lineage_new(void);
void lineage_free(struct lineage *lineage);

/* Takes an event of LINEAGE_TYPES, with its row and name in the legend. */
void lineage_take(struct lineage *lineage, const struct trace_event *event, uint32_t row,
                  uint32_t name, const struct figures_sink *sink);

void lineage_take_launch(struct lineage *lineage, const struct trace_event *begin, uint32_t row);
void lineage_take_work(struct lineage *lineage, const struct figure *work,
                       const struct figures_sink *sink);

#endif
