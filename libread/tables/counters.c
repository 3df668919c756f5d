/* One row for each value of a counter, a gauge or a PAPI counter. */
#include "libread/table.h"

enum { TIME, KIND, NAME, VALUE, INTEGER, THREAD, CELLS };
enum { FIRST_READING = 2 };

static void add_row(struct scan *scan, const struct trace_event *event, const char *kind,
                    const char *name, unsigned argument)
{
    enum trace_field_type type = event->kind->fields[argument].type;
    union trace_arg value = event->args[argument];

    if (type != TRACE_INT && type != TRACE_UINT && type != TRACE_FLOAT)
        return;

    union cell *row = scan_add_row(scan);
    row[TIME].number = trace_event_extent(event).start_ns;
    row[KIND].text = kind;
    row[NAME].text = name;
    row[VALUE].real = type == TRACE_FLOAT ? value.f
                      : type == TRACE_INT ? (double)value.i
                                          : (double)value.u;
    row[INTEGER].number = type == TRACE_FLOAT ? 0 : value.i;
    row[THREAD].thread = event->thread;
}

static void on_event(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    struct scan *scan = *(struct scan **)self;

    if (event->type != TRACE_COUNTERS) {
        if (scan_wants(scan, thread->thread, event->name))
            add_row(scan, event, event->kind->name, event->name->text, 0);
        return;
    }
    for (unsigned i = FIRST_READING; i < event->arg_count; i++) {
        const char *name = event->kind->fields[i].name;

        if (query_wants_stream(&scan->query, thread->thread->process->stream) &&
            globs_match(&scan->query.names, name))
            add_row(scan, event, "papi", name, i);
    }
}

const struct table counters_table = {
    .name = "counters",
    .columns = (const struct column_plan[]){{"time_ns", FROM_INT64, TIME},
                                            {"kind", FROM_TEXT, KIND},
                                            {"name", FROM_TEXT, NAME},
                                            {"value", FROM_DOUBLE, VALUE},
                                            {"integer", FROM_INT64, INTEGER},
                                            THREAD_COLUMNS("", THREAD),
                                            {0}},
    .cell_count = CELLS,
    .state_size = sizeof(struct scan *),
    .consumer = {.types = REPLAY_BIT(TRACE_COUNTER) | REPLAY_BIT(TRACE_GAUGE) |
                          REPLAY_BIT(TRACE_COUNTERS),
                 .event = on_event},
};
