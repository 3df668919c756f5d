/*
 * For the replay of one host among several. It reads ahead, so that its caller can tell other hosts
 * of events before they are replayed, and it takes in the ends of messages that others tell of.
 */
#ifndef LIBTRACE_INCLUDE_AHEAD_H
#define LIBTRACE_INCLUDE_AHEAD_H

#include "libtrace/include/replay.h"

/* A worker's rings outgrow its cache, so each pass over one asks so many events in advance. */
#define AHEAD_PREFETCH 16

/* The events that are read and not yet replayed. One without a thread stands for damage. */
struct replay_ahead {
    struct trace_event *ring;
    uint64_t first, end; /* Counted from the start. */
    uint64_t mask;
    bool is_all; /* The reader has no more. */
};

static inline const struct trace_event *ahead_at(const struct replay_ahead *ahead, uint64_t number)
{
    return &ahead->ring[number & ahead->mask];
}

/* Reads until `limit` events are ahead. The result lives as long as the replay. Once all of them
 * are replayed and there are no more, replay_run() finishes. */
const struct replay_ahead *replay_read_ahead(struct replay *replay, uint64_t limit);

/* Replays those before number `end`, but stops at one that is later than `until_ns`. */
void replay_catch_up(struct replay *replay, uint64_t end, int64_t until_ns);

enum replay_role replay_role_of(struct replay *replay, const struct trace_kind *begin);

/* A thread of another host, as trace_adopt_thread() has returned it. It does nothing by itself. */
struct replay_thread *replay_foreign_thread(struct replay *replay,
                                            const struct trace_thread *thread);

/* Pairs such a thread's end of a message or flow, or applies its mark that amends one. Consumers
 * hear only of the message. */
void replay_match_foreign(struct replay *replay, struct replay_thread *thread,
                          const struct trace_event *event);

/* Whether it is a mark that withdraws or renumbers an end. Its first field is then the peer. */
bool replay_is_amendment(const struct trace_event *event);

/* Some host has lost events, so from here on pairs by order alone are guesses. */
void replay_doubt_order(struct replay *replay);

#endif
