#include "viewer/matrix.h"

#include "analysis/json.h"
#include "analysis/ledger.h"
#include "libtrace/include/arrays.h"
#include "libtrace/include/rank.h"

struct matrix {
    struct ledger pairs; /* The time is latency, and `amount` is bytes. */
    uint32_t pair_count;
    uint64_t left_out, guesses, flows, collectives;
};

static void on_message(void *context, const struct replay_message *message)
{
    struct matrix *matrix = context;
    struct ledger_key key = {.thread = message->from.thread, .other = message->to.thread};
    int64_t from_ns = message->from.time_ns;

    if (message->type == TRACE_FLOW_OUT) {
        matrix->flows++;
    } else if (matrix->pair_count == MATRIX_MAX_PAIRS && !ledger_find(&matrix->pairs, key)) {
        matrix->left_out++;
    } else {
        struct ledger_entry *pair =
            ledger_add(&matrix->pairs, key, from_ns, MAX(message->to.time_ns - from_ns, 0));

        pair->amount += message->bytes;
        matrix->pair_count += pair->count == 1;
        matrix->guesses += message->is_guess;
    }
}

static void on_collective(void *context, struct replay_thread *thread, struct replay_span *span)
{
    (void)thread;
    ((struct matrix *)context)->collectives += span->ending;
}

static json_t *describe_thread(struct legend *legend, const struct trace_thread *thread)
{
    const struct trace_process *process = thread->process;
    const uint32_t row = legend_thread_row(legend, thread, false);
    json_t *json = json_object();

    put_int(json, "process", process->index);
    put_int(json, "job", process->shown_job);
    put_int(json, "rank", process->rank);
    put_int(json, "pid", process->pid);
    put_int(json, "tid", thread->tid);
    put_string(json, "host", process->stream->host);
    put_string(json, "title", process->rank >= 0 ? rank_title(process).text : process->command);
    put_string(json, "name", thread->name);
    put_if_known(json, "row", row != LEGEND_NONE, row);
    return json;
}

/* Lists the threads that the pairs refer to, and one of each rank that is silent. */
static void put_pairs(json_t *answer, const struct matrix *matrix, const struct replay *replay,
                      struct legend *legend)
{
    g_autoptr(GPtrArray) pairs = ledger_in_order(&matrix->pairs);
    g_autoptr(GArray) places = ZEROED_ARRAY(guint); /* By thread: its place in the list, from 1. */
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) figures = ZEROED_ARRAY(double);
    json_t *threads = json_array();

    for (guint i = 0; i < pairs->len; i++) {
        const struct ledger_entry *pair = pairs->pdata[i];
        const struct trace_thread *ends[] = {pair->key.thread->thread, pair->key.other->thread};
        double row[] = {0,
                        0,
                        (double)pair->count,
                        (double)pair->amount,
                        (double)pair->total_ns,
                        (double)pair->worst_ns,
                        (double)pair->worst_from_ns};

        for (size_t end = 0; end < G_N_ELEMENTS(ends); end++) {
            guint *place = ELEMENT(places, guint, ends[end]->index);

            if (!*place) {
                json_array_append_new(threads, describe_thread(legend, ends[end]));
                g_hash_table_add(processes, (void *)ends[end]->process);
                *place = json_array_size(threads);
            }
            row[end] = *place - 1;
        }
        g_array_append_vals(figures, row, G_N_ELEMENTS(row));
    }
    for (uint32_t i = 0; i < replay_thread_count(replay); i++) {
        const struct replay_thread *thread = replay_thread_at(replay, i);

        if (thread && thread->ever_selected && thread->thread->process->rank >= 0 &&
            g_hash_table_add(processes, (void *)thread->thread->process))
            json_array_append_new(threads, describe_thread(legend, thread->thread));
    }

    g_autofree char *text = g_base64_encode((guchar *)figures->data, figures->len * sizeof(double));
    put_string(answer, "pairs", text);
    json_object_set_new(answer, "threads", threads);
}

static json_t *describe(const struct matrix *matrix, const struct replay *replay,
                        struct legend *legend)
{
    json_t *answer = json_object();
    struct replay_totals totals;

    replay_count(replay, &totals);
    put_pairs(answer, matrix, replay, legend);
    put_int(answer, "left_out", matrix->left_out);
    put_int(answer, "guesses", matrix->guesses);
    put_int(answer, "flows", matrix->flows);
    put_int(answer, "collectives", matrix->collectives);
    put_int(answer, "unmatched_sends", totals.unmatched_sends);
    put_int(answer, "unmatched_receives", totals.unmatched_receives);
    put_int(answer, "dropped", totals.dropped);
    return answer;
}

json_t *matrix_build(const char *directory, struct legend *legend, const struct replay_options *how,
                     char error[TRACE_ERROR_SIZE])
{
    struct replay *replay = replay_open(directory, how, error);
    struct matrix matrix = {0};
    json_t *answer = NULL;

    if (!replay)
        return NULL;
    ledger_init(&matrix.pairs);
    replay_add(replay, &(struct replay_consumer){.context = &matrix,
                                                 .roles = REPLAY_BIT(REPLAY_COLLECTIVE),
                                                 .leave = on_collective,
                                                 .message = on_message});
    if (replay_run(replay) == REPLAY_CANCELLED)
        trace_fail(error, "cancelled");
    else
        answer = describe(&matrix, replay, legend);
    ledger_clear(&matrix.pairs);
    replay_close(replay);
    return answer;
}
