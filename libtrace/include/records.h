/* What an analysis knows of things in progress, by two ids. Those that it has retired stay until
 * their room is needed, so that what never completes cannot fill the memory. */
#ifndef LIBTRACE_INCLUDE_RECORDS_H
#define LIBTRACE_INCLUDE_RECORDS_H

#include <glib.h>
#include <stdint.h>

#include "libtrace/include/queues.h"

#define RECORDS_MAX_RETIRED (1u << 17)

/* The first member of each record. */
struct record {
    uint64_t ids[2];
    GList age; /* Linked once retired. */
};

/* A message takes about ten look-ups, so the table is our own, and they are inlined. */
struct records {
    struct record **slots; /* At most half are taken. */
    uint32_t mask, count;
    GQueue retired;
    size_t record_size;
    GDestroyNotify free_record;
    uint64_t forgotten; /* Retired ones whose room was needed. */
};

/* `free_record` releases the record and all that it holds. */
void records_init(struct records *records, size_t record_size, GDestroyNotify free_record);
void records_clear(struct records *records); /* Removes all. It can be used again. */
void records_remove(struct records *records, struct record *record);
GList *records_list(const struct records *records); /* In no order. To g_list_free(). */

/* For the functions below. */
void *records_add(struct records *records, uint64_t first, uint64_t second);
void records_forget_oldest(struct records *records);

static inline guint words_hash(const uint64_t *words, size_t count)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < count; i++)
        hash = (hash ^ hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15;
    return (guint)(hash >> 32);
}

static inline guint ids_hash(uint64_t first, uint64_t second)
{
    return words_hash((const uint64_t[]){first, second}, 2);
}

/* The slot that has the record, or the empty one where it belongs. */
static inline struct record **records_probe(const struct records *records, uint64_t first,
                                            uint64_t second)
{
    for (uint32_t at = ids_hash(first, second);; at++) {
        struct record **slot = &records->slots[at & records->mask];

        if (!*slot || ((*slot)->ids[0] == first && (*slot)->ids[1] == second))
            return slot;
    }
}

static inline void *records_find(const struct records *records, uint64_t first, uint64_t second)
{
    return *records_probe(records, first, second);
}

/* Adds a zeroed record if it is missing. */
static inline void *records_get(struct records *records, uint64_t first, uint64_t second)
{
    return records_find(records, first, second) ?: records_add(records, first, second);
}

/* Undoes records_retire(). */
static inline void records_revive(struct records *records, struct record *record)
{
    if (record->age.data)
        queue_unlink(&records->retired, &record->age);
    record->age.data = NULL;
}

/* Makes it the newest of the retired, and may remove the oldest. */
static inline void records_retire(struct records *records, struct record *record)
{
    if (records->retired.tail == &record->age)
        return;
    records_revive(records, record);
    record->age.data = record;
    queue_append(&records->retired, &record->age);
    if (G_UNLIKELY(records->retired.length > RECORDS_MAX_RETIRED))
        records_forget_oldest(records);
}

#endif
