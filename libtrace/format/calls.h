/*
 * COLUMN_CALLS: the call stacks that a sampler's chunk is the first to use since the last key
 * chunk. Unlike other definitions they are not repeated, since they would outweigh the samples.
 *
 * It starts with the sequence number of that key chunk. Then come three counted lists: texts,
 * frames, and calls. An entry begins with its id, which is not 0, less that of the entry before.
 * A sampler's key chunks have it too, with empty lists, which is how its stream is recognised.
 */
#ifndef LIBTRACE_FORMAT_CALLS_H
#define LIBTRACE_FORMAT_CALLS_H

#include "libtrace/format/bytes.h"

#define CALLS_MAX_IDS (1u << 20)

enum calls_list { CALLS_TEXTS, CALLS_FRAMES, CALLS_CALLS, CALLS_LISTS };

struct stored_frame {
    uint32_t kind;                   /* enum trace_frame_kind */
    uint32_t function, object, file; /* Texts; 0 is the empty one. */
    uint32_t line;
};

struct stored_call {
    uint32_t caller; /* An earlier call, or 0. */
    uint32_t frame;
};

/* The lists of one column, while it is being made. All zeros is empty. */
struct calls_draft {
    struct bytes entries[CALLS_LISTS];
    uint32_t counts[CALLS_LISTS], last_ids[CALLS_LISTS];
};

/* Returns where the rest of the entry goes. */
struct bytes *calls_draft_add(struct calls_draft *draft, enum calls_list list, uint32_t id);

/* Writes the column, and frees the draft. */
void calls_draft_put(struct bytes *column, uint64_t key_sequence, struct calls_draft *draft);

void stored_frame_put(struct bytes *out, const struct stored_frame *frame);
struct stored_frame stored_frame_get(struct cursor *cursor);
void stored_call_put(struct bytes *out, uint32_t id, struct stored_call call);
struct stored_call stored_call_get(struct cursor *cursor, uint32_t id);

#endif
