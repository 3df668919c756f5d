#include "libtrace/include/records.h"

#include <string.h>

static guint hash_ids(const void *ids)
{
    return words_hash(ids, 2);
}

static gboolean equal_ids(const void *a, const void *b)
{
    return memcmp(a, b, 2 * sizeof(uint64_t)) == 0;
}

static guint place_of(uint64_t first, uint64_t second)
{
    return hash_ids((const uint64_t[]){first, second}) % RECORDS_RECENT;
}

void records_init(struct records *records, size_t record_size, GDestroyNotify free_record)
{
    *records = (struct records){
        .table = g_hash_table_new_full(hash_ids, equal_ids, free_record, NULL),
        .record_size = record_size,
    };
}

void records_clear(struct records *records)
{
    g_hash_table_unref(records->table);
}

void *records_find(const struct records *records, uint64_t first, uint64_t second)
{
    struct record *recent = records->recent[place_of(first, second)];

    if (recent && recent->ids[0] == first && recent->ids[1] == second)
        return recent;
    return g_hash_table_lookup(records->table, (const uint64_t[]){first, second});
}

void *records_get(struct records *records, uint64_t first, uint64_t second)
{
    struct record *record = records_find(records, first, second);

    if (!record) {
        record = g_malloc0(records->record_size);
        record->ids[0] = first;
        record->ids[1] = second;
        g_hash_table_add(records->table, record);
    }
    return records->recent[place_of(first, second)] = record;
}

void records_revive(struct records *records, struct record *record)
{
    if (g_steal_pointer(&record->age.data))
        g_queue_unlink(&records->retired, &record->age);
}

void records_retire(struct records *records, struct record *record)
{
    records_revive(records, record);
    record->age.data = record;
    g_queue_push_tail_link(&records->retired, &record->age);
    if (records->retired.length > RECORDS_MAX_RETIRED) {
        records_remove(records, records->retired.head->data);
        records->forgotten++;
    }
}

void records_remove(struct records *records, struct record *record)
{
    records_revive(records, record);
    records->recent[place_of(record->ids[0], record->ids[1])] = NULL;
    g_hash_table_remove(records->table, record);
}

void records_remove_all(struct records *records)
{
    memset(records->recent, 0, sizeof records->recent);
    g_queue_init(&records->retired);
    g_hash_table_remove_all(records->table);
}
