/* Numbers the call stacks of a cut's samples, and writes those that are new to COLUMN_CALLS. */
#ifndef LIBTRACE_CUT_CALL_IDS_H
#define LIBTRACE_CUT_CALL_IDS_H

#include <glib.h>

#include "libtrace/format/calls.h"
#include "libtrace/include/samples.h"

struct call_ids {
    GHashTable *ids[CALLS_LISTS];    /* By the reader's pointer. A call has a frame of its own. */
    GHashTable *stored[CALLS_LISTS]; /* Those that are defined since the key chunk. */
    GPtrArray *used;                 /* The calls of the chunk that is being made. */
    uint64_t key_sequence;
};

void call_ids_init(struct call_ids *calls);
void call_ids_free(struct call_ids *calls);

uint32_t call_ids_use(struct call_ids *calls, const struct trace_call *call);

/* Whether ids could run out with one more call. Then flush, forget them, and write a key chunk. */
bool call_ids_are_scarce(const struct call_ids *calls);
void call_ids_forget(struct call_ids *calls);

void call_ids_put(struct call_ids *calls, struct bytes *column, bool is_key, uint64_t sequence);

#endif
