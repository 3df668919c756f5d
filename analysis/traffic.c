/* The communication matrix, and how long flows take. */
#include "analysis/analysis.h"

struct traffic {
    struct ledger pairs; /* `amount` is bytes. */
    struct ledger flows; /* By name. */
    uint64_t guesses;
};

static void on_message(void *context, const struct replay_message *message)
{
    struct traffic *traffic = context;
    int64_t from_ns = message->from.time_ns, ns = MAX(message->to.time_ns - from_ns, 0);
    struct ledger_key pair = {.thread = message->from.thread, .other = message->to.thread};

    if (message->to.thread->is_foreign) /* The receiver's host counts it. */
        return;
    traffic->guesses += message->is_guess;
    if (message->type == TRACE_FLOW_OUT)
        ledger_add(&traffic->flows, (struct ledger_key){.name = message->from.name}, from_ns, ns);
    else
        ledger_add(&traffic->pairs, pair, from_ns, ns)->amount += message->bytes;
}

static void *start(struct report *report)
{
    struct traffic *traffic = REPORT_NEW(report, struct traffic);

    report_bounded_ledger(report, &traffic->pairs);
    report_ledger(report, &traffic->flows);
    replay_add(report->replay,
               &(struct replay_consumer){.context = traffic, .message = on_message});
    return traffic;
}

static void conclude(void *state, struct report *report)
{
    struct traffic *traffic = state;
    g_autoptr(GPtrArray) pairs =
        report_ranking(report, &traffic->pairs, LEDGER_MAX_ENTRIES, "matrix");
    g_autoptr(GPtrArray) flows = report_ranking(report, &traffic->flows, REPORT_MAX_ROWS, "flows");
    json_t *list = report_list(report, "matrix");

    for (guint i = 0; i < pairs->len; i++) {
        const struct ledger_entry *pair = pairs->pdata[i];
        json_t *row = report_row(list);

        put_worker(report, row, "from", pair->key.thread);
        put_worker(report, row, "to", pair->key.other);
        put_int(row, "count", pair->count);
        put_int(row, "bytes", pair->amount);
        put_int(row, "mean_latency_ns", pair->total_ns / (int64_t)pair->count);
    }
    report_sort(list, "bytes");
    if (traffic->guesses) {
        put_int(report_limit(report, "matrix", "guessed_messages"), "count", traffic->guesses);
        report_unknown(report, "late_senders", "guessed_senders");
    }

    list = report_list(report, "flows");
    for (guint i = 0; i < flows->len; i++) {
        const struct ledger_entry *flow = flows->pdata[i];
        json_t *row = report_row(list);

        put_name(row, "name", flow->key.name);
        put_entry(row, "total_ns", flow);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct traffic *traffic = state;

    (void)report;
    merge_ledger(partial, &traffic->pairs);
    merge_ledger(partial, &traffic->flows);
    PARTIAL_ADD(partial, traffic->guesses);
}

const struct analysis traffic_analysis = {start, conclude, merge};
