/* What the sampler has lately seen of one thread. */
#ifndef CLI_TOP_SAMPLED_H
#define CLI_TOP_SAMPLED_H

#include "cli/top/recent.h"
#include "libtrace/include/replay.h"

#define SAMPLED_KEPT 64

enum sampled_share { SAMPLED_RUNNING, SAMPLED_PREEMPTED, SAMPLED_BLOCKED, SAMPLED_SHARES };

struct sampled {
    struct recent ns[SAMPLED_SHARES];
    struct replay_cpu_use credited;
    int64_t credited_ns;
    uint64_t count; /* Sample number n is at n % SAMPLED_KEPT. */
    struct {
        const struct trace_function *function;
        int64_t time_ns;
    } kept[SAMPLED_KEPT];
};

void sampled_add(struct sampled *sampled, const struct trace_call *call, int64_t time_ns);

/* Books the thread's time since the last call, by its context switches. */
void sampled_credit(struct sampled *sampled, const struct replay_thread *thread);

/* The same by a TRACE_CPU_USE, if there are no switches. */
void sampled_count(struct sampled *sampled, const struct trace_event *use);

/* Of the recent time that is known. Returns false if there is none. */
bool sampled_shares(const struct sampled *sampled, int64_t now_ns, double shares[SAMPLED_SHARES]);

/* The innermost function of most of the kept samples since then, with its share; or NULL. */
const struct trace_function *sampled_hottest(const struct sampled *sampled, int64_t since_ns,
                                             double *share);

#endif
