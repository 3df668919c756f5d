/* Who waited for each lock, for how long, and who held it when the wait began. */
#include "analysis/locks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/blame.h"
#include "analysis/sites.h"

enum { MAX_LOCKS = 200, MAX_PARTIES = 64 };

struct holder {
    const struct replay_thread *thread;
    const struct trace_name *span; /* What it was in. */
    const struct trace_name *site; /* Where the waiter takes the lock. It stays until it changes. */
};

/* By process and address. */
struct lock {
    struct record record;
    const struct replay_thread *holder; /* The last that is known. */
    int64_t held_since_ns;
    uint64_t waits;
    const struct trace_name *variable;
    const struct trace_name *site; /* If one has most of the waiting, it is this one... */
    int64_t site_lead_ns;          /* ...as far as this count tells. */
    const struct ledger_entry *largest_holder; /* Set at the end. */
};

/* Each ledger's key has the lock's address as its number, and its process as its detail. */
struct locks {
    struct report *report;
    struct records known;
    GArray *holders;       /* By waiting thread. */
    struct ledger by_lock; /* `amount` is the index of the name of its longest wait. */
    struct ledger by_waiter;
    struct ledger by_holder; /* With the holder's span as its name. */
};

/* NULL for a wait that began before what was read, or past the limit. */
static struct lock *lock_at(struct locks *locks, const struct replay_process *process,
                            uint64_t address)
{
    if (!address)
        return NULL;
    return locks->known.count < LEDGER_MAX_ENTRIES
               ? records_get(&locks->known, (uintptr_t)process, address)
               : records_find(&locks->known, (uintptr_t)process, address);
}

static void on_mark(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct locks *locks = context;
    const struct replay_span *span = &thread->stack[thread->depth];
    struct lock *lock = span->role == REPLAY_LOCK && event->arg_count
                            ? lock_at(locks, thread->process, span->lock.address)
                            : NULL;

    if (lock && g_str_equal(event->kind->fields[0].name, "variable"))
        lock->variable = event->name;
    else if (lock && g_str_equal(event->kind->fields[0].name, "takes"))
        ELEMENT(locks->holders, struct holder, thread->thread->index)->site = event->name;
}

/* The wait is ended by the last who had the lock, and then this thread has it. */
static void pass_on(struct locks *locks, struct lock *lock, const struct replay_thread *thread,
                    const struct replay_span *span, const struct trace_name *site)
{
    lock->site_lead_ns += site == lock->site ? span->self_ns : -span->self_ns;
    if (lock->site_lead_ns < 0) {
        lock->site = site;
        lock->site_lead_ns = -lock->site_lead_ns;
    }
    if (!is_part_of_wait(span))
        blame_wait(locks->report->blame,
                   &(struct wait){thread, lock->holder ?: thread, span->entered_ns, thread->now_ns,
                                  WAY_LOCK, span->name, lock,
                                  .held_since_ns = lock->held_since_ns});
    lock->waits++;
    lock->holder = thread;
    lock->held_since_ns = thread->now_ns;
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct locks *locks = context;
    const struct replay_thread *holder =
        span->lock.holder ? replay_find_tid(thread->process, span->lock.holder) : NULL;
    const struct replay_span *inside = holder ? &holder->stack[holder->depth] : NULL;

    /* A holder that has only just got the lock has yet to record the end of its own wait. */
    if (inside && inside->role == REPLAY_LOCK && inside->lock.address == span->lock.address)
        inside--;

    struct holder *own = ELEMENT(locks->holders, struct holder, thread->thread->index);
    struct lock *lock = lock_at(locks, thread->process, span->lock.address);
    *own = (struct holder){holder, inside ? inside->name : NULL,
                           g_str_has_prefix(span->name->text, "pthread_") ? own->site : NULL};
    if (lock && holder && holder != lock->holder) {
        lock->holder = holder;
        lock->held_since_ns = thread->now_ns;
    }
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct locks *locks = context;
    const struct holder *holder = ELEMENT(locks->holders, struct holder, thread->thread->index);
    struct ledger_key key = {.detail = thread->process, .number = span->lock.address};

    if (is_only_touched(thread, span))
        return;

    struct lock *known = lock_at(locks, thread->process, span->lock.address);
    if (known)
        pass_on(locks, known, thread, span, holder->site);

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

    locks->report = report;
    report_records(report, &locks->known, sizeof(struct lock), g_free);
    locks->holders = REPORT_ARRAY(report, struct holder, NULL);
    report_bounded_ledger(report, &locks->by_lock);
    report_bounded_ledger(report, &locks->by_waiter);
    report_bounded_ledger(report, &locks->by_holder);
    replay_add(report->replay, &(struct replay_consumer){.context = locks,
                                                         .types = REPLAY_BIT(TRACE_MARK),
                                                         .event = on_mark,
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

static void put_names(json_t *object, const struct lock *lock)
{
    const char *site = lock->site ? site_after(SITE_OF_LOCK, lock->site->text) : NULL;

    if (lock->variable)
        put_name(object, "variable", lock->variable);
    if (site)
        put_string(object, "site", site);
}

struct ledger_key locks_identity(const void *known)
{
    const struct lock *lock = known;
    const struct trace_name *name = lock->variable ?: lock->site;

    return (struct ledger_key){.name = name, .number = name ? 0 : lock->record.ids[1]};
}

void locks_describe(json_t *figures, const void *known, const struct replay_thread *holder)
{
    const struct lock *lock = known;

    json_object_set_new(figures, "lock", json_sprintf("0x%" PRIx64, lock->record.ids[1]));
    put_int(figures, "count", lock->waits);
    put_names(figures, lock);
    put_flag(figures, "has_holder", lock->largest_holder);
    if (lock->largest_holder && lock->largest_holder->key.thread == holder)
        put_name(figures, "inside", lock->largest_holder->key.name);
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
        struct lock *known = records_find(&locks->known, (uintptr_t)process, lock->key.number);
        if (known) {
            known->largest_holder = locks->by_holder.left_out.count ? NULL : holder;
            put_names(row, known);
        }
        json_object_set_new(row, "waiters", waited);
        json_object_set_new(row, "holders", held);
    }
    if (locks->by_waiter.left_out.count || locks->by_holder.left_out.count)
        report_limit(report, "locks", "parties_full");
    if (is_cut)
        put_int(report_unknown(report, "locks", "parties_cut"), "limit", MAX_PARTIES);
}

static void merge_known(struct partial *partial, struct records *known)
{
    g_autoptr(GList) own = partial->is_merging ? NULL : records_list(known);
    const GList *link = own;

    for (uint64_t left = partial_number(partial, g_list_length(own)); left > 0; left--) {
        struct lock part = link ? *(struct lock *)link->data : (struct lock){0};

        PARTIAL_COPY(partial, part);
        part.record.ids[0] =
            (uintptr_t)partial_equal(partial, (void *)(uintptr_t)part.record.ids[0]);
        PARTIAL_MEND(partial, part.holder);
        PARTIAL_MEND(partial, part.variable);
        PARTIAL_MEND(partial, part.site);

        struct lock *lock = records_get(known, part.record.ids[0], part.record.ids[1]);
        *lock = part;
        partial_pair(partial, lock);
        link = link ? link->next : NULL;
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct locks *locks = state;

    (void)report;
    merge_known(partial, &locks->known);

    g_autoptr(GPtrArray) entries = merge_entries(partial, &locks->by_lock);
    for (guint i = 0; partial->is_merging && i < entries->len; i++) {
        struct ledger_entry *lock = entries->pdata[i];

        if (lock != &locks->by_lock.left_out)
            lock->amount = partial_name(partial, (guint)lock->amount)->index;
    }
    merge_ledger(partial, &locks->by_waiter);
    merge_ledger(partial, &locks->by_holder);
}

const struct analysis locks_analysis = {start, conclude, merge};
