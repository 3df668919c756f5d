/*
 * Imbalance in parallel regions. Barriers cut a region into stretches. In each, every member loses
 * the time by which the busiest member, the straggler, was busier than itself. A member that is
 * pre-empted is not busy.
 */
#include "analysis/analysis.h"

struct share {
    const struct trace_name *name;
    uint64_t region;
    uint64_t members; /* 0 if its begin lies before the selection. */
    int64_t since_ns; /* The start of its present stretch... */
    int64_t busy_ns;  /* ...and the thread's busy time until then. */
    bool at_barrier;
};

struct arrival {
    struct replay_thread *thread;
    guint share;
};

struct stretch {
    uint64_t members;
    trace_sum busy_ns;
    int64_t longest_ns;
    int64_t from_ns;
    const struct replay_thread *straggler;
};

struct region {
    struct record record;
    GArray *arrivals; /* At the present barrier. */
    struct stretch last;
    uint32_t open_shares;
};

struct regions {
    struct report *report;
    GArray *shares; /* By thread, a GArray of its nested shares. */
    struct records regions;
    struct ledger runs;       /* By name. */
    struct ledger imbalances; /* By name: `amount` is the members' busy time. */
    struct ledger stragglers; /* By name and thread. */
};

static GArray *shares_of(struct regions *regions, const struct replay_thread *thread)
{
    return array_of_thread(regions->shares, thread, sizeof(struct share));
}

static void add_member(struct stretch *stretch, const struct replay_thread *thread,
                       struct share *share)
{
    int64_t own_ns = busy_ns(thread) - share->busy_ns;

    if (stretch->members++ == 0 || own_ns > stretch->longest_ns) {
        stretch->longest_ns = own_ns;
        stretch->from_ns = share->since_ns;
        stretch->straggler = thread;
    }
    stretch->busy_ns += own_ns;
    share->since_ns = thread->now_ns;
    share->busy_ns = busy_ns(thread);
}

static void close_stretch(struct regions *regions, const struct trace_name *name,
                          struct stretch *stretch)
{
    /* The worst instance is the straggler's own stretch, so that it can be found on a timeline. */
    struct ledger_entry loss = {
        .count = 1,
        .total_ns = (trace_sum)stretch->members * stretch->longest_ns - stretch->busy_ns,
        .worst_ns = stretch->longest_ns,
        .worst_from_ns = stretch->from_ns,
        .amount = stretch->busy_ns,
    };

    ledger_merge(ledger_get(&regions->imbalances, (struct ledger_key){.name = name}), &loss);
    if (loss.total_ns > 0)
        ledger_merge(ledger_get(&regions->stragglers,
                                (struct ledger_key){.name = name, .thread = stretch->straggler}),
                     &loss);
    *stretch = (struct stretch){0};
}

static void begin_share(struct regions *regions, struct replay_thread *thread,
                        const struct replay_span *span)
{
    struct share share = {
        span->name,     span->region.id, span->flags & TRACE_CLIPPED ? 0 : span->region.members,
        thread->now_ns, busy_ns(thread), false};
    struct region *region =
        records_get(&regions->regions, (uintptr_t)thread->process, share.region);

    if (!region->arrivals) {
        region->arrivals = ZEROED_ARRAY(struct arrival);
        ledger_get(&regions->imbalances, (struct ledger_key){.name = span->name});
        ledger_get(&regions->runs, (struct ledger_key){.name = span->name})->count++;
    }
    region->open_shares++;
    records_retire(&regions->regions, &region->record);
    g_array_append_val(shares_of(regions, thread), share);
}

static void end_share(struct regions *regions, struct region *region, struct replay_thread *thread,
                      struct share *share)
{
    add_member(&region->last, thread, share);
    region->open_shares -= region->open_shares > 0;

    bool all_ended =
        share->members ? region->last.members >= share->members : region->open_shares == 0;
    if (all_ended)
        close_stretch(regions, share->name, &region->last);
    if (all_ended && region->open_shares == 0)
        records_remove(&regions->regions, &region->record);
}

/* The first to leave a barrier ends the stretch for all. One that leaves before all have come, as
 * from a reduction without a wait, or at the selection's end, was at no barrier. */
static void leave_barrier(struct regions *regions, struct region *region,
                          const struct replay_thread *thread, struct share *share)
{
    GArray *arrivals = region->arrivals;
    struct stretch stretch = {0};

    if (arrivals->len < MAX(share->members, region->open_shares)) {
        for (guint i = arrivals->len; i-- > 0;) {
            if (g_array_index(arrivals, struct arrival, i).thread == thread)
                g_array_remove_index_fast(arrivals, i);
        }
        share->at_barrier = false;
        return;
    }
    for (guint i = 0; i < arrivals->len; i++) {
        const struct arrival *arrival = &g_array_index(arrivals, struct arrival, i);
        struct share *other =
            ELEMENT(shares_of(regions, arrival->thread), struct share, arrival->share);

        replay_settle_thread(regions->report->replay, arrival->thread);
        add_member(&stretch, arrival->thread, other);
        other->at_barrier = false;
    }
    g_array_set_size(arrivals, 0);
    close_stretch(regions, share->name, &stretch);
}

/* The thread's innermost share, or NULL, and its region if that is still known. */
static struct share *innermost(struct regions *regions, const struct replay_thread *thread,
                               struct region **region)
{
    GArray *shares = shares_of(regions, thread);
    struct share *share =
        shares->len ? &g_array_index(shares, struct share, shares->len - 1) : NULL;

    *region =
        share ? records_find(&regions->regions, (uintptr_t)thread->process, share->region) : NULL;
    return share;
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct regions *regions = context;
    struct region *region;

    if (span->role == REPLAY_REGION) {
        begin_share(regions, thread, span);
        return;
    }

    struct share *share = innermost(regions, thread, &region);
    if (region && !share->at_barrier) {
        struct arrival arrival = {thread, shares_of(regions, thread)->len - 1};

        g_array_append_val(region->arrivals, arrival);
        share->at_barrier = true;
    }
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct regions *regions = context;
    struct region *region;
    struct share *share = innermost(regions, thread, &region);

    if (region && share->at_barrier)
        leave_barrier(regions, region, thread, share);
    if (share && span->role == REPLAY_REGION) {
        if (region)
            end_share(regions, region, thread, share);
        g_array_set_size(shares_of(regions, thread), shares_of(regions, thread)->len - 1);
    }
}

static void free_region(void *pointer)
{
    struct region *region = pointer;

    g_array_unref(region->arrivals);
    g_free(region);
}

static void *start(struct report *report)
{
    struct regions *regions = REPORT_NEW(report, struct regions);

    regions->report = report;
    regions->shares = REPORT_ARRAY(report, GArray *, clear_inner_array);
    report_records(report, &regions->regions, sizeof(struct region), free_region);
    report_ledger(report, &regions->runs);
    report_ledger(report, &regions->imbalances);
    report_ledger(report, &regions->stragglers);
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = regions,
                                   .roles = REPLAY_BIT(REPLAY_REGION) | REPLAY_BIT(REPLAY_BARRIER),
                                   .enter = on_enter,
                                   .leave = on_leave,
                               });
    return regions;
}

static void conclude(void *state, struct report *report)
{
    struct regions *regions = state;
    g_autoptr(GPtrArray) ranking =
        report_ranking(report, &regions->imbalances, REPORT_MAX_ROWS, "regions");
    g_autoptr(GPtrArray) stragglers = ledger_sorted(&regions->stragglers);
    g_autoptr(GHashTable) worst = g_hash_table_new(NULL, NULL);
    json_t *list = report_list(report, "regions");

    if (regions->regions.forgotten)
        put_int(report_limit(report, "regions", "regions_forgotten"), "count",
                regions->regions.forgotten);
    for (guint i = stragglers->len; i-- > 0;) {
        struct ledger_entry *entry = stragglers->pdata[i];

        g_hash_table_insert(worst, (void *)entry->key.name, entry);
    }
    for (guint i = 0; i < ranking->len; i++) {
        const struct ledger_entry *entry = ranking->pdata[i];
        const struct ledger_entry *straggler = g_hash_table_lookup(worst, entry->key.name);
        double busy = (double)entry->amount;
        json_t *row = report_row(list);

        put_name(row, "name", entry->key.name);
        put_int(row, "count", ledger_get(&regions->runs, entry->key)->count);
        put_int(row, "busy_ns", entry->amount);
        put_int(row, "lost_ns", entry->total_ns);
        put_real(row, "balance", busy > 0 ? busy / (busy + (double)entry->total_ns) : 1);
        put_worker(report, row, "straggler", straggler ? straggler->key.thread : NULL);
        put_int(row, "straggler_lost_ns", straggler ? straggler->total_ns : 0);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct regions *regions = state;

    (void)report;
    merge_ledger(partial, &regions->runs);
    merge_ledger(partial, &regions->imbalances);
    merge_ledger(partial, &regions->stragglers);
    PARTIAL_ADD(partial, regions->regions.forgotten);
}

const struct analysis regions_analysis = {start, conclude, merge};
