/* One row for each stretch in which a thread keeps its activity, its own state or its CPU state. */
#include "libread/table.h"

enum { KIND, NAME, START, DURATION, THREAD, CELLS };
enum aspect { ACTIVITY, OWN_STATE, CPU_STATE, ASPECTS };

struct stretch {
    const char *name; /* NULL for none. Equal names have one address. */
    int64_t start_ns;
    bool is_wanted;
};

struct states {
    struct scan *scan;
    GArray *stretches; /* By thread and aspect. */
};

static void change(struct states *states, const struct replay_thread *thread, enum aspect aspect,
                   const char *name)
{
    static const char *const kinds[ASPECTS] = {"activity", "state", "cpu"};
    struct scan *scan = states->scan;
    struct stretch *stretch =
        ELEMENT(states->stretches, struct stretch, thread->thread->index * ASPECTS + aspect);
    int64_t duration_ns = thread->now_ns - stretch->start_ns;

    if (name == stretch->name)
        return;
    scan->open_rows -= stretch->is_wanted;
    if (stretch->is_wanted && duration_ns >= MAX(scan->query.shortest_ns, 1)) {
        union cell *row = scan_add_row(scan);

        row[KIND].text = kinds[aspect];
        row[NAME].text = stretch->name;
        row[START].number = stretch->start_ns;
        row[DURATION].number = duration_ns;
        row[THREAD].thread = thread->thread;
    }
    *stretch =
        (struct stretch){name, thread->now_ns,
                         name && scan_wants_start(scan, thread->now_ns) &&
                             query_wants_stream(&scan->query, thread->thread->process->stream) &&
                             globs_match(&scan->query.names, name)};
    scan->open_rows += stretch->is_wanted;
}

static void on_activity(void *self, struct replay_thread *thread, enum trace_activity activity)
{
    bool is_known = activity != TRACE_UNCLASSIFIED;

    change(self, thread, ACTIVITY, is_known ? replay_activity_name(activity) : NULL);
    change(self, thread, OWN_STATE, is_known && thread->state ? thread->state->text : NULL);
}

static void on_event(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    const char *name = event->name->length ? event->name->text : NULL;

    if (event->type == TRACE_CPU_STATE)
        change(self, thread, CPU_STATE, event->args[0].u ? name : NULL);
    else if (thread->activity != TRACE_UNCLASSIFIED)
        change(self, thread, OWN_STATE, name);
}

static void start(void *self)
{
    struct states *states = self;

    states->stretches = POOL_ARRAY(&states->scan->pool, struct stretch);
}

const struct table states_table = {
    .name = "states",
    .columns = (const struct column_plan[]){{"kind", FROM_TEXT, KIND},
                                            {"name", FROM_TEXT, NAME},
                                            {"start_ns", FROM_INT64, START},
                                            {"duration_ns", FROM_INT64, DURATION},
                                            THREAD_COLUMNS("", THREAD),
                                            {0}},
    .cell_count = CELLS,
    .timing = TIMING_LASTING,
    .with_cpu = true,
    .needs_history = true, /* A snapshot does not say who is paused. */
    .state_size = sizeof(struct states),
    .consumer = {.types = REPLAY_BIT(TRACE_STATE) | REPLAY_BIT(TRACE_CPU_STATE),
                 .event = on_event,
                 .activity = on_activity},
    .start = start,
};
