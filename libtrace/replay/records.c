#include "libtrace/include/records.h"

#include <string.h>

enum { FIRST_SLOTS = 8 };

static struct record *no_slots[1];

void records_init(struct records *records, size_t record_size, GDestroyNotify free_record)
{
    *records = (struct records){no_slots, .record_size = record_size, .free_record = free_record};
}

void records_clear(struct records *records)
{
    for (uint32_t at = 0; records->count && at <= records->mask; at++) {
        if (records->slots[at])
            records->free_record(records->slots[at]);
    }
    if (records->mask)
        g_free(records->slots);
    records->slots = no_slots;
    records->mask = records->count = 0;
    g_queue_init(&records->retired);
}

static void grow(struct records *records)
{
    struct record **old = records->slots;
    const uint32_t old_mask = records->mask;

    records->mask = old_mask ? 2 * old_mask + 1 : FIRST_SLOTS - 1;
    records->slots = g_new0(struct record *, records->mask + 1ull);
    if (!old_mask)
        return;
    for (uint32_t at = 0; at <= old_mask; at++) {
        if (old[at])
            *records_probe(records, old[at]->ids[0], old[at]->ids[1]) = old[at];
    }
    g_free(old);
}

void *records_add(struct records *records, uint64_t first, uint64_t second)
{
    /* Not g_malloc0(): glibc's calloc() passes its thread's cache by. */
    struct record *record = memset(g_malloc(records->record_size), 0, records->record_size);

    if (records->count++ >= records->mask / 2)
        grow(records);
    record->ids[0] = first;
    record->ids[1] = second;
    return *records_probe(records, first, second) = record;
}

void records_forget_oldest(struct records *records)
{
    records_remove(records, records->retired.head->data);
    records->forgotten++;
}

/* Those behind it move up, if a search for them would otherwise stop at the hole. */
void records_remove(struct records *records, struct record *record)
{
    struct record **slots = records->slots;
    const uint32_t mask = records->mask;
    uint32_t hole = (uint32_t)(records_probe(records, record->ids[0], record->ids[1]) - slots);

    for (uint32_t at = (hole + 1) & mask; slots[at]; at = (at + 1) & mask) {
        if (((at - ids_hash(slots[at]->ids[0], slots[at]->ids[1])) & mask) >=
            ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole] = NULL;
    records->count--;
    records_revive(records, record);
    records->free_record(record);
}

GList *records_list(const struct records *records)
{
    GList *all = NULL;

    for (uint32_t at = 0; at <= records->mask; at++) {
        if (records->slots[at])
            all = g_list_prepend(all, records->slots[at]);
    }
    return all;
}
