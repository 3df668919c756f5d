/* COLUMN_SNAPSHOT: all of a `struct stacks`, written and read. */
#ifndef LIBTRACE_FORMAT_SNAPSHOT_H
#define LIBTRACE_FORMAT_SNAPSHOT_H

#include "libtrace/format/meta.h"
#include "libtrace/format/stacks.h"

/* Told of each id in the snapshot. When reading, it returns whether the id is defined. */
typedef bool snapshot_mention(void *context, enum definition_type type, uint32_t id);

void snapshot_put(struct bytes *out, const struct stacks *stacks, snapshot_mention *mention,
                  void *context);

/* `stacks` holds nothing but the chunk's threads, just introduced. */
bool snapshot_get(struct cursor cursor, struct stacks *stacks, snapshot_mention *mention,
                  void *context);

/* COLUMN_PAUSES, which is read after the snapshot. Release 1.0.0 allows no new entries in that. */
void snapshot_put_pauses(struct bytes *out, const struct stacks *stacks);
bool snapshot_get_pauses(struct cursor cursor, struct stacks *stacks);

#endif
