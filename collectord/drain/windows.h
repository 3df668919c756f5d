/*
 * Cuts what the rings hold into windows of time, has workers make a chunk's events of each, and
 * hands those to the sequencer in order. A window changes nothing until it is handed over, so any
 * that are under way can be dropped.
 */
#ifndef COLLECTORD_DRAIN_WINDOWS_H
#define COLLECTORD_DRAIN_WINDOWS_H

#include "collectord/drain/crew.h"
#include "collectord/drain/drain.h"
#include "collectord/drain/gather.h"
#include "collectord/drain/reduce.h"
#include "collectord/drain/staffing.h"
#include "libtrace/write/parcel.h"

struct window {
    struct gather gather;
    struct parcel parcel;
    struct remainder remainder;
    uint8_t activities[FORMAT_MAX_IDS]; /* Of each shape's name. */
    struct effort effort;
};

struct windows {
    struct drain *drain;
    struct roster *roster;
    struct crew crew;
    struct staffing staffing;
    unsigned staffed; /* How many workers the crew was last asked for. */

    /* The row of windows under way. Number n of it is made in slots[n % width], and lies between
     * the cuts n and n + 1, modulo width + 1. */
    bool has_row, is_behind;
    unsigned width;
    uint64_t issued, roster_serial;
    struct gather_source source;
    struct window *slots[CREW_MAX_JOBS];
    struct cut *cuts[CREW_MAX_JOBS + 1];

    /* Lists of batch_shape. All windows start with the same, so that neither the sequencer nor a
     * reader handles a busy stream's definitions twice. */
    struct bytes kept_shapes, written_shapes;
    uint8_t written_activities[FORMAT_MAX_IDS];
};

/* `threads` is collector.threads. */
void windows_init(struct windows *windows, struct drain *drain, struct describer *describer,
                  struct roster *roster, unsigned threads);
void windows_free(struct windows *windows);

/* Takes the oldest records before the watermark from the drain, with the roster's own events.
 * Records before `start_ticks` are given that time. The caller must write the window's events, if
 * it has any, before the next call. Later windows may be under way until windows_rest(). */
struct window *windows_take(struct windows *windows, uint64_t start_ticks, uint64_t watermark,
                            uint32_t max_events);

/* Drops the windows under way. Until the next is taken, no other thread uses anything. */
void windows_rest(struct windows *windows);

/* For when ids get new meanings. */
void windows_forget_shapes(struct windows *windows);

#endif
