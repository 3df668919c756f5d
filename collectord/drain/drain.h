/* Keeps collectord's place in each ring: what is there, and what can be given back. */
#ifndef COLLECTORD_DRAIN_DRAIN_H
#define COLLECTORD_DRAIN_DRAIN_H

#include "collectord/segment/session.h"

/* collectord's own positions in a ring: released <= taken <= written. */
struct lane {
    uint64_t released;
    uint64_t taken;   /* Into chunks. */
    uint64_t written; /* At the last look. */
    uint64_t peak_fill;
    int wake_batch;
    bool is_damaged;
};

struct drain {
    struct session *session;
    struct lane lanes[SHM_MAX_RINGS];
    uint64_t now_ticks; /* Of the last look. */
};

void drain_init(struct drain *drain, struct session *session);

/* Reads the clock and then the write positions. Any time up to that reading is then a watermark:
 * a thread's record before it cannot be seen without that thread's earlier records. */
void drain_look(struct drain *drain);

/* Whether some ring had this part of its size, or more, not yet taken. */
bool drain_is_filled_to(const struct drain *drain, unsigned one_in);

/* These two concern the records that the last look found, and that have not been taken. */
bool drain_has_records(const struct drain *drain);
struct backlog {
    uint64_t bytes;
    uint64_t oldest_ticks; /* UINT64_MAX if there is none. */
} drain_survey(struct drain *drain);

static inline const uint64_t *drain_record_at(const struct drain *drain, uint32_t ring,
                                              uint64_t position)
{
    const struct shm_ring_view *view = &drain->session->segment.rings[ring];

    return (const uint64_t *)(const void *)(view->data + (position & view->mask));
}

/* Reads nothing more from the ring, beyond `end`. */
void drain_give_up(struct drain *drain, uint32_t ring, uint64_t end, const char *damage);

void drain_release(struct drain *drain, uint32_t ring, uint64_t position);

/* Returns true if some may still be asleep. */
bool drain_wake_waiters(struct drain *drain, bool ring_was_released);

/* The program's events that have not been taken. */
uint64_t drain_count_left(const struct drain *drain);

#endif
