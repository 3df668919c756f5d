#include "analysis/ledger.h"

#include <string.h>

#include "libtrace/include/compare.h"
#include "libtrace/include/records.h"

static inline guint hash_key(const void *pointer)
{
    const struct ledger_key *key = pointer;
    const uint64_t words[] = {(uintptr_t)key->name, (uintptr_t)key->detail, (uintptr_t)key->thread,
                              (uintptr_t)key->other, key->number};

    return words_hash(words, G_N_ELEMENTS(words));
}

static gboolean equal_keys(const void *a, const void *b)
{
    const struct ledger_key *x = a, *y = b;

    return x->name == y->name && x->detail == y->detail && x->thread == y->thread &&
           x->other == y->other && x->number == y->number;
}

void ledger_init(struct ledger *ledger)
{
    *ledger = (struct ledger){.entries = g_hash_table_new_full(hash_key, equal_keys, g_free, NULL)};
}

void ledger_init_bounded(struct ledger *ledger)
{
    ledger_init(ledger);
    ledger->bounded = true;
}

void ledger_clear(struct ledger *ledger)
{
    g_hash_table_unref(ledger->entries);
}

const struct ledger_entry *ledger_find(const struct ledger *ledger, struct ledger_key key)
{
    return g_hash_table_lookup(ledger->entries, &key);
}

static struct ledger_entry *look_up_or_add(struct ledger *ledger, struct ledger_key key)
{
    struct ledger_entry *entry = g_hash_table_lookup(ledger->entries, &key);

    if (entry)
        return entry;
    if (ledger->bounded && g_hash_table_size(ledger->entries) == LEDGER_MAX_ENTRIES)
        return &ledger->left_out;
    entry = g_new(struct ledger_entry, 1);
    *entry = (struct ledger_entry){.key = key, .order = g_hash_table_size(ledger->entries)};
    g_hash_table_add(ledger->entries, entry);
    return entry;
}

struct ledger_entry *ledger_get(struct ledger *ledger, struct ledger_key key)
{
    struct ledger_entry **recent = &ledger->recent[hash_key(&key) % LEDGER_RECENT];

    if (*recent && equal_keys(&(*recent)->key, &key))
        return *recent;

    struct ledger_entry *entry = look_up_or_add(ledger, key);
    if (entry != &ledger->left_out)
        *recent = entry;
    return entry;
}

void ledger_merge(struct ledger_entry *sum, const struct ledger_entry *part)
{
    if (part->worst_ns > sum->worst_ns || sum->count == 0) {
        sum->worst_ns = part->worst_ns;
        sum->worst_from_ns = part->worst_from_ns;
    }
    sum->count += part->count;
    sum->total_ns += part->total_ns;
    sum->amount += part->amount;
}

void ledger_count(struct ledger_entry *entry, int64_t from_ns, int64_t ns)
{
    ledger_merge(entry, &(struct ledger_entry){
                            .count = 1, .total_ns = ns, .worst_ns = ns, .worst_from_ns = from_ns});
}

struct ledger_entry *ledger_add(struct ledger *ledger, struct ledger_key key, int64_t from_ns,
                                int64_t ns)
{
    struct ledger_entry *entry = ledger_get(ledger, key);

    ledger_count(entry, from_ns, ns);
    return entry;
}

static int compare_entries(const void *left, const void *right)
{
    const struct ledger_entry *a = *(void *const *)left, *b = *(void *const *)right;

    return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->amount, a->amount) ?: COMPARE(a->order, b->order);
}

GPtrArray *ledger_sorted(const struct ledger *ledger)
{
    GPtrArray *sorted = g_ptr_array_sized_new(g_hash_table_size(ledger->entries));
    GHashTableIter entries;
    void *entry;

    for (g_hash_table_iter_init(&entries, ledger->entries);
         g_hash_table_iter_next(&entries, &entry, NULL);)
        g_ptr_array_add(sorted, entry);
    g_ptr_array_sort(sorted, compare_entries);
    return sorted;
}

GPtrArray *ledger_in_order(const struct ledger *ledger)
{
    GPtrArray *ordered = g_ptr_array_new();
    GHashTableIter entries;
    void *entry;

    g_ptr_array_set_size(ordered, (int)g_hash_table_size(ledger->entries));
    for (g_hash_table_iter_init(&entries, ledger->entries);
         g_hash_table_iter_next(&entries, &entry, NULL);)
        ordered->pdata[((struct ledger_entry *)entry)->order] = entry;
    return ordered;
}
