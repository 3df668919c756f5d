/*
 * The summary of a range of time, as one block of bytes: a packed raster, and lists of what does
 * not fit into one. Tiles come from a cache file, so tile_is_valid() checks all that is used as an
 * index.
 */
#ifndef VIEWER_TILE_H
#define VIEWER_TILE_H

#include "viewer/raster.h"

#define TILE_COLUMNS 256
#define TILE_MAX_TIME_NS (INT64_C(1) << 60)
#define TILE_MAX_ARROWS 4096
#define TILE_MAX_OVERHANGS (1u << 22) /* More than a leaf has events. */

struct tile_cells {
    uint32_t band, row;
    uint64_t has_end;
    uint16_t names[TILE_COLUMNS];
    uint8_t shades[TILE_COLUMNS];
};

struct tile_plot {
    uint32_t band, row;
    double lows[TILE_COLUMNS], highs[TILE_COLUMNS], lasts[TILE_COLUMNS];
    uint8_t others[TILE_COLUMNS];
};

struct name_total {
    uint64_t name;
    uint64_t bars;  /* Spans, states, intervals and gaps that began. */
    uint64_t ticks; /* Marks and values. */
    uint64_t spans; /* That ended. */
    double total_ns;
    double self_ns;
};

/* A value, a tick, or the part of a bar, that lies before the tile in which it was recorded. */
struct overhang {
    int64_t from_ns, to_ns;
    uint32_t band, row;
    uint32_t name;
    uint32_t kind; /* enum band_kind */
    double value;
};

struct latest_value {
    uint32_t band, row;
    int64_t time_ns;
    double value;
};

enum tile_list {
    TILE_CELLS,
    TILE_PLOTS,
    TILE_TOTALS,
    TILE_OVERHANGS,
    /* Only in leaves: */
    TILE_ARROWS,  /* Those that follow from events of an earlier leaf. */
    TILE_VALUES,  /* Of every plot so far, at the leaf's end. */
    TILE_BACKLOG, /* struct replay_backlog, likewise. */
    TILE_LISTS,
};

struct tile_head {
    int64_t from_ns;
    int64_t to_ns;           /* Exclusive. */
    int64_t reach_ns;        /* The earliest time in an arrow or overhang, or from_ns. */
    int64_t overhang_end_ns; /* No overhang matters after this. */
    uint64_t events;
    uint64_t flaws; /* Damaged places and delayed events, which another pass may not meet. */
    int64_t shift;
    int64_t lacks_overhangs; /* There was no room for all, so its children's must be used. */
};

struct tile {
    struct tile_head head;
    uint64_t counts[TILE_LISTS];
    float events[TILE_COLUMNS];
    /* The lists follow, in order. */
};

/* A tile in the making. */
struct draft {
    struct tile_head head;
    struct raster *raster;
    GArray *lists[TILE_LISTS]; /* Totals are by name. Cells and plots stay in the raster. */
};

void draft_start(struct draft *draft, int64_t from_ns, int shift);
void draft_clear(struct draft *draft);
void draft_add_overhang(struct draft *draft, struct overhang overhang);
void draft_add_tile(struct draft *draft, const struct tile *child);

/* Returns the tile, to g_free(). */
struct tile *draft_finish(struct draft *draft, int64_t to_ns);

static inline struct name_total *totals_at(GArray *totals, uint32_t name)
{
    return ELEMENT(totals, struct name_total, name);
}

void total_add(struct name_total *total, const struct name_total *part);

/* Adds a tile's totals to an array of them by name. */
void totals_add_tile(GArray *totals, const struct tile *tile);

static inline bool tile_overhangs_reach(const struct tile_head *head, int64_t from_ns,
                                        int64_t to_ns)
{
    return head->reach_ns < MIN(head->from_ns, to_ns) && head->overhang_end_ns >= from_ns;
}

size_t tile_size(const struct tile *tile);
const void *tile_list(const struct tile *tile, enum tile_list list);
bool tile_head_is_valid(const struct tile_head *head);
bool tile_is_valid(const struct tile *tile, size_t size, struct legend_size legend);

#define TILE_EACH(type, item, tile, list)                                                          \
    for (const type *(item) = tile_list(tile, list), *item##_end = (item) + (tile)->counts[list];  \
         (item) < item##_end; (item)++)

/* Paints the tile's columns. `rows` has a flag for each row, or is NULL for all. */
void tile_paint(const struct tile *tile, struct raster *raster, const bool *rows);
void overhang_paint(const struct overhang *overhang, struct raster *raster);

#endif
