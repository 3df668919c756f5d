/* Who waited for each lock, for how long, and who held it when the wait began. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/analysis.h"

enum { MAX_LOCKS = 200, MAX_PARTIES = 64 };

struct holder {
    const struct replay_thread *thread;
    const struct trace_name *span; /* What it was in. */
};

/* Each ledger's key has the lock's address as its number, and its process as its detail. */
struct locks {
    GArray *holders;       /* By waiting thread. */
    struct ledger by_lock; /* `amount` is the index of the name of its longest wait. */
    struct ledger by_waiter;
    struct ledger by_holder; /* With the holder's span as its name. */
};

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct locks *locks = context;
    const struct replay_thread *holder =
        span->lock.holder ? replay_find_tid(thread->process, span->lock.holder) : NULL;
    const struct replay_span *inside = holder ? &holder->stack[holder->depth] : NULL;

    /* A holder that has only just got the lock has yet to record the end of its own wait. */
    if (inside && inside->role == REPLAY_LOCK && inside->lock.address == span->lock.address)
        inside--;
    *ELEMENT(locks->holders, struct holder, thread->thread->index) =
        (struct holder){holder, inside ? inside->name : NULL};
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct locks *locks = context;
    const struct holder *holder = ELEMENT(locks->holders, struct holder, thread->thread->index);
    struct ledger_key key = {.detail = thread->process, .number = span->lock.address};

    if (is_only_touched(thread, span))
        return;

    struct ledger_entry *lock = ledger_add(&locks->by_lock, key, span->entered_ns, span->self_ns);
    if (lock == &locks->by_lock.left_out)
        return;
    if (lock->worst_from_ns == span->entered_ns)
        lock->amount = span->name->index;
    key.thread = thread;
    ledger_add(&locks->by_waiter, key, span->entered_ns, span->self_ns);
    key.thread = holder->thread;
    key.name = holder->span;
    ledger_add(&locks->by_holder, key, span->entered_ns, span->self_ns);
}

static void *start(struct report *report)
{
    struct locks *locks = REPORT_NEW(report, struct locks);

    locks->holders = REPORT_ARRAY(report, struct holder, NULL);
    report_bounded_ledger(report, &locks->by_lock);
    report_bounded_ledger(report, &locks->by_waiter);
    report_bounded_ledger(report, &locks->by_holder);
    replay_add(report->replay, &(struct replay_consumer){.context = locks,
                                                         .roles = REPLAY_BIT(REPLAY_LOCK),
                                                         .enter = on_enter,
                                                         .leave = on_leave});
    return locks;
}

/* Lists the lock's parties, and returns the largest that is known. */
static const struct ledger_entry *write_parties(struct report *report, json_t *list,
                                                const GPtrArray *parties,
                                                const struct ledger_entry *lock, bool holders,
                                                bool *is_cut)
{
    const struct ledger_entry *largest = NULL;

    for (guint i = 0; i < parties->len; i++) {
        const struct ledger_entry *party = parties->pdata[i];

        if (party->key.number != lock->key.number || party->key.detail != lock->key.detail)
            continue;
        if (json_array_size(list) == MAX_PARTIES) {
            *is_cut = true;
            break;
        }

        json_t *row = report_row(list);
        put_worker(report, row, "worker", party->key.thread);
        if (holders)
            put_name(row, "inside", party->key.name);
        put_entry(row, "wait_ns", party);
        largest = largest || !party->key.thread ? largest : party;
    }
    return largest;
}

static void explain(struct report *report, const struct ledger_entry *lock,
                    const struct trace_name *name, const char *address,
                    const struct ledger_entry *holder)
{
    json_t *figures = report_finding(report, &(struct finding){"lock", lock->total_ns, lock, name,
                                                               holder ? holder->key.thread : NULL});

    put_string(figures, "lock", address);
    put_int(figures, "count", lock->count);
    if (holder) {
        put_real(figures, "held_share", ratio((double)holder->total_ns, (double)lock->total_ns));
        put_name(figures, "inside", holder->key.name);
    }
    report->explained_ns[TRACE_WAITING] += lock->total_ns;
}

static void conclude(void *state, struct report *report)
{
    struct locks *locks = state;
    g_autoptr(GPtrArray) ranking = report_ranking(report, &locks->by_lock, MAX_LOCKS, "locks");
    g_autoptr(GPtrArray) waiters = ledger_sorted(&locks->by_waiter);
    g_autoptr(GPtrArray) holders = ledger_sorted(&locks->by_holder);
    json_t *list = report_list(report, "locks");
    bool is_cut = false;

    for (guint i = 0; i < ranking->len; i++) {
        const struct ledger_entry *lock = ranking->pdata[i];
        const struct replay_process *process = lock->key.detail;
        const struct trace_name *name =
            trace_name_at(replay_reader(report->replay), (uint32_t)lock->amount);
        json_t *row = report_row(list), *waited = json_array(), *held = json_array();
        char address[24] = "(unknown)";

        if (lock->key.number)
            snprintf(address, sizeof(address), "0x%" PRIx64, lock->key.number);
        put_string(row, "lock", address);
        put_string(row, "host", process->process->stream->host);
        put_int(row, "pid", process->process->pid);
        put_name(row, "name", name);
        put_entry(row, "wait_ns", lock);
        write_parties(report, waited, waiters, lock, false, &is_cut);

        const struct ledger_entry *holder =
            write_parties(report, held, holders, lock, true, &is_cut);
        /* Waits that began before what was read name no lock, and may be for different ones. */
        if (lock->key.number)
            explain(report, lock, name, address, locks->by_holder.left_out.count ? NULL : holder);
        json_object_set_new(row, "waiters", waited);
        json_object_set_new(row, "holders", held);
    }
    if (locks->by_waiter.left_out.count || locks->by_holder.left_out.count)
        report_limit(report, "locks", "parties_full");
    if (is_cut)
        put_int(report_unknown(report, "locks", "parties_cut"), "limit", MAX_PARTIES);
}

const struct analysis locks_analysis = {start, conclude};
