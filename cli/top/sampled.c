#include "cli/top/sampled.h"

/* The sampler gives no counts for a thread that has not run. */
#define LONGEST_COUNT_NS (2 * RECENT_SECOND_NS)

void sampled_add(struct sampled *sampled, const struct trace_call *call, int64_t time_ns)
{
    sampled->kept[sampled->count % SAMPLED_KEPT].function = call->function;
    sampled->kept[sampled->count++ % SAMPLED_KEPT].time_ns = time_ns;
}

/* The kernel's counts can move time that was already booked, so a difference may be negative. */
void sampled_credit(struct sampled *sampled, const struct replay_thread *thread)
{
    const struct replay_cpu_use now = replay_cpu_use(thread), *then = &sampled->credited;
    const int64_t added[SAMPLED_SHARES] = {now.running_ns - then->running_ns,
                                           now.preempted_ns - then->preempted_ns,
                                           now.blocked_ns - then->blocked_ns};

    if (!now.has_switches && now.has_counts &&
        thread->now_ns - sampled->credited_ns > LONGEST_COUNT_NS) {
        recent_add_time(&sampled->ns[SAMPLED_BLOCKED], sampled->credited_ns,
                        thread->now_ns - LONGEST_COUNT_NS);
        sampled->credited_ns = thread->now_ns - LONGEST_COUNT_NS;
    }
    if (thread->now_ns <= sampled->credited_ns || !now.has_switches)
        return;
    for (int i = 0; i < SAMPLED_SHARES; i++)
        recent_spread(&sampled->ns[i], sampled->credited_ns, thread->now_ns, (double)added[i]);
    sampled->credited = now;
    sampled->credited_ns = thread->now_ns;
}

void sampled_count(struct sampled *sampled, const struct trace_event *use)
{
    double ns[SAMPLED_SHARES] = {(double)use->args[TRACE_USE_RUNNING_NS].u,
                                 (double)use->args[TRACE_USE_WAITING_NS].u};
    double length_ns = (double)(use->time_ns - sampled->credited_ns);

    if (sampled->credited.has_switches)
        return;
    ns[SAMPLED_BLOCKED] = MAX(length_ns - ns[SAMPLED_RUNNING] - ns[SAMPLED_PREEMPTED], 0);
    for (int i = 0; i < SAMPLED_SHARES; i++)
        recent_spread(&sampled->ns[i], MIN(sampled->credited_ns, use->time_ns - 1), use->time_ns,
                      ns[i]);
    sampled->credited_ns = use->time_ns;
}

bool sampled_shares(const struct sampled *sampled, int64_t now_ns, double shares[SAMPLED_SHARES])
{
    double known_ns = 0;

    for (int i = 0; i < SAMPLED_SHARES; i++)
        known_ns += shares[i] = MAX(recent_sum(&sampled->ns[i], now_ns), 0);
    for (int i = 0; i < SAMPLED_SHARES; i++)
        shares[i] /= MAX(known_ns, 1);
    return known_ns >= 1;
}

const struct trace_function *sampled_hottest(const struct sampled *sampled, int64_t since_ns,
                                             double *share)
{
    const struct trace_function *recent[SAMPLED_KEPT], *hottest = NULL;
    unsigned count = 0, most = 0;

    for (unsigned i = 0; i < MIN(sampled->count, SAMPLED_KEPT); i++)
        if (sampled->kept[i].time_ns >= since_ns)
            recent[count++] = sampled->kept[i].function;
    for (unsigned i = 0; i < count; i++) {
        unsigned same = 0;

        for (unsigned j = i; j < count; j++)
            same += recent[j] == recent[i];
        if (same > most) {
            most = same;
            hottest = recent[i];
        }
    }
    *share = (double)most / MAX(count, 1);
    return hottest;
}
