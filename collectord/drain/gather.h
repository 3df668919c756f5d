/* Takes one window of time from the rings, which is a chunk's worth of records. It checks and
 * encodes them, and changes nothing that other windows or the sequencer have. */
#ifndef COLLECTORD_DRAIN_GATHER_H
#define COLLECTORD_DRAIN_GATHER_H

#include "collectord/drain/cut.h"
#include "collectord/drain/describe.h"
#include "collectord/segment/roster.h"
#include "libtrace/write/encode.h"

#define GATHER_MAX_WINDOW ((uint64_t)UINT32_MAX)

/* What a row of windows is taken from. It stays as it is while one of them is under way. */
struct gather_source {
    const struct shm_segment *segment;
    struct describer *describer;
    uint64_t watermark;
    uint64_t written[SHM_MAX_RINGS];
    struct own_event *own;
    size_t own_count;
    /* About a chunk's worth, when the rings hold more than that. A hint, which any window sets. */
    _Atomic uint64_t window_ticks;
    _Atomic unsigned aim_percent; /* How full that should make a chunk. */
};

struct gather {
    /* The caller sets these. The encoder's shapes are kept. */
    struct gather_source *source;
    struct encoder *encoder;
    struct cut *before, *after;
    uint32_t max_events;

    /* What it gave. The events' arguments stay where they were, until they are released. */
    uint64_t base_ticks; /* What the events' ticks count from. Earlier records get this time. */
    uint64_t cut_ticks;
    struct gather_counts {
        uint32_t late, spare_events, own_events, words;
        uint32_t struck; /* Left out: cancelled, or of code that was excluded once named. */
        uint32_t damaged_ring;
        bool has_damage; /* That ring cannot be read past the cut. */
    } counts;

    /* While it is under way. */
    struct cut_news heard;
    uint32_t first_ring, kept_shapes, event_limit;
    uint64_t full_at; /* The time of the record that did not fit, or 0. */
};

/* Takes the oldest records after `before`, with the source's own events, and makes `after` final.
 * Meanwhile another thread may be gathering the window that ends at `before`. */
void gather_window(struct gather *gather);

#endif
