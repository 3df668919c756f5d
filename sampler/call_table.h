/* Keeps the frames and stacks that the sink was told of, and writes those that a chunk needs. */
#ifndef SAMPLER_CALL_TABLE_H
#define SAMPLER_CALL_TABLE_H

#include "libtrace/format/bytes.h"
#include "sampler/sink.h"

struct call_table *call_table_new(void);
void call_table_free(struct call_table *table);

void call_table_add_frame(struct call_table *table, uint32_t id, const struct sink_frame *frame);
void call_table_add_stack(struct call_table *table, uint32_t id, uint32_t parent, uint32_t frame);

/* The next chunk with events has a sample of this stack. */
void call_table_use(struct call_table *table, uint32_t stack);

/* After a key chunk, everything has to be defined anew. */
void call_table_write_key(struct call_table *table, uint64_t sequence, struct bytes *column);
void call_table_write(struct call_table *table, struct bytes *column);

#endif
