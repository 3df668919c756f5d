/*
 * Carries the usual sums from a host's report to the whole. Like all of partial.h, these write
 * while packing, and add to the whole's while merging.
 */
#ifndef ANALYSIS_MERGING_H
#define ANALYSIS_MERGING_H

#include "analysis/cells.h"
#include "analysis/histogram.h"
#include "analysis/ledger.h"
#include "libtrace/include/partial.h"

/* The keys' details must be known to partial_equal(). */
void merge_ledger(struct partial *partial, struct ledger *ledger);
/* The same, where more hangs on the entries. It pairs them, and returns them in the host's order,
 * to g_ptr_array_unref(). */
GPtrArray *merge_entries(struct partial *partial, struct ledger *ledger);

/* For cells by name, with no group or a name's index plus 1 as the group. */
void merge_cells_by_name(struct partial *partial, struct cells *cells);
void merge_cells_by_call(struct partial *partial, struct cells *cells);
/* Applies one of those to an array of cells by thread. */
void merge_cells_by_thread(struct partial *partial, GArray *array,
                           void (*merge)(struct partial *partial, struct cells *cells));

void merge_histogram(struct partial *partial, struct histogram *histogram);

/* The element that belongs to the host's name or thread number `i`. */
#define OF_NAME(partial, array, type, i) ELEMENT(array, type, partial_name(partial, i)->index)
#define OF_THREAD(partial, array, type, i)                                                         \
    ELEMENT(array, type, partial_thread(partial, i)->thread->index)

#endif
