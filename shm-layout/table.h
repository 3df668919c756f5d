/* The lock-free tables of names and kinds. A writer that dies wastes an entry and nothing else. */
#ifndef SHM_LAYOUT_TABLE_H
#define SHM_LAYOUT_TABLE_H

#include "shm-layout/segment.h"

enum { SHM_NO_NAME, SHM_OVERFLOW_NAME };

/* Leaves only the fixed names and the built-in kinds. Nobody else may be attached. */
void shm_tables_reset(struct shm_segment *segment);

/* `length` is that of `text`. A new name has the state that the rules give it.
 * They return NULL, and count an overflow, when the table is full. */
struct shm_entry *shm_intern_name(const struct shm_segment *segment, const char *text,
                                  size_t length);
struct shm_entry *shm_intern_kind(const struct shm_segment *segment, const char *text,
                                  size_t length);

/* The same for bytes that are no text. A new entry goes to `prepare` before others can find it. */
struct shm_entry *shm_table_intern(const struct shm_table *table, const char *bytes, size_t length,
                                   void (*prepare)(const void *context, struct shm_entry *entry),
                                   const void *context);

/* Keeps bytes that belong to no entry. Returns their place in the table's text, or -1. */
int64_t shm_table_keep(const struct shm_table *table, const void *bytes, size_t size);

uint32_t shm_table_count(const struct shm_table *table);

/* Returns the length copied, or -1 if there is no such entry or it is impossible. */
int shm_table_copy_text(const struct shm_table *table, uint32_t id, char *to, size_t capacity);

#endif
