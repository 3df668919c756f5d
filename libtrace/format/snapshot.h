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

#endif
