/* One row for each interval, whose times the program supplied. */
#include "libread/arguments.h"

enum { NAME, START, DURATION, TRACK, ARGS, FLAGS, THREAD, CELLS };
enum { OWN_FIELDS = 3 };

static void on_interval(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    struct scan *scan = *(struct scan **)self;
    struct trace_extent extent = trace_event_extent(event);
    int64_t duration_ns = (int64_t)MIN((uint64_t)extent.end_ns - extent.start_ns, INT64_MAX);

    if (duration_ns < scan->query.shortest_ns || !scan_wants(scan, thread->thread, event->name))
        return;

    union cell *row = scan_add_row(scan);
    row[NAME].text = event->name->text;
    row[START].number = extent.start_ns;
    row[DURATION].number = duration_ns;
    row[TRACK].number = event->args[0].i;
    row[ARGS].text = arguments_keep(scan->arguments, event, OWN_FIELDS);
    row[FLAGS].text = flags_word(event->flags);
    row[THREAD].thread = thread->thread;
}

const struct table intervals_table = {
    .name = "intervals",
    .columns = (const struct column_plan[]){{"name", FROM_TEXT, NAME},
                                            {"start_ns", FROM_INT64, START},
                                            {"duration_ns", FROM_INT64, DURATION},
                                            {"track", FROM_UINT64, TRACK},
                                            {"args", FROM_OBJECT, ARGS},
                                            {"flags", FROM_TEXT, FLAGS},
                                            THREAD_COLUMNS("", THREAD),
                                            {0}},
    .cell_count = CELLS,
    .state_size = sizeof(struct scan *),
    .consumer = {.types = REPLAY_BIT(TRACE_INTERVAL), .event = on_interval},
};
