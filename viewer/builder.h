/* Follows a trace from the end of its pyramid, and adds a leaf for each run of events. */
#ifndef VIEWER_BUILDER_H
#define VIEWER_BUILDER_H

#include "viewer/pyramid.h"

/* A view of a few leaves or less is drawn from their events, so these bound the time it takes. */
#define LEAF_EVENTS (1u << 17)
#define LEAF_NS INT64_C(60000000000)

/* The trace and what is known of it. */
struct source {
    const char *directory;
    struct legend *legend;
    struct pyramid *pyramid;
};

/* Where the first `leaves` leaves end. */
int64_t source_end_of(const struct source *source, uint64_t leaves);

/* Like figures_open(), from the end of the first `leaves` leaves, with the messages that are in
 * flight there. */
struct figures *source_replay(const struct source *source, uint64_t leaves, int64_t to_ns,
                              const struct figures_sink *sink, char error[TRACE_ERROR_SIZE]);

struct builder;

struct builder *builder_open(const struct source *source, char error[TRACE_ERROR_SIZE]);
void builder_close(struct builder *builder);

/* Works for a few milliseconds, and sets `status` to how far that has brought it. */
bool builder_step(struct builder *builder, enum replay_status *status,
                  char error[TRACE_ERROR_SIZE]);

/* Every event before this has been taken in. */
int64_t builder_position(const struct builder *builder);
bool builder_is_paused(const struct builder *builder);

/* How far back the unfinished leaf's overhangs go; INT64_MAX if it has none. */
int64_t builder_reach(const struct builder *builder);

/* What its reader has met. */
struct trace_summary builder_reading(const struct builder *builder);

/* New arrays: of struct name_total by name, open spans included, and of struct latest_value. */
GArray *builder_totals(struct builder *builder);
GArray *builder_values(const struct builder *builder);

#endif
