/* Reads the rings, a chunk's worth at a time, and gives their space back afterwards. */
#ifndef COLLECTORD_DRAIN_H
#define COLLECTORD_DRAIN_H

#include "collectord/describe.h"
#include "collectord/roster.h"
#include "libtrace/encode.h"

/* collectord's own positions in a ring: released <= taken <= reached <= written. */
struct lane {
    uint64_t released;
    uint64_t taken;   /* Into chunks. */
    uint64_t reached; /* By the gathering under way. */
    uint64_t written; /* At the last look. */
    uint64_t peak_fill;
    int wake_batch;
    bool is_damaged;
};

struct drain {
    struct session *session;
    struct describer *describer;
    struct lane lanes[SHM_MAX_RINGS];
    uint64_t now_ticks;    /* Of the last look. */
    uint64_t window_ticks; /* About a chunk's worth, when the rings hold more than that. */
    uint32_t max_events;

    /* What the last gathering gave. */
    struct encoder encoder;
    uint64_t *keys, *spare_keys;
    const uint64_t *order;
    uint64_t base_ticks; /* What the keys count from. */
    uint64_t cut_ticks;  /* Everything before this has been taken. */
    uint32_t late, spare_events, own_events;
};

void drain_init(struct drain *drain, struct session *session, struct describer *describer,
                uint32_t max_events);
void drain_free(struct drain *drain);

/* Reads the clock and then the write positions. Any time up to that reading is then a watermark:
 * a thread's record before it cannot be seen without that thread's earlier records. */
void drain_look(struct drain *drain);

/* Whether some ring had this part of its size, or more, not yet taken. */
bool drain_is_filled_to(const struct drain *drain, unsigned one_in);

/* The time of the oldest record not taken, or UINT64_MAX. */
uint64_t drain_oldest(const struct drain *drain);

/* Gathers and merges the oldest records before the watermark, with the roster's own. Records before
 * `start_ticks` are given that time. Returns how many there are. */
uint32_t drain_gather(struct drain *drain, struct roster *roster, uint64_t start_ticks,
                      uint64_t watermark);

void drain_release(struct drain *drain, uint32_t ring, uint64_t position);

/* Returns true if some may still be asleep. */
bool drain_wake_waiters(struct drain *drain, bool ring_was_released);

/* The program's events that have not been taken. */
uint64_t drain_count_left(const struct drain *drain);

#endif
