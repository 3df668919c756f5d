/* One row for each call stack that the sampler saw. */
#include "libread/table.h"

enum { TIME, NAME, OBJECT, SOURCE_FILE, LINE, PERIOD, STACK, SPAN, CPU, THREAD, CELLS };

struct samples {
    struct scan *scan;
    GString *scratch; /* NULL if the stacks are not wanted. */
};

static const char *keep_stack(struct samples *samples, const struct trace_call *call)
{
    GString *text = g_string_assign(samples->scratch, call->function->name->text);

    while ((call = call->caller))
        g_string_append(g_string_append(text, " <- "), call->function->name->text);
    return scan_keep(samples->scan, text->str);
}

static void on_sample(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    struct samples *samples = self;
    struct scan *scan = samples->scan;
    const struct trace_call *call = trace_call_at(replay_reader(scan->replay), event->args[0].u);
    const struct trace_name *span = thread->stack[thread->depth].name;

    /* As in the report, a paused thread has no samples. */
    if (thread->activity == TRACE_UNCLASSIFIED || !scan_wants_start(scan, event->time_ns) ||
        !scan_wants(scan, thread->thread, call->function->name))
        return;

    union cell *row = scan_add_row(scan);
    row[TIME].number = event->time_ns;
    row[NAME].text = call->function->name->text;
    row[OBJECT].text = call->function->object;
    row[SOURCE_FILE].text = call->file;
    row[LINE].number = MIN(call->line, INT32_MAX);
    row[PERIOD].number = replay_sample_ns(event->args);
    row[STACK].text = samples->scratch ? keep_stack(samples, call) : "";
    row[SPAN].text = span ? span->text : "";
    row[CPU].number = event->cpu;
    row[THREAD].thread = thread->thread;
}

static void start(void *self)
{
    struct samples *samples = self;

    if (query_wants_column(&samples->scan->query, "stack"))
        samples->scratch = POOL_STRING(&samples->scan->pool);
}

const struct table samples_table = {
    .name = "samples",
    .columns = (const struct column_plan[]){{"time_ns", FROM_INT64, TIME},
                                            {"name", FROM_TEXT, NAME},
                                            {"object", FROM_TEXT, OBJECT},
                                            {"file", FROM_TEXT, SOURCE_FILE},
                                            {"line", FROM_INT32, LINE},
                                            {"period_ns", FROM_INT64, PERIOD},
                                            {"stack", FROM_PASSING_TEXT, STACK},
                                            {"span", FROM_TEXT, SPAN},
                                            {"cpu", FROM_INT32, CPU},
                                            THREAD_COLUMNS("", THREAD),
                                            {0}},
    .cell_count = CELLS,
    .timing = TIMING_LASTING, /* So that a part knows the spans around its first sample. */
    .with_cpu = true,
    .state_size = sizeof(struct samples),
    .consumer = {.types = REPLAY_BIT(TRACE_SAMPLE), .event = on_sample},
    .start = start,
};
