/*
 * Numbers for the names, rows and bands of a timeline. Unlike a reader's indexes they hold for
 * every reader of the trace, for the cache and for the page. Any thread may call.
 *
 * A row is a thread or a track with intervals. A band is one strip of a row.
 */
#ifndef VIEWER_LEGEND_H
#define VIEWER_LEGEND_H

#include <glib.h>
#include <jansson.h>

#include "libtrace/include/census.h"

#define LEGEND_MAX_NAMES 65536 /* Those that do not fit share name 0. */
#define LEGEND_MAX_ROWS 16384
#define LEGEND_MAX_BANDS 65536          /* Each takes some kilobytes in a raster. */
#define LEGEND_MAX_CPU_BANDS (3 * 4096) /* Besides those. */
#define LEGEND_MAX_DEPTH 32
#define LEGEND_MAX_PLOTS 4096
#define LEGEND_MAX_TRACK_ROWS 64 /* For each process. */
#define LEGEND_NONE UINT32_MAX   /* A row or band past a limit. */

enum band_kind {
    BAND_STATE,
    BAND_MARK,
    BAND_INTERVAL,
    BAND_GAP,
    BAND_CPU,
    BAND_SPAN,
    BAND_PLOT,
    BAND_KINDS
};

struct band {
    uint32_t row;
    uint32_t kind;   /* enum band_kind */
    uint32_t detail; /* A span's depth, a plot's name, an enum trace_cpu_state, or 0. */
    bool is_gauge;   /* A counter and a gauge of one name have a plot each. */
};

struct legend_size {
    uint64_t version; /* Grows with every change. */
    uint32_t names;
    uint32_t rows;
    uint32_t bands;
    bool overflowed;
};

struct legend;

struct legend *legend_new(void);
void legend_free(struct legend *legend);

/* For every replay whose names go into the legend. */
struct name_owners *legend_name_owners(const struct legend *legend);
struct legend_size legend_size(struct legend *legend);

/* These add what is missing. With `relabel`, a row takes on the thread's present name and rank. */
uint32_t legend_name(struct legend *legend, const char *text, enum trace_activity activity);
uint32_t legend_thread_row(struct legend *legend, const struct trace_thread *thread, bool relabel);
uint32_t legend_track_row(struct legend *legend, const struct trace_process *process,
                          uint64_t track, const char *title); /* Empty for "track N". */
uint32_t legend_band(struct legend *legend, struct band band);

/* Before a replay with a sampler's stream, whose threads have no one id (see samples.h), or
 * without. Rows of the other sort are not found again. */
void legend_set_sampled(struct legend *legend, bool is_sampled);

/* The keys of this process's rows are this, a slash and more. To g_free(). */
char *legend_key_of_life(struct legend *legend, const struct trace_life *life);

/* Marks every row as gone, until it is asked for again. */
void legend_retire_rows(struct legend *legend);

/* By number, below the sizes. The text is valid UTF-8 and lives as long as the legend. */
const char *legend_text(struct legend *legend, uint32_t name);
struct band legend_band_at(struct legend *legend, uint32_t band);
json_t *legend_row_at(struct legend *legend, uint32_t row); /* A copy. */

/* All that is newer than a version, for the page and the cache. */
json_t *legend_changes(struct legend *legend, uint64_t since);

/* Takes in another legend's changes, in order. Returns false if they do not fit. */
bool legend_apply(struct legend *legend, json_t *changes);

#endif
