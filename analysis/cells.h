/* A hash table of sums that is quick enough to be used at every event. All zeros is empty. */
#ifndef ANALYSIS_CELLS_H
#define ANALYSIS_CELLS_H

#include <glib.h>
#include <stdint.h>

#include "libtrace/include/event.h"
#include "libtrace/include/sum.h"

struct cell {
    uint64_t key; /* Never 0. */
    uint64_t count;
    trace_sum total;
    trace_sum self;
};

struct cells {
    struct cell *slots;
    uint32_t capacity; /* A power of two. */
    uint32_t used;
    uint32_t shift;
};

struct cell *cells_add(struct cells *cells, uint64_t key);
void cells_clear(struct cells *cells);

static inline uint64_t cells_key_of_index(uint32_t group, uint32_t name)
{
    return (uint64_t)group << 32 | (name + 1);
}

static inline uint64_t cells_key(uint32_t group, const struct trace_name *name)
{
    return cells_key_of_index(group, name->index);
}

static inline uint32_t cell_group(const struct cell *cell)
{
    return (uint32_t)(cell->key >> 32);
}

static inline uint32_t cell_name_index(const struct cell *cell)
{
    return (uint32_t)cell->key - 1;
}

/* The cell that has the key, or the empty one where it belongs. */
static inline struct cell *cells_probe(const struct cells *cells, uint64_t key)
{
    uint32_t at = (uint32_t)(key * 0x9e3779b97f4a7c15 >> cells->shift);

    while (cells->slots[at].key != key && cells->slots[at].key != 0)
        at = (at + 1) & (cells->capacity - 1);
    return &cells->slots[at];
}

static inline struct cell *cells_find(const struct cells *cells, uint64_t key)
{
    struct cell *cell = cells->slots ? cells_probe(cells, key) : NULL;

    return cell && cell->key ? cell : NULL;
}

/* Adds it if it is missing, which moves the others. */
static inline struct cell *cells_get(struct cells *cells, uint64_t key)
{
    struct cell *cell = cells_find(cells, key);

    return G_LIKELY(cell) ? cell : cells_add(cells, key);
}

/* Adds `part` to the cell that has its key. */
static inline void cells_add_to(struct cells *cells, const struct cell *part)
{
    struct cell *sum = cells_get(cells, part->key);

    sum->count += part->count;
    sum->total += part->total;
    sum->self += part->self;
}

/* For loops: the cell after `cell`, the first after NULL, and NULL after the last. */
const struct cell *cells_next(const struct cells *cells, const struct cell *cell);

#endif
