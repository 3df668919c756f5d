/*
 * What is kept of each thread to tell how its job is getting on: its repeating spans, its history,
 * and where it stands. The size is bounded, and no thread's depends on another host's events.
 */
#ifndef ANALYSIS_PACE_H
#define ANALYSIS_PACE_H

#include "analysis/history.h"

enum { PACE_BOUTS = 32, PACE_CHANNELS = 16, PACE_HINTS = 64 };

/* How well the spans of a name stand for steps. The first is best. */
enum pace_marker { MARKER_WORK, MARKER_COLLECTIVE, MARKER_MESSAGE, MARKER_NONE };

/* One of the names that have taken most time. */
struct pace_span {
    const struct trace_name *name;
    int64_t total_ns, longest_ns, first_ns, count;
    uint8_t marker; /* enum pace_marker */
    bool is_own;    /* Its self time is no wait for another thread. */
    struct series series;
};

/* A long time in which the thread did not wait for another, and neither began nor ended a span. */
struct pace_bout {
    struct period period;
    int64_t blocked_ns, preempted_ns;
    const struct trace_name *span;
    const struct trace_call *call; /* In most of its samples, or NULL. */
    int votes;
};

struct pace_channel {
    uint64_t id, entered; /* One more than the sequence number of its last collective there. */
};

/* A name that the adapter gave in a mark, inside a wait for a lock. */
struct pace_lock_name {
    uint64_t lock;
    const struct trace_name *name;
};

struct pace {
    const struct replay_thread *thread;
    int64_t edge_ns;     /* Its last begin or end. */
    int64_t progress_ns; /* The last that was more than a wake-up. */
    int64_t shortest_bout_ns, slice_end_ns;
    bool has_series, is_cut_off;
    uint8_t hints[PACE_HINTS]; /* By the name's index: where it may be in `spans`. */
    uint64_t hinted;           /* A bit for each of those that some name in `spans` has. */
    int64_t least_worth_ns;    /* None of `spans` can be worth less. */
    struct pace_span spans[HISTORY_SPANS];
    struct history history;
    struct pace_bout bout; /* The present one. */
    GArray *bouts;         /* The longest of late, or NULL. */
    int64_t state_ns;      /* Since when it has been in its CPU state. */
    int64_t lost_ns;       /* When it last dropped events, or waited for a ring. */

    /* With is_cut_off: the spans that it was in when it, or the trace, ended. */
    struct replay_span last_span, last_region;
    uint32_t open_spans; /* A bit for each of `spans`. */
    int64_t ended_ns;    /* Also at its exit. */
    bool is_out_of_view, has_exited_cleanly;

    int64_t communicated_ns; /* When it last left a call of MPI. */
    uint64_t last_lock;      /* That it got after a wait, and when. */
    int64_t last_lock_ns;
    struct pace_lock_name lock_site, lock_variable;
    struct pace_channel channels[PACE_CHANNELS]; /* The newest first. */
    unsigned channel_count;
};

struct paces;

/* Adds its consumers to the replay, which may be that of one among so many hosts. */
struct paces *paces_new(struct replay *replay, uint32_t hosts);
void paces_free(struct paces *paces);
void paces_merge(struct paces *paces, struct partial *partial);

/* NULL for a thread that has done nothing. */
const struct pace *pace_of(const struct paces *paces, const struct replay_thread *thread);

/* It has no role, since its fields do not say who takes part. */
static inline bool is_thread_barrier(const struct trace_name *span)
{
    return span && span->activity == TRACE_WAITING &&
           g_str_equal(span->text, "pthread_barrier_wait");
}

/* A wait whose fields say for whom. */
static inline bool waits_for_others(const struct replay_span *span)
{
    return span->role != REPLAY_PLAIN && span->role != REPLAY_TASK && span->role != REPLAY_REGION;
}

static inline bool has_open_region(const struct replay_thread *thread, uint64_t region)
{
    for (uint32_t depth = thread->depth; depth > 0; depth--) {
        if (thread->stack[depth].role == REPLAY_REGION && thread->stack[depth].region.id == region)
            return true;
    }
    return false;
}

/* Whether the span is a sleep, which waits for no one. */
bool is_sleep(const struct trace_name *span);

/* Whether the span waits for input, as a server does for its next request. */
bool awaits_input(const struct trace_name *span);

#endif
