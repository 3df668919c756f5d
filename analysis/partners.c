/*
 * Late senders and late receivers. A receiver waits from the start of its call until the send.
 * A sender waits from the start of its call until the receiver last turned to it, if it was still
 * in the call by then: how soon a send returns is the library's choice, so only that shows it.
 */
#include "analysis/partners.h"

#include "analysis/blame.h"

enum { ANY_RANK = -1, PEER = 0, ID = 4, MAX_RECEIVERS = 32 };

struct approach {
    int64_t time_ns;
    const struct replay_thread *thread;
};

/* By the sender's and the receiver's rank. */
struct pair {
    struct record record;
    uint64_t in_flight;
    struct approach sent;       /* Since when there have been any. */
    struct approach latest;     /* When the receiver last began a call that names the sender... */
    struct approach at_receive; /* ...as of its last receive. */
};

struct call {
    int64_t charged_until_ns; /* So that one wait for several messages counts once. */
    bool sends;               /* It has sent, or began with a message on its way to the peer. */
    bool receives;
    /* Of its sends with an open request, for a call that waits for several and names none. */
    int32_t receivers[MAX_RECEIVERS];
    uint32_t receiver_count;
};

struct partners {
    struct report *report;
    GArray *calls; /* By thread. */
    struct records pairs;
    struct ledger waits[WAY_RECEIVER + 1]; /* By call, late thread and waiting thread. */
};

static struct pair *pair_of(struct partners *partners, int64_t sender, int64_t receiver)
{
    struct pair *pair = records_get(&partners->pairs, (uint64_t)sender, (uint64_t)receiver);

    records_retire(&partners->pairs, &pair->record);
    return pair;
}

static struct approach approach_of(const struct partners *partners, int64_t sender,
                                   int64_t receiver)
{
    const struct pair *named = records_find(&partners->pairs, (uint64_t)sender, (uint64_t)receiver);
    const struct pair *any =
        records_find(&partners->pairs, (uint64_t)receiver | (uint32_t)ANY_RANK, (uint64_t)receiver);
    struct approach latest = named ? named->latest : (struct approach){0};

    return any && any->latest.time_ns > latest.time_ns ? any->latest : latest;
}

static struct call *call_of(struct partners *partners, const struct replay_thread *thread)
{
    return ELEMENT(partners->calls, struct call, thread->thread->index);
}

/* Ranks of different jobs are different partners. */
static int64_t in_job_of(const struct replay_thread *thread, int64_t rank)
{
    return (int64_t)((uint64_t)thread->thread->process->job << 32 | (uint32_t)rank);
}

static int64_t rank_of(const struct replay_thread *thread)
{
    int32_t rank = thread->thread->process->rank;

    return in_job_of(thread, rank >= 0 ? rank : thread->thread->worker);
}

static void charge(struct partners *partners, enum way way, const struct trace_name *name,
                   const struct replay_thread *waiter, int64_t from_ns, struct approach late)
{
    struct call *call = call_of(partners, waiter);

    from_ns = MAX(from_ns, call->charged_until_ns);
    if (!late.thread || late.thread == waiter)
        return;
    blame_wait(partners->report->blame,
               &(struct wait){waiter, late.thread, from_ns, late.time_ns, way, .name = name});
    if (late.time_ns <= from_ns)
        return;
    ledger_add(&partners->waits[way],
               (struct ledger_key){.name = name, .thread = late.thread, .other = waiter}, from_ns,
               late.time_ns - from_ns);
    call->charged_until_ns = late.time_ns;
}

static void land(struct pair *pair)
{
    pair->in_flight -= pair->in_flight > 0;
}

static void on_message(void *context, const struct replay_message *message)
{
    struct approach send = {MIN(message->from.time_ns, message->to.time_ns), message->from.thread};

    /* Not at the receive, whose send may lie before the selection. */
    if (!message->id && message->type == TRACE_SEND)
        land(pair_of(context, rank_of(message->from.thread), rank_of(message->to.thread)));
    if (message->to.selected && message->receiving_call && message->type != TRACE_FLOW_OUT)
        charge(context, WAY_SENDER, message->receiving_call, message->to.thread,
               message->receiving_since_ns, send);
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct partners *partners = context;
    int64_t self = rank_of(thread);

    if (replay_is_withdrawal(event))
        land(pair_of(partners, self, in_job_of(thread, event->args[PEER].i)));
    if (event->type == TRACE_MARK)
        return;

    int64_t peer = in_job_of(thread, event->args[PEER].i);
    if (event->args[ID].u && !thread->is_foreign &&
        thread->stack[thread->depth].role != REPLAY_PEER)
        return;
    if (event->type == TRACE_SEND) {
        struct pair *pair = pair_of(partners, self, peer);
        struct call *call = call_of(partners, thread);

        if (pair->in_flight++ == 0)
            pair->sent = (struct approach){event->time_ns, thread};
        call->sends = true;
        call->receivers[call->receiver_count++ % MAX_RECEIVERS] = (int32_t)peer;
        return;
    }

    struct pair *pair = pair_of(partners, peer, self);
    if (event->args[ID].u)
        land(pair);
    pair->at_receive = approach_of(partners, peer, self);
    call_of(partners, thread)->receives = true;
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct partners *partners = context;
    struct call *call = call_of(partners, thread);
    const struct pair *outgoing = records_find(&partners->pairs, (uint64_t)rank_of(thread),
                                               (uint64_t)in_job_of(thread, span->peer.rank));

    call->sends = outgoing && outgoing->in_flight > 0;
    call->receives = false;
    if (!(span->flags & TRACE_CLIPPED))
        pair_of(partners, in_job_of(thread, span->peer.rank), rank_of(thread))->latest =
            (struct approach){thread->now_ns, thread};
}

void partners_take_foreign(struct partners *partners, struct replay_thread *thread,
                           const struct trace_event *event)
{
    if (!partners) /* The report does without this analysis. */
        return;
    if (event->type != TRACE_BEGIN) {
        on_event(partners, thread, event);
        return;
    }

    struct pair *pair = pair_of(partners, in_job_of(thread, event->args[PEER].i), rank_of(thread));
    if (event->time_ns > pair->latest.time_ns)
        pair->latest = (struct approach){event->time_ns, thread};
}

/* Of several receivers, the one that turned to this sender last. */
static struct approach last_receiver(struct partners *partners, const struct replay_thread *thread,
                                     const struct call *call)
{
    struct approach last = {0};

    for (uint32_t i = 0; i < MIN(call->receiver_count, MAX_RECEIVERS); i++) {
        int64_t self = rank_of(thread), peer = in_job_of(thread, call->receivers[i]);
        const struct pair *pair = records_find(&partners->pairs, (uint64_t)self, (uint64_t)peer);
        struct approach one =
            pair && !pair->in_flight ? pair->at_receive : approach_of(partners, self, peer);

        last = one.time_ns > last.time_ns ? one : last;
    }
    return last;
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct partners *partners = context;
    struct call *call = call_of(partners, thread);
    int64_t self = rank_of(thread), peer = in_job_of(thread, span->peer.rank);

    if (span->peer.rank < 0 && g_str_equal(span->name->text, "MPI_Waitall")) {
        if (thread->selected && !call->receives)
            charge(partners, WAY_RECEIVER, span->name, thread, span->entered_ns,
                   last_receiver(partners, thread, call));
        call->receiver_count = 0;
    }
    if (!thread->selected || call->receives || span->peer.rank < 0)
        return;

    const struct pair *outgoing = records_find(&partners->pairs, (uint64_t)self, (uint64_t)peer);
    const struct pair *incoming = records_find(&partners->pairs, (uint64_t)peer, (uint64_t)self);
    if (call->sends && outgoing)
        charge(partners, WAY_RECEIVER, span->name, thread, span->entered_ns,
               outgoing->in_flight ? approach_of(partners, self, peer) : outgoing->at_receive);
    else if (incoming && incoming->in_flight) /* A probe. */
        charge(partners, WAY_SENDER, span->name, thread, span->entered_ns, incoming->sent);
}

static void *start(struct report *report)
{
    struct partners *partners = report->partners = REPORT_NEW(report, struct partners);

    partners->report = report;
    partners->calls = REPORT_ARRAY(report, struct call, NULL);
    report_records(report, &partners->pairs, sizeof(struct pair), g_free);
    report_bounded_ledger(report, &partners->waits[WAY_SENDER]);
    report_bounded_ledger(report, &partners->waits[WAY_RECEIVER]);
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = partners,
                                   .types = REPLAY_BIT(TRACE_SEND) | REPLAY_BIT(TRACE_RECEIVE) |
                                            REPLAY_BIT(TRACE_MARK),
                                   .event = on_event,
                                   .roles = REPLAY_BIT(REPLAY_PEER),
                                   .enter = on_enter,
                                   .leave = on_leave,
                                   .message = on_message,
                                   .everywhere = true,
                               });
    return partners;
}

static void write_waits(struct report *report, const struct ledger *waits, const char *key)
{
    g_autoptr(GPtrArray) ranking = report_ranking(report, waits, REPORT_MAX_ROWS, key);
    json_t *list = report_list(report, key);

    for (guint i = 0; i < ranking->len; i++) {
        const struct ledger_entry *entry = ranking->pdata[i];
        json_t *row = report_row(list);

        put_worker(report, row, "late", entry->key.thread);
        put_worker(report, row, "waiter", entry->key.other);
        put_name(row, "name", entry->key.name);
        put_entry(row, "wait_ns", entry);
    }
}

static void conclude(void *state, struct report *report)
{
    struct partners *partners = state;

    write_waits(report, &partners->waits[WAY_SENDER], "late_senders");
    write_waits(report, &partners->waits[WAY_RECEIVER], "late_receivers");
    if (partners->pairs.forgotten)
        put_int(report_limit(report, "late_receivers", "pairs_forgotten"), "limit",
                RECORDS_MAX_RETIRED);
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct partners *partners = state;

    (void)report;
    merge_ledger(partial, &partners->waits[WAY_SENDER]);
    merge_ledger(partial, &partners->waits[WAY_RECEIVER]);
    PARTIAL_ADD(partial, partners->pairs.forgotten);
}

const struct analysis partners_analysis = {start, conclude, merge};
