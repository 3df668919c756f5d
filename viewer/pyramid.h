/*
 * The tiles of a trace, in a cache file. Leaves follow each other in time; each PYRAMID_FANOUT
 * tiles of a level make one of the next. Only their heads are kept in memory.
 *
 * One thread adds, clears and trims. Any thread may read.
 */
#ifndef VIEWER_PYRAMID_H
#define VIEWER_PYRAMID_H

#include "viewer/tile.h"

#define PYRAMID_FANOUT 4
#define PYRAMID_LEVELS 16

struct place {
    int level;
    uint64_t index;
};

/* Above every leaf. Like any place, it has no tile until all its children have. */
#define PYRAMID_ROOT ((struct place){PYRAMID_LEVELS - 1, 0})

static inline uint64_t pyramid_leaves_below(struct place place)
{
    _Static_assert(PYRAMID_FANOUT == 1 << 2, "two bits for each level");
    return UINT64_C(1) << 2 * place.level;
}

struct pyramid;

/* Opens the cache in the trace folder, else in the user's cache folder, else a nameless one.
 * What it holds is used if it was made under the same `fingerprint`; `legend` must be new. */
struct pyramid *pyramid_open(const char *directory, uint64_t fingerprint, struct legend *legend,
                             char error[TRACE_ERROR_SIZE]);
void pyramid_close(struct pyramid *pyramid);

bool pyramid_clear(struct pyramid *pyramid, uint64_t fingerprint, char error[TRACE_ERROR_SIZE]);
bool pyramid_add_leaf(struct pyramid *pyramid, const struct tile *leaf,
                      char error[TRACE_ERROR_SIZE]);

/* Gives back the disk space of tiles whose events have been deleted. */
void pyramid_trim(struct pyramid *pyramid, int64_t first_ns);

/* Whether a tile has failed to load since the last clearing. */
bool pyramid_is_damaged(struct pyramid *pyramid);

uint64_t pyramid_count(struct pyramid *pyramid, int level);

/* The first leaf that ends after time_ns, or the count of leaves. */
uint64_t pyramid_leaf_at(struct pyramid *pyramid, int64_t time_ns);

/* False and NULL if there is no such tile. Free it with g_free(). */
bool pyramid_head(struct pyramid *pyramid, struct place place, struct tile_head *head);
struct tile *pyramid_load(struct pyramid *pyramid, struct place place);

/* Moves *leaf on (or back) to the nearest leaf, itself included, that passes `test`. A tile must
 * pass if one of its children does. Returns false if there is none. */
bool pyramid_search(struct pyramid *pyramid, uint64_t *leaf, bool backward,
                    bool (*test)(const struct tile *tile, const void *wanted), const void *wanted);

#endif
