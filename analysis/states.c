/* Time in each state that threads set. */
#include "analysis/analysis.h"
#include "libtrace/include/gpu.h"

struct stay {
    int64_t since_ns;
    int64_t recorded_ns; /* The thread's, when its state or phase last changed. */
    bool counted;        /* In an earlier phase. */
};

struct states {
    struct report *report;
    GArray *stays; /* By thread. */
};

static void close_stay(struct states *states, struct replay_thread *thread, bool goes_on)
{
    struct stay *stay = ELEMENT(states->stays, struct stay, thread->thread->index);
    const struct trace_name *state = thread->state;
    int64_t ns = recorded_ns(thread) - stay->recorded_ns;
    if (state && ns > 0 && !(state->activity == TRACE_IDLE && gpu_is_recorder(thread->thread))) {
        ledger_add(&states->report->states, (struct ledger_key){.name = state}, stay->since_ns, ns)
            ->count -= stay->counted;
        if (state->activity == TRACE_RUNTIME)
            ledger_add(&states->report->scheduler,
                       (struct ledger_key){
                           .name = state, .detail = thread->process->phase, .number = TRACE_STATE},
                       stay->since_ns, ns);
    }
    *stay =
        (struct stay){thread->now_ns, recorded_ns(thread), goes_on && (stay->counted || ns > 0)};
}

static void on_change(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct states *states = context;

    if (event->type != TRACE_PHASE) {
        close_stay(states, thread, false);
        return;
    }
    for (GList *link = thread->process->threads.head; link; link = link->next) {
        replay_settle_thread(states->report->replay, link->data);
        close_stay(states, link->data, true);
    }
}

static void *start(struct report *report)
{
    struct states *states = REPORT_NEW(report, struct states);

    *states = (struct states){report, REPORT_ARRAY(report, struct stay, NULL)};
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = states,
                                   .types = REPLAY_BIT(TRACE_STATE) | REPLAY_BIT(TRACE_PHASE) |
                                            REPLAY_BIT(TRACE_THREAD_EXIT),
                                   .event = on_change,
                                   .everywhere = true,
                               });
    return states;
}

static void conclude(void *state, struct report *report)
{
    g_autoptr(GPtrArray) threads = report_threads(report);
    json_t *list = report_list(report, "states");

    for (guint i = 0; i < threads->len; i++)
        close_stay(state, threads->pdata[i], false);

    g_autoptr(GPtrArray) ranking =
        report_ranking(report, &report->states, REPORT_MAX_ROWS, "states");
    for (guint i = 0; i < ranking->len; i++) {
        const struct ledger_entry *entry = ranking->pdata[i];
        json_t *row = report_row(list);

        put_name(row, "name", entry->key.name);
        put_entry(row, "total_ns", entry);
        put_activity(row, entry->key.name);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct states *states = state;

    partial_by_thread(partial, states->stays);
    merge_ledger(partial, &report->states);
}

const struct analysis states_analysis = {start, conclude, merge};
