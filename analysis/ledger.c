#include "analysis/ledger.h"

#include "libtrace/include/compare.h"

enum { FIRST_SLOTS = 8 };

static struct ledger_entry *no_slots[1];

void ledger_init(struct ledger *ledger)
{
    *ledger = (struct ledger){.slots = no_slots};
}

void ledger_init_bounded(struct ledger *ledger)
{
    ledger_init(ledger);
    ledger->bounded = true;
}

void ledger_clear(struct ledger *ledger)
{
    if (!ledger->mask)
        return;
    for (uint32_t at = 0; at <= ledger->mask; at++)
        g_free(ledger->slots[at]);
    g_free(ledger->slots);
}

static void grow(struct ledger *ledger)
{
    struct ledger_entry **old = ledger->slots;
    const uint32_t old_mask = ledger->mask;

    ledger->mask = old_mask ? 2 * old_mask + 1 : FIRST_SLOTS - 1;
    ledger->slots = g_new0(struct ledger_entry *, ledger->mask + 1ull);
    if (!old_mask)
        return;
    for (uint32_t at = 0; at <= old_mask; at++) {
        if (old[at])
            *ledger_probe(ledger, old[at]->key) = old[at];
    }
    g_free(old);
}

struct ledger_entry *ledger_open(struct ledger *ledger, const struct ledger_key *key)
{
    if (ledger->bounded && ledger->count == LEDGER_MAX_ENTRIES)
        return &ledger->left_out;
    if (ledger->count >= ledger->mask / 2)
        grow(ledger);

    struct ledger_entry *entry = g_new(struct ledger_entry, 1);
    *entry = (struct ledger_entry){.key = *key, .order = ledger->count++};
    return *ledger_probe(ledger, *key) = entry;
}

static int compare_entries(const void *left, const void *right)
{
    const struct ledger_entry *a = *(void *const *)left, *b = *(void *const *)right;

    return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->amount, a->amount) ?: COMPARE(a->order, b->order);
}

GPtrArray *ledger_in_order(const struct ledger *ledger)
{
    GPtrArray *ordered = g_ptr_array_new();

    g_ptr_array_set_size(ordered, (int)ledger->count);
    for (uint32_t at = 0; at <= ledger->mask; at++) {
        if (ledger->slots[at])
            ordered->pdata[ledger->slots[at]->order] = ledger->slots[at];
    }
    return ordered;
}

GPtrArray *ledger_sorted(const struct ledger *ledger)
{
    GPtrArray *sorted = ledger_in_order(ledger);

    g_ptr_array_sort(sorted, compare_entries);
    return sorted;
}
