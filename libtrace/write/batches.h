/*
 * The steps behind writer_add() and writer_finish(), for a caller that packs a parcel itself and
 * keeps its events until on_written(). Those that return a bool do so as in writer.h.
 */
#ifndef LIBTRACE_WRITE_BATCHES_H
#define LIBTRACE_WRITE_BATCHES_H

#include "libtrace/write/parcel.h"
#include "libtrace/write/queue.h"
#include "libtrace/write/writer.h"

/* Gets ready for a chunk, with a new file or a key chunk if one is due. */
bool writer_prepare(struct writer *writer);
uint32_t writer_max_events(const struct writer *writer); /* For that chunk. */

/* With no `end_ticks`, the chunk ends at its last event. Between the two calls, the caller brings
 * the state's stacks and totals up to date. */
void writer_begin_chunk(struct writer *writer, struct parcel *parcel, uint64_t end_ticks);
void writer_end_chunk(struct writer *writer);

bool writer_wait(struct writer *writer); /* Until every chunk is in the file. */
bool writer_write_empty(struct writer *writer, uint32_t flags, uint64_t end_ticks);
bool writer_heartbeat(struct writer *writer, uint64_t ticks);

/* Notes a move, and replaces a deleted file or folder: `at_once`, or when the deleting is over.
 * False while what is written goes to a deleted file. */
bool writer_follow_folder(struct writer *writer, bool at_once);
int writer_place(const struct writer *writer);

/* For the end of a run: tries again at once whatever has failed, and may write at the reserve. */
void writer_hurry(struct writer *writer, bool may_use_reserve);

/* Gives up the chunks that could not be written, and frees a little room for a last word. The state
 * is then as after writer_open(). */
bool writer_rewind(struct writer *writer, const struct writer_backlog *backlog);

/* Whether the last chunk came from this backlog, so that its status says how far that was taken. */
bool writer_continues(const struct writer *writer);

/* False if the data may not have reached the disk. */
bool writer_sync(struct writer *writer);

#endif
