#include "analysis/merging.h"

#include "libtrace/include/arrays.h"

static GPtrArray *carry_entries(struct partial *partial, struct ledger *ledger, bool pairs)
{
    const guint count = partial_number(partial, ledger->count);
    GPtrArray *entries =
        partial->is_merging ? g_ptr_array_sized_new(count) : ledger_in_order(ledger);
    struct ledger_entry part = ledger->left_out;

    PARTIAL_COPY(partial, part);
    if (partial->is_merging)
        ledger_merge(&ledger->left_out, &part);
    for (guint i = 0; i < count; i++) {
        partial_copy(partial, partial->is_merging ? &part : entries->pdata[i], sizeof(part));
        if (partial->is_merging) {
            PARTIAL_MEND(partial, part.key.name);
            PARTIAL_MEND(partial, part.key.detail);
            PARTIAL_MEND(partial, part.key.thread);
            PARTIAL_MEND(partial, part.key.other);
            g_ptr_array_add(entries, ledger_get(ledger, part.key));
            ledger_merge(entries->pdata[i], &part);
        }
        if (pairs)
            partial_pair(partial, entries->pdata[i]);
    }
    return entries;
}

void merge_ledger(struct partial *partial, struct ledger *ledger)
{
    g_ptr_array_unref(carry_entries(partial, ledger, false));
}

GPtrArray *merge_entries(struct partial *partial, struct ledger *ledger)
{
    return carry_entries(partial, ledger, true);
}

static uint64_t key_by_name(const struct partial *partial, const struct cell *cell)
{
    const uint32_t group = cell_group(cell);

    return cells_key(group ? partial_name(partial, group - 1)->index + 1 : 0,
                     partial_name(partial, cell_name_index(cell)));
}

static uint64_t key_by_call(const struct partial *partial, const struct cell *cell)
{
    const struct trace_call *call = partial->calls->pdata[cell_name_index(cell)];

    return cells_key_of_index(0, call->index);
}

static void carry_cells(struct partial *partial, struct cells *cells,
                        uint64_t (*key_of)(const struct partial *partial, const struct cell *cell))
{
    const uint64_t count = partial_number(partial, cells->used);

    for (const struct cell *cell = NULL; !partial->is_merging && (cell = cells_next(cells, cell));)
        partial_copy(partial, (void *)cell, sizeof(*cell));
    for (uint64_t i = 0; partial->is_merging && i < count; i++) {
        struct cell part;

        PARTIAL_COPY(partial, part);
        part.key = key_of(partial, &part);
        cells_add_to(cells, &part);
    }
}

void merge_cells_by_name(struct partial *partial, struct cells *cells)
{
    carry_cells(partial, cells, key_by_name);
}

void merge_cells_by_call(struct partial *partial, struct cells *cells)
{
    carry_cells(partial, cells, key_by_call);
}

void merge_cells_by_thread(struct partial *partial, GArray *array,
                           void (*merge)(struct partial *partial, struct cells *cells))
{
    for (guint i = 0; i < partial->threads->len; i++)
        merge(partial, OF_THREAD(partial, array, struct cells, i));
}

void merge_histogram(struct partial *partial, struct histogram *histogram)
{
    struct histogram part = *histogram;

    if (!partial_number(partial, part.count))
        return;
    PARTIAL_COPY(partial, part);
    if (partial->is_merging) {
        part.buckets = g_new(uint16_t, part.size);
        part.carries = NULL;
    }
    partial_copy(partial, part.buckets, part.size * sizeof(*part.buckets));

    g_autoptr(GList) wrapped = part.carries ? g_hash_table_get_keys(part.carries) : NULL;
    const GList *link = wrapped;
    for (uint64_t left = partial_number(partial, g_list_length(wrapped)); left > 0; left--) {
        const uint64_t bucket = partial_number(partial, link ? GPOINTER_TO_SIZE(link->data) : 0);
        const uint64_t times = partial_number(
            partial, link ? GPOINTER_TO_SIZE(g_hash_table_lookup(part.carries, link->data)) : 0);

        if (link)
            link = link->next;
        else
            histogram_carry(&part, (uint32_t)bucket, times);
    }
    if (partial->is_merging) {
        histogram_merge(histogram, &part);
        histogram_clear(&part);
    }
}
