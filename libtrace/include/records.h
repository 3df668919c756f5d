/* What an analysis knows of things in progress, by two ids. Those that it has retired stay until
 * their room is needed, so that what never completes cannot fill the memory. */
#ifndef LIBTRACE_INCLUDE_RECORDS_H
#define LIBTRACE_INCLUDE_RECORDS_H

#include <glib.h>
#include <stdint.h>

#define RECORDS_MAX_RETIRED (1u << 17)
#define RECORDS_RECENT 16

/* The first member of each record. */
struct record {
    uint64_t ids[2];
    GList age; /* Linked once retired. */
};

struct records {
    GHashTable *table;                     /* Only the functions below may change it. */
    struct record *recent[RECORDS_RECENT]; /* By hash. They spare most calls the table. */
    GQueue retired;
    size_t record_size;
    uint64_t forgotten; /* Retired ones whose room was needed. */
};

static inline guint words_hash(const uint64_t *words, size_t count)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < count; i++)
        hash = (hash ^ hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15;
    return (guint)(hash >> 32);
}

/* `free_record` releases the record and all that it holds. */
void records_init(struct records *records, size_t record_size, GDestroyNotify free_record);
void records_clear(struct records *records);

void *records_find(const struct records *records, uint64_t first, uint64_t second);

/* Adds a zeroed record if it is missing. */
void *records_get(struct records *records, uint64_t first, uint64_t second);

/* Makes it the newest of the retired, and may remove the oldest. */
void records_retire(struct records *records, struct record *record);
void records_revive(struct records *records, struct record *record); /* Undoes that. */
void records_remove(struct records *records, struct record *record);
void records_remove_all(struct records *records);

#endif
