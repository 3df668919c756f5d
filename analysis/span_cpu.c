/* How long the spans of each name were running, pre-empted and blocked. */
#include "analysis/analysis.h"

/* A span that is on a thread's stack. */
struct visit {
    struct replay_cpu_split at_entry;
    int64_t inner_preempted_ns, inner_blocked_ns;
};

struct span_cpu {
    struct report *report;
    GArray *visits; /* By thread, a GArray by depth. */
    GArray *open;   /* By thread: struct cells that count its spans of each name. */
    GArray *totals; /* By name: struct totals. */
};

struct totals {
    trace_sum ns[TRACE_CPU_STATE_COUNT];
};

static struct visit *visit_at(struct span_cpu *all, const struct replay_thread *thread,
                              uint32_t depth)
{
    return ELEMENT(array_of_thread(all->visits, thread, sizeof(struct visit)), struct visit, depth);
}

static uint64_t *open_count(struct span_cpu *all, const struct replay_thread *thread,
                            const struct trace_name *name)
{
    return &cells_get(ELEMENT(all->open, struct cells, thread->thread->index), cells_key(0, name))
                ->count;
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    *visit_at(context, thread, thread->depth) =
        (struct visit){.at_entry = replay_cpu_split(thread)};
    ++*open_count(context, thread, span->name);
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct span_cpu *all = context;
    struct visit *visit = visit_at(all, thread, thread->depth);
    struct replay_cpu_split spent = replay_cpu_split(thread);
    struct off_core *own = ELEMENT(all->report->off_core, struct off_core, span->name->index);
    int64_t unknown_ns = 0;

    /* A loss can take back time from before the span. */
    for (int state = 0; state < TRACE_CPU_STATE_COUNT; state++) {
        spent.ns[state] -= visit->at_entry.ns[state];
        unknown_ns += state == TRACE_CPU_UNKNOWN ? spent.ns[state] : MIN(spent.ns[state], 0);
        spent.ns[state] = MAX(spent.ns[state], 0);
    }
    spent.ns[TRACE_CPU_UNKNOWN] = MAX(unknown_ns, 0);
    own->preempted_ns += MAX(spent.ns[TRACE_CPU_PREEMPTED] - visit->inner_preempted_ns, 0);
    own->blocked_ns += MAX(spent.ns[TRACE_CPU_BLOCKED] - visit->inner_blocked_ns, 0);
    visit[-1].inner_preempted_ns += spent.ns[TRACE_CPU_PREEMPTED];
    visit[-1].inner_blocked_ns += spent.ns[TRACE_CPU_BLOCKED];

    /* Under recursion, the outermost span covers the others. */
    if (--*open_count(all, thread, span->name) > 0)
        return;
    for (int state = 0; state < TRACE_CPU_STATE_COUNT; state++)
        ELEMENT(all->totals, struct totals, span->name->index)->ns[state] += spent.ns[state];
}

static void on_thread_exit(void *context, struct replay_thread *thread,
                           const struct trace_event *event)
{
    struct span_cpu *all = context;

    (void)event;
    if (thread->depth > 0)
        return;
    clear_inner_array(ELEMENT(all->visits, GArray *, thread->thread->index));
    cells_clear(ELEMENT(all->open, struct cells, thread->thread->index));
}

static void *start(struct report *report)
{
    if (!report->has_sampler)
        return NULL;

    struct span_cpu *all = REPORT_NEW(report, struct span_cpu);
    *all = (struct span_cpu){report, REPORT_ARRAY(report, GArray *, clear_inner_array),
                             REPORT_ARRAY(report, struct cells, cells_clear),
                             REPORT_ARRAY(report, struct totals, NULL)};
    replay_add(report->replay, &(struct replay_consumer){.context = all,
                                                         .types = REPLAY_BIT(TRACE_THREAD_EXIT),
                                                         .event = on_thread_exit,
                                                         .roles = REPLAY_ALL,
                                                         .enter = on_enter,
                                                         .leave = on_leave});
    return all;
}

static void conclude(void *state, struct report *report)
{
    struct span_cpu *all = state;

    for (guint i = 0; all && i < report->span_rows->len; i++) {
        json_t *row = g_array_index(report->span_rows, json_t *, i);
        const trace_sum *ns = ELEMENT(all->totals, struct totals, i)->ns;
        bool is_known = ns[TRACE_CPU_RUNNING] || ns[TRACE_CPU_PREEMPTED] || ns[TRACE_CPU_BLOCKED];

        if (!row)
            continue;
        put_if_known(row, "running_ns", is_known, ns[TRACE_CPU_RUNNING]);
        put_if_known(row, "preempted_ns", is_known, ns[TRACE_CPU_PREEMPTED]);
        put_if_known(row, "blocked_ns", is_known, ns[TRACE_CPU_BLOCKED]);
        put_int(row, "cpu_unknown_ns", ns[TRACE_CPU_UNKNOWN]);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct span_cpu *all = state;

    for (guint i = 0; all && i < partial->names->len; i++) {
        struct off_core *own = OF_NAME(partial, report->off_core, struct off_core, i);
        struct totals *totals = OF_NAME(partial, all->totals, struct totals, i);

        PARTIAL_ADD(partial, own->preempted_ns);
        PARTIAL_ADD(partial, own->blocked_ns);
        for (int cpu_state = 0; cpu_state < TRACE_CPU_STATE_COUNT; cpu_state++)
            PARTIAL_ADD(partial, totals->ns[cpu_state]);
    }
}

const struct analysis span_cpu_analysis = {start, conclude, merge};
