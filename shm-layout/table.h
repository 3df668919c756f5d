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

uint32_t shm_table_count(const struct shm_table *table);

/* Returns the length copied, or -1 if there is no such entry or it is impossible. */
int shm_table_copy_text(const struct shm_table *table, uint32_t id, char *to, size_t capacity);

#endif
