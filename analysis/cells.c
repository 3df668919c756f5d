#include "analysis/cells.h"

enum { FIRST_BITS = 2 };

static void grow(struct cells *cells)
{
    struct cells old = *cells;

    cells->shift = old.slots ? old.shift - 1 : 64 - FIRST_BITS;
    cells->capacity = old.slots ? 2 * old.capacity : 1 << FIRST_BITS;
    cells->slots = g_new0(struct cell, cells->capacity);
    for (const struct cell *cell = NULL; (cell = cells_next(&old, cell));)
        *cells_probe(cells, cell->key) = *cell;
    g_free(old.slots);
}

struct cell *cells_add(struct cells *cells, uint64_t key)
{
    if (!cells->slots || cells->used >= cells->capacity / 2)
        grow(cells);

    struct cell *cell = cells_probe(cells, key);
    cell->key = key;
    cells->used++;
    return cell;
}

const struct cell *cells_next(const struct cells *cells, const struct cell *cell)
{
    for (size_t at = cell ? (size_t)(cell - cells->slots) + 1 : 0;
         cells->slots && at < cells->capacity; at++) {
        if (cells->slots[at].key)
            return &cells->slots[at];
    }
    return NULL;
}

void cells_clear(struct cells *cells)
{
    g_free(cells->slots);
    *cells = (struct cells){0};
}
