/* Pairs the two ends of messages and flows, for the replay. */
#ifndef LIBTRACE_REPLAY_MATCHER_H
#define LIBTRACE_REPLAY_MATCHER_H

#include "libtrace/include/replay.h"

struct matcher {
    struct unmatched **buckets; /* They lead to the oldest unmatched end of each key. */
    unsigned bucket_bits;
    GQueue by_age;
    struct unmatched *spares;
    const struct trace_kind *kinds_with_order[2]; /* The last of a send, and of a receive. */
    uint64_t serial;
    uint64_t multicasts; /* How many of the unmatched are. */
    uint64_t unmatched_sends, unmatched_receives, unmatched_flows;
    bool incomplete; /* Some ends are known to be missing from what is read. */
};

void matcher_init(struct matcher *matcher);
void matcher_clear(struct matcher *matcher);

/* Takes the end whose serial is matcher->serial. Returns the message that it completes, which lasts
 * until the next call, or NULL. The thread's process last lost events at `lost_ns`. */
const struct replay_message *matcher_take(struct matcher *matcher, struct replay_thread *thread,
                                          const struct trace_event *event, int64_t lost_ns);

/* Takes a mark, which may withdraw an unmatched end or renumber it. Returns true if that
 * completes `message`. */
bool matcher_amend(struct matcher *matcher, const struct trace_event *mark,
                   struct replay_message *message);

GArray *matcher_backlog(const struct matcher *matcher, int64_t now_ns);
void matcher_seed(struct matcher *matcher, const struct replay_backlog *backlog, int64_t now_ns);

/* polls.c: how long the thread polled for what it now receives in `call`. */
int64_t polls_before_call(struct replay_thread *thread, const struct replay_span *call);

#endif
