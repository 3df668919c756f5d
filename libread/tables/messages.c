/* One row for each message or flow of which both ends are known. It is selected by its send. */
#include "libread/table.h"

enum { NAME, KIND, SENT, RECEIVED, BYTES, TAG, CHANNEL, ID, CALL, SINCE, FLAGS, SENDER, RECEIVER };
enum { CELLS = RECEIVER + 1 };

static void on_send(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    struct scan *scan = *(struct scan **)self;

    scan->open_rows +=
        scan_wants_start(scan, event->time_ns) && scan_wants(scan, thread->thread, event->name);
}

static void on_message(void *self, const struct replay_message *message)
{
    struct scan *scan = *(struct scan **)self;
    const struct replay_end *from = &message->from;

    if (!from->selected || !scan_wants_start(scan, from->time_ns) ||
        !scan_wants(scan, from->thread->thread, from->name))
        return;
    scan->open_rows--;

    union cell *row = scan_add_row(scan);
    row[NAME].text = from->name->text;
    row[KIND].text = message->type == TRACE_FLOW_OUT    ? "flow"
                     : message->type == TRACE_MULTICAST ? "multicast"
                                                        : "message";
    row[SENT].number = from->time_ns;
    row[RECEIVED].number = message->to.time_ns;
    row[BYTES].number = (int64_t)message->bytes;
    row[TAG].number = message->tag;
    row[CHANNEL].number = (int64_t)message->channel;
    row[ID].number = (int64_t)message->id;
    row[CALL].text = message->receiving_call ? message->receiving_call->text : "";
    row[SINCE].number = message->receiving_since_ns;
    row[FLAGS].text = message->is_guess ? "guessed" : "";
    row[SENDER].thread = from->thread->thread;
    row[RECEIVER].thread = message->to.thread->thread;
}

const struct table messages_table = {
    .name = "messages",
    .columns = (const struct column_plan[]){{"name", FROM_TEXT, NAME},
                                            {"kind", FROM_TEXT, KIND},
                                            {"sent_ns", FROM_INT64, SENT},
                                            {"received_ns", FROM_INT64, RECEIVED},
                                            {"bytes", FROM_UINT64, BYTES},
                                            {"tag", FROM_INT64, TAG},
                                            {"channel", FROM_UINT64, CHANNEL},
                                            {"id", FROM_UINT64, ID},
                                            {"to_call", FROM_TEXT, CALL},
                                            {"waited_since_ns", FROM_INT64, SINCE},
                                            {"flags", FROM_TEXT, FLAGS},
                                            THREAD_COLUMNS("", SENDER),
                                            THREAD_COLUMNS("to_", RECEIVER),
                                            {0}},
    .cell_count = CELLS,
    .timing = TIMING_MATCHED,
    .state_size = sizeof(struct scan *),
    .consumer = {.types = REPLAY_BIT(TRACE_SEND) | REPLAY_BIT(TRACE_MULTICAST) |
                          REPLAY_BIT(TRACE_FLOW_OUT),
                 .event = on_send,
                 .message = on_message},
};
