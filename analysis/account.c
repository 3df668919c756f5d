#include "analysis/account.h"

#include <string.h>

#include "analysis/json.h"

enum { MOST_GUESSED = 4 }; /* Times the time that is known. */

static int64_t part_of(int64_t ns, int64_t part, int64_t whole)
{
    return whole > 0 && part > 0 ? (int64_t)((double)ns * MIN((double)part / (double)whole, 1)) : 0;
}

static void move(struct account *account, int from, int to, int64_t ns)
{
    account->ns[from] -= ns;
    account->ns[to] += ns;
}

struct account account_as_seen(const struct replay_thread *thread)
{
    struct account account = {0};

    memcpy(account.ns, thread->activity_ns, sizeof(thread->activity_ns));
    move(&account, TRACE_WORKING, ACCOUNT_UNKNOWN, replay_unmarked_ns(thread, REPLAY_UNKNOWN));
    account.polling_ns = replay_unmarked_ns(thread, REPLAY_POLLING);
    if (!thread->is_sampled)
        return account;

    struct replay_cpu_use use = replay_cpu_use(thread);
    account.spinning_ns = replay_unmarked_ns(thread, REPLAY_SPINNING);
    account.unmarked_runtime_ns = replay_unmarked_ns(thread, REPLAY_OVERHEAD);
    if (use.has_switches) {
        move(&account, TRACE_WORKING, ACCOUNT_PREEMPTED,
             replay_cpu_ns(thread, TRACE_CPU_PREEMPTED, TRACE_WORKING));
        account.unmarked_wait_ns = use.unmarked_wait_ns;
        /* The kernel gives only the sum of the waits for a core after a wake-up. */
        account.waking_ns =
            part_of(use.unmarked_wait_ns, use.waking_ns, use.blocked_ns + use.waking_ns);
    } else if (use.has_counts) {
        /* Totals do not say when. Still, nobody works for longer than they are ready to run. */
        int64_t ready_ns = use.running_ns + use.preempted_ns + use.unknown_ns;

        account.unmarked_wait_ns = MAX(account.ns[TRACE_WORKING] - ready_ns, 0);
        move(&account, TRACE_WORKING, TRACE_WAITING, account.unmarked_wait_ns);
        move(&account, TRACE_WORKING, ACCOUNT_PREEMPTED,
             part_of(account.ns[TRACE_WORKING], use.preempted_ns, ready_ns));
    }
    return account;
}

struct account account_of(const struct replay_thread *thread)
{
    struct account account = account_as_seen(thread);
    const int64_t preempted_ns = replay_cpu_ns(thread, TRACE_CPU_PREEMPTED, TRACE_WORKING);
    const int64_t blocked_ns =
        MIN(account.unmarked_wait_ns, replay_cpu_ns(thread, TRACE_CPU_BLOCKED, TRACE_WAITING));
    /* Polls that the adapter has measured are complete. */
    const int64_t seen_polling_ns = thread->polled_until_ns ? 0 : account.polling_ns;
    const int64_t known_ns = replay_cpu_ns(thread, TRACE_CPU_RUNNING, TRACE_WORKING) +
                             preempted_ns + blocked_ns + account.spinning_ns + seen_polling_ns;
    /* It seemed blocked until a loss was reported. */
    const int64_t doubted_ns = account.unmarked_wait_ns - blocked_ns;
    const int64_t unknown_ns = replay_cpu_ns(thread, TRACE_CPU_UNKNOWN, TRACE_WORKING) + doubted_ns;

    const struct replay_cpu_use use = replay_cpu_use(thread);

    if (!use.has_switches)
        return account;
    if (unknown_ns > MOST_GUESSED * (known_ns + account.polling_ns - seen_polling_ns)) {
        int64_t ran_ns = MAX(use.sampled_ns - use.running_ns, 0); /* As samples still show. */

        move(&account, TRACE_WAITING, TRACE_WORKING, doubted_ns);
        account.unmarked_wait_ns -= doubted_ns;
        account.waking_ns = MIN(account.waking_ns, account.unmarked_wait_ns);
        move(&account, TRACE_WORKING, ACCOUNT_UNKNOWN,
             CLAMP(unknown_ns - ran_ns, 0, account.ns[TRACE_WORKING]));
        return account;
    }

    const int64_t more_spinning_ns = part_of(unknown_ns, account.spinning_ns, known_ns);
    const int64_t more_polling_ns = part_of(unknown_ns, seen_polling_ns, known_ns);
    const int64_t more_blocked_ns = part_of(unknown_ns, blocked_ns, known_ns) - doubted_ns;
    move(&account, TRACE_WORKING, ACCOUNT_PREEMPTED, part_of(unknown_ns, preempted_ns, known_ns));
    move(&account, TRACE_WORKING, TRACE_WAITING,
         more_blocked_ns + more_spinning_ns + more_polling_ns);
    account.polling_ns += more_polling_ns;
    account.spinning_ns += more_spinning_ns;
    account.unmarked_wait_ns += more_blocked_ns;
    account.waking_ns = MIN(account.waking_ns, account.unmarked_wait_ns);
    return account;
}

void put_activities(json_t *row, const trace_sum ns[ACCOUNT_PARTS])
{
    trace_sum total_ns = ns[ACCOUNT_PREEMPTED] + ns[ACCOUNT_UNKNOWN];

    for (int activity = TRACE_WORKING; activity < TRACE_ACTIVITY_COUNT; activity++) {
        g_autofree char *key = g_strconcat(replay_activity_name(activity), "_ns", NULL);

        put_int(row, key, ns[activity]);
        total_ns += ns[activity];
    }
    put_int(row, "preempted_work_ns", ns[ACCOUNT_PREEMPTED]);
    put_int(row, "unknown_ns", ns[ACCOUNT_UNKNOWN]);
    put_int(row, "total_ns", total_ns);
}

void put_cpu_use(json_t *row, const struct replay_thread *thread)
{
    struct replay_cpu_use use = replay_cpu_use(thread);
    bool is_known = use.has_switches || use.has_counts;

    put_if_known(row, "running_ns", is_known, use.running_ns);
    put_if_known(row, "preempted_ns", is_known, use.preempted_ns);
    put_if_known(row, "blocked_ns", is_known, use.blocked_ns);
    put_int(row, "cpu_unknown_ns", use.unknown_ns + (is_known ? 0 : use.running_ns));
    put_if_known(row, "kernel_ns", is_known, use.kernel_ns);
    put_if_known(row, "minor_faults", use.has_counts, use.minor_faults);
    put_if_known(row, "major_faults", use.has_counts, use.major_faults);
    put_int(row, "samples", use.samples);
}
