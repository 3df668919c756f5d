/* The last rank into each collective, and what its lateness cost those that were there before. */
#include "analysis/collectives.h"

#include "analysis/blame.h"

struct arrival {
    int64_t time_ns;
    const struct replay_thread *thread;
};

/* By channel and sequence number. */
struct collective {
    struct record record;
    const struct trace_name *name; /* Once a member has left. */
    uint64_t arrived, left;        /* Of the hosts that are replayed here. */
    uint64_t pending;              /* Members that have only started it, and may yet wait for it. */
    struct arrival last, root;
    bool selected;    /* Some member was. */
    bool is_complete; /* All members have arrived, wherever they are. */
    bool is_counted;
};

/* By job. */
struct finalize {
    struct record record;
    struct arrival last;
};

/* The latest non-blocking collective that a thread has started before the others. */
struct pending {
    const struct trace_name *name; /* NULL for none. */
    uint64_t channel, sequence;
    bool takes_from_root;
};

struct collectives {
    struct report *report;
    struct records in_progress;
    struct records finalizes;
    GArray *pending;     /* By thread. */
    struct ledger waits; /* By call and late thread; `amount` is how often it came last. */
};

static uint64_t channel_of(const struct replay_thread *thread, const struct replay_span *span)
{
    return channel_in_job(span->collective.channel, thread->thread->process->job);
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct collectives *collectives = context;

    if (span->collective.members < 2 || span->earlier_ns > 0)
        return;

    struct collective *collective =
        records_get(&collectives->in_progress, channel_of(thread, span), span->collective.sequence);
    records_retire(&collectives->in_progress, &collective->record);
    collective->is_complete |= ++collective->arrived >= span->collective.members;
    collective->last = (struct arrival){thread->now_ns, thread};
    if (span->collective.root >= 0 && span->collective.sent > 0)
        collective->root = collective->last;
}

/* A member waits for whoever came last before it left, unless it only takes from the root. */
static void charge(struct collectives *collectives, const struct collective *collective,
                   const struct replay_thread *thread, const struct trace_name *name,
                   int64_t from_ns, bool takes_from_root)
{
    struct arrival late =
        takes_from_root && collective->root.thread ? collective->root : collective->last;

    if (!thread->selected)
        return;
    if (late.time_ns > from_ns)
        ledger_add(&collectives->waits, (struct ledger_key){.name = name, .thread = late.thread},
                   from_ns, late.time_ns - from_ns);
    blame_wait(
        collectives->report->blame,
        &(struct wait){thread, late.thread, from_ns, late.time_ns, WAY_COLLECTIVE, .name = name});
}

/* Counts who came last once all have left, and removes it once nobody may wait for it. */
static void close_if_over(struct collectives *collectives, struct collective *collective)
{
    if (!collective->is_complete || collective->left < collective->arrived)
        return;
    if (collective->selected && collective->name && !collective->is_counted &&
        !collective->last.thread->is_foreign)
        ledger_get(&collectives->waits,
                   (struct ledger_key){.name = collective->name, .thread = collective->last.thread})
            ->amount++;
    collective->is_counted = true;
    if (collective->pending == 0)
        records_remove(&collectives->in_progress, &collective->record);
}

static void drop_pending(struct collectives *collectives, struct pending *pending)
{
    struct collective *collective =
        pending->name ? records_find(&collectives->in_progress, pending->channel, pending->sequence)
                      : NULL;

    pending->name = NULL;
    if (collective && --collective->pending == 0)
        close_if_over(collectives, collective);
}

/* A wait does not say which request it is for. If the last member arrives during one that names no
 * rank, it is taken to be for the collective. */
static void on_leave_wait(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct collectives *collectives = context;
    struct pending *pending = ELEMENT(collectives->pending, struct pending, thread->thread->index);

    if (!pending->name || !(g_str_has_prefix(span->name->text, "MPI_Wait") ||
                            g_str_has_prefix(span->name->text, "MPI_Test")))
        return;

    const struct collective *collective =
        records_find(&collectives->in_progress, pending->channel, pending->sequence);
    if (collective)
        charge(collectives, collective, thread, pending->name, start_with_polls(thread, span),
               pending->takes_from_root);
    if (!collective || collective->is_complete)
        drop_pending(collectives, pending);
}

static bool only_starts(const char *call)
{
    return (g_str_has_prefix(call, "MPI_I") && !g_str_has_prefix(call, "MPI_Intercomm")) ||
           g_str_equal(call, "MPI_Comm_idup");
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct collectives *collectives = context;
    struct collective *collective =
        span->collective.members < 2 || !span->ending
            ? NULL
            : records_find(&collectives->in_progress, channel_of(thread, span),
                           span->collective.sequence);

    if (!collective)
        return;

    bool takes_from_root = span->collective.root >= 0 && span->collective.sent == 0;
    if (!only_starts(span->name->text)) {
        charge(collectives, collective, thread, span->name, span->entered_ns, takes_from_root);
    } else if (!collective->is_complete) {
        struct pending *pending =
            ELEMENT(collectives->pending, struct pending, thread->thread->index);

        collective->pending++;
        drop_pending(collectives, pending);
        *pending = (struct pending){span->name, channel_of(thread, span), span->collective.sequence,
                                    takes_from_root};
    }
    collective->selected |= thread->selected;
    collective->name = span->name;
    collective->left++;
    close_if_over(collectives, collective);
}

/* MPI_Finalize has no fields, but ranks that are done early wait in it for the last. */
static struct arrival *last_to_finalize(struct collectives *collectives,
                                        const struct replay_thread *thread)
{
    struct finalize *finalize =
        records_get(&collectives->finalizes, thread->thread->process->job, 0);

    return &finalize->last;
}

static void take_if_later(struct arrival *last, struct arrival arrival)
{
    if (arrival.thread && (!last->thread || arrival.time_ns >= last->time_ns))
        *last = arrival;
}

void collectives_take_foreign(struct collectives *collectives, const struct replay_thread *thread,
                              const struct foreign_arrival *foreign)
{
    const struct arrival arrival = {foreign->time_ns, thread};

    if (foreign->sequence == FINALIZE_SEQUENCE) {
        if (thread)
            take_if_later(last_to_finalize(collectives, thread), arrival);
        return;
    }

    struct collective *collective =
        records_get(&collectives->in_progress, foreign->channel, foreign->sequence);
    records_retire(&collectives->in_progress, &collective->record);
    take_if_later(&collective->last, arrival);
    if (foreign->is_root)
        take_if_later(&collective->root, arrival);
    collective->selected |= foreign->is_selected;
    collective->is_complete |= foreign->completes;
    close_if_over(collectives, collective);
}

static void on_enter_runtime(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct collectives *collectives = context;

    if (is_mpi_finalize(span->name))
        *last_to_finalize(collectives, thread) = (struct arrival){thread->now_ns, thread};
}

static void on_leave_runtime(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct collectives *collectives = context;

    if (!thread->selected || !is_mpi_finalize(span->name))
        return;

    struct arrival late = *last_to_finalize(collectives, thread);
    if (late.time_ns > span->entered_ns)
        blame_wait(collectives->report->blame,
                   &(struct wait){thread, late.thread, span->entered_ns, late.time_ns,
                                  WAY_COLLECTIVE, .name = span->name});
}

static void *start(struct report *report)
{
    struct collectives *collectives = report->collectives = REPORT_NEW(report, struct collectives);

    collectives->report = report;
    collectives->pending = REPORT_ARRAY(report, struct pending, NULL);
    report_records(report, &collectives->finalizes, sizeof(struct finalize), g_free);
    report_records(report, &collectives->in_progress, sizeof(struct collective), g_free);
    report_ledger(report, &collectives->waits);
    replay_add(report->replay, &(struct replay_consumer){.context = collectives,
                                                         .roles = REPLAY_BIT(REPLAY_COLLECTIVE),
                                                         .enter = on_enter,
                                                         .leave = on_leave,
                                                         .everywhere = true});
    replay_add(report->replay, &(struct replay_consumer){.context = collectives,
                                                         .roles = REPLAY_BIT(REPLAY_PLAIN),
                                                         .activities = REPLAY_BIT(TRACE_RUNTIME),
                                                         .enter = on_enter_runtime,
                                                         .leave = on_leave_runtime,
                                                         .everywhere = true});
    replay_add(report->replay,
               &(struct replay_consumer){.context = collectives,
                                         .roles = REPLAY_BIT(REPLAY_PLAIN),
                                         .activities = REPLAY_BIT(TRACE_COMMUNICATING),
                                         .leave = on_leave_wait});
    return collectives;
}

static void conclude(void *state, struct report *report)
{
    struct collectives *collectives = state;
    g_autoptr(GPtrArray) ranking =
        report_ranking(report, &collectives->waits, REPORT_MAX_ROWS, "collectives");
    json_t *list = report_list(report, "collectives");

    if (collectives->in_progress.forgotten)
        put_int(report_limit(report, "collectives", "collectives_forgotten"), "count",
                collectives->in_progress.forgotten);
    for (guint i = 0; i < ranking->len; i++) {
        const struct ledger_entry *entry = ranking->pdata[i];
        json_t *row = report_row(list);

        put_name(row, "name", entry->key.name);
        put_worker(report, row, "late", entry->key.thread);
        put_int(row, "times_last", entry->amount);
        put_entry(row, "wait_ns", entry);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct collectives *collectives = state;

    (void)report;
    merge_ledger(partial, &collectives->waits);
    PARTIAL_ADD(partial, collectives->in_progress.forgotten);
}

const struct analysis collectives_analysis = {start, conclude, merge};
