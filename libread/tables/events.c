/* One row for each event that the programs recorded, and for what the tracer says about the run. */
#include "libread/arguments.h"

enum { TIME, KIND, NAME, CPU, TRACK, ARGS, FLAGS, THREAD, CELLS };

static void on_event(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    struct scan *scan = *(struct scan **)self;
    bool marks_gap = event->flags & TRACE_TRUNCATED &&
                     (event->type == TRACE_PAUSE || event->type == TRACE_RESUME);
    bool marks_edge = event->flags & TRACE_WINDOW && event->type != TRACE_INTERVAL;

    if (marks_gap || marks_edge || !scan_wants(scan, thread->thread, event->name))
        return;

    union cell *row = scan_add_row(scan);
    row[TIME].number = trace_event_extent(event).start_ns;
    row[KIND].text = event->kind->name;
    row[NAME].text = event->name->text;
    row[CPU].number = event->cpu;
    row[TRACK].number = (int64_t)event->track;
    row[ARGS].text = event->arg_count ? arguments_keep(scan->arguments, event, 0) : "";
    row[FLAGS].text = flags_word(event->flags);
    row[THREAD].thread = thread->thread;
}

const struct table events_table = {
    .name = "events",
    .columns = (const struct column_plan[]){{"time_ns", FROM_INT64, TIME},
                                            {"kind", FROM_TEXT, KIND},
                                            {"name", FROM_TEXT, NAME},
                                            {"cpu", FROM_INT32, CPU},
                                            {"track", FROM_UINT64, TRACK},
                                            {"args", FROM_OBJECT, ARGS},
                                            {"flags", FROM_TEXT, FLAGS},
                                            THREAD_COLUMNS("", THREAD),
                                            {0}},
    .cell_count = CELLS,
    .state_size = sizeof(struct scan *),
    .consumer = {.types = REPLAY_ALL & ~(REPLAY_BIT(TRACE_THREAD_EXIT) | REPLAY_BIT(TRACE_CLOCK)),
                 .event = on_event},
};
