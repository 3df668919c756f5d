/* One column of the batch that is being filled. */
#ifndef LIBREAD_COLUMN_H
#define LIBREAD_COLUMN_H

#include "libread/table.h"

enum { BATCH_ROWS = 1 << 16 }; /* And those of one more step. */

struct column {
    struct cr_column public;
    const struct column_plan *plan;
    struct values {
        void *data;
        size_t capacity; /* In rows. */
    } values, earlier;   /* Those of the batch before. */
    /* Of a column of texts: */
    GPtrArray *texts;
    GStringChunk *copies;
    GHashTable *codes;     /* By text. The next two spare most rows the hashing. */
    struct recent *recent; /* By address. */
    GArray *by_index;      /* Of a name or a process: its code plus 1, or 0. */
    size_t text_bytes;
};

struct column *column_new(const struct column_plan *plan);
void column_free(struct column *column);

/* After a batch that had rows. */
void column_empty(struct column *column);

/* Puts the scan's rows behind the first `filled`. */
void column_fill(struct column *column, size_t filled, const struct scan *scan);

/* Completes a batch of so many rows. */
void column_seal(struct column *column, size_t filled, struct scan *scan);

/* Until it is emptied, the column then has no values. The caller has them, to g_free(). */
void *column_take_values(struct column *column);

#endif
