/* Arrows to the start of each task: from the ends of those it depends on, else from its creation.
 */
#ifndef VIEWER_LINEAGE_H
#define VIEWER_LINEAGE_H

#include "viewer/figures.h"

#define LINEAGE_TYPES                                                                              \
    (REPLAY_BIT(TRACE_TRACK_CREATE) | REPLAY_BIT(TRACE_DEPEND) | REPLAY_BIT(TRACE_TRACK_RUN) |     \
     REPLAY_BIT(TRACE_TRACK_FINISH))

#define LINEAGE_MAX_DEPENDENCES 8

/* It remembers the latest RECORDS_MAX_RETIRED tasks. To records_clear(). */
void lineage_init(struct records *lineage);

/* Takes an event of LINEAGE_TYPES, with its row and name in the legend. */
void lineage_take(struct records *lineage, const struct trace_event *event, uint32_t row,
                  uint32_t name, const struct figures_sink *sink);

#endif
