/*
 * Finds the little of a chunk that can change the stacks, without knowing them. A begin and its end
 * leave any stack as it was, if nothing else reaches it between them. The remainder is the ends
 * without a begin, the begins still open, and the rare events.
 */
#ifndef COLLECTORD_DRAIN_REDUCE_H
#define COLLECTORD_DRAIN_REDUCE_H

#include "libtrace/format/kinds.h"
#include "libtrace/write/encode.h"
#include "shm-layout/limits.h"

/* Neighbours in a stretch that can be applied together, at the time of the first. */
struct piece {
    uint32_t first_span;
    uint16_t first_event, event_count;
    uint16_t stretch, thread;
    uint16_t end_count, begin_count; /* Of its loose spans, which come in this order. */
    bool is_reduced;                 /* So those stand for all its events. */
};

struct loose_span {
    uint64_t arg;
    uint32_t ticks;
    uint16_t kind, name;
};

struct remainder {
    uint32_t piece_count, span_count;
    bool has_order; /* Otherwise the pieces can be applied as they lie. */
    struct piece pieces[FORMAT_MAX_EVENTS];
    uint16_t order[FORMAT_MAX_EVENTS];
    struct loose_span spans[FORMAT_MAX_EVENTS];
    uint8_t types[FORMAT_MAX_IDS], reaches[FORMAT_MAX_IDS]; /* By shape. */

    /* The rest is for reduce.c alone. */
    struct span_move {
        uint32_t token;
        int32_t step; /* Of the stack, in bytes. Down, the token must be the innermost span's. */
    } moves[FORMAT_MAX_IDS];
    struct thread_extent {
        uint32_t first_ticks, last_ticks;
        uint16_t lane;
        bool has_moved, is_tangled;
    } threads[SHM_MAX_THREADS];
    uint32_t fence_count, fences[FORMAT_MAX_EVENTS];
    struct lane_place {
        uint32_t event, piece;
    } lanes[FORMAT_MAX_RINGS];
};

/* Whose order an event has to keep, to leave the stacks as a reader's. */
enum reach { REACHES_NOBODY, REACHES_ITS_THREAD, REACHES_SOME, REACHES_OTHERS_SPANS };

void reduce_chunk(struct remainder *remainder, const struct encoder *encoder,
                  struct batch_order order, const struct kind_outline *kinds);

#endif
