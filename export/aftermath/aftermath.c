/* Turns events into OpenStream's states, tasks, transfers and counters. */
#include <math.h>
#include <string.h>

#include "export/aftermath/files.h"

enum { FIRST_PAPI_ID = 1000, FIRST_RUNTIME_ID = 2000, FIRST_OTHER_ID = 3000 };
enum { NO_STATE = -1 };

static const char *const state_names[] = {"seeking", "taskexec", "tcreate",        "resdep", "tdec",
                                          "bcast",   "init",     "estimate_costs", "reorder"};

static const int activity_states[] = {
    [CR_TRACE_WORKING] = 1, [CR_TRACE_IDLE] = 0,          [CR_TRACE_WAITING] = 0,
    [CR_TRACE_RUNTIME] = 3, [CR_TRACE_COMMUNICATING] = 5, [CR_TRACE_IO] = 1,
};

/* In the order of OpenStream's ids. Each may also go by the name that corering gives it. */
static const char *const runtime_counters[][2] = {
    {"wq_length"},
    {"wq_steals"},
    {"wq_pushes"},
    {"num_tcreate"},
    {"num_texec"},
    {"slab_refills"},
    {"reuse_addr"},
    {"reuse_copy"},
    {"system_time_us"},
    {"major_page_faults"},
    {"minor_page_faults"},
    {"max_resident_size", "max_resident_bytes"},
    {"inv_context_switches", "involuntary_context_switches"},
};

struct aftermath_row {
    int state;
    struct running shown; /* During that state. */
    int64_t since_ns;
    struct running task; /* The one whose execution is open. */
    uint32_t task_depth;
    int64_t dropped;
};

static struct aftermath_row *own_of(struct row *row)
{
    return (struct aftermath_row *)row->own;
}

/* Global marks come first, as group 0. */
static struct record *add(struct aftermath *aftermath, struct row *row, int64_t time_ns,
                          enum record_type type, uint32_t kind)
{
    struct record *record = spool_add(aftermath->export->spool, type == GLOBAL ? 0 : row->index + 1,
                                      time_ns, 0, sizeof(*record));

    *record = (struct record){type, kind, own_of(row)->task, .worker = -1};
    return record;
}

static uint64_t function_of(struct aftermath *aftermath, const struct cr_trace_name *name)
{
    if (!name)
        return 0;
    *pointer_at(aftermath->functions, name->index) = (void *)name;
    return aftermath_address(name);
}

/* Tracks and addresses are per process, and frames are not. */
static uint64_t frame_of(const struct row *row, uint64_t track)
{
    return track ? track ^ (uint64_t)row->group->index << 48 : 0;
}

static int state_named(const struct cr_trace_name *name)
{
    if (!name)
        return NO_STATE;

    const char *text = name->text + (g_str_has_prefix(name->text, "rt_") ? 3 : 0);
    for (int state = 0; state < (int)G_N_ELEMENTS(state_names); state++) {
        if (strcmp(text, state_names[state]) == 0)
            return state;
    }
    return NO_STATE;
}

static int state_of(const struct row *row)
{
    if (row->activity == CR_TRACE_UNCLASSIFIED)
        return NO_STATE;

    int state = state_named(row_top(row)->name);
    if (state == NO_STATE)
        state = state_named(row->state);
    return state == NO_STATE ? activity_states[row->activity] : state;
}

/* Executions cannot nest, so a task ends where an inner one starts, and starts again after it. */
static void follow_task(struct aftermath *aftermath, struct row *row, int64_t time_ns)
{
    struct aftermath_row *own = own_of(row);
    const struct frame *task = &row->stack[row_top(row)->task];

    if (own->task_depth == task->task)
        return;
    if (own->task_depth)
        add(aftermath, row, time_ns, TASK, ENDS)->values[0] = own->task.frame;
    own->task_depth = task->task;
    own->task = (struct running){function_of(aftermath, task->name), frame_of(row, task->track)};
    if (own->task_depth)
        add(aftermath, row, time_ns, TASK, STARTS)->values[0] = own->task.frame;
}

static void end_state(struct aftermath *aftermath, struct row *row, int64_t time_ns)
{
    struct aftermath_row *own = own_of(row);

    if (own->state != NO_STATE && time_ns > own->since_ns) {
        struct record *record = add(aftermath, row, own->since_ns, STATE, own->state);

        record->running = own->shown;
        record->values[0] = time_ns;
    }
    own->since_ns = time_ns;
}

static void on_change(void *self, struct row *row, int64_t time_ns)
{
    struct aftermath *aftermath = self;
    struct aftermath_row *own = own_of(row);
    int state = state_of(row);

    follow_task(aftermath, row, time_ns);
    if (row->cpu >= 0)
        g_hash_table_insert(aftermath->last_on_cpu,
                            export_pair(row->group->process->stream->index, row->cpu), row);

    /* Outside tasks, the innermost span stands in for the function. */
    struct running shown = own->task_depth
                               ? own->task
                               : (struct running){function_of(aftermath, row_top(row)->name), 0};
    if (state == own->state && shown.function == own->shown.function &&
        shown.frame == own->shown.frame)
        return;
    end_state(aftermath, row, time_ns);
    own->state = state;
    own->shown = shown;
}

static void on_new_row(void *self, struct row *row)
{
    (void)self;
    own_of(row)->state = NO_STATE;
}

static uint64_t new_counter_id(struct aftermath *aftermath, const struct point *point)
{
    for (uint32_t i = 0; i < G_N_ELEMENTS(runtime_counters); i++) {
        bool is_named = strcmp(point->name, runtime_counters[i][0]) == 0 ||
                        g_strcmp0(point->name, runtime_counters[i][1]) == 0;

        if (is_named && !(aftermath->runtime_ids_taken & 1u << i)) {
            aftermath->runtime_ids_taken |= 1u << i;
            return FIRST_RUNTIME_ID + i;
        }
    }
    if (point->kind == POINT_HARDWARE && FIRST_PAPI_ID + aftermath->papi_ids < FIRST_RUNTIME_ID)
        return FIRST_PAPI_ID + aftermath->papi_ids++;
    return FIRST_OTHER_ID + aftermath->other_ids++;
}

static void on_point(void *self, struct row *row, const struct point *point)
{
    struct aftermath *aftermath = self;

    if (point->series == aftermath->counter_ids->len) {
        uint64_t id = new_counter_id(aftermath, point);

        g_array_append_val(aftermath->counter_ids, id);
    }
    if (point->kind == POINT_GAUGE && isnan(point->value.f))
        return;

    struct record *record = add(aftermath, row, point->time_ns, POINT, 0);
    record->values[0] = g_array_index(aftermath->counter_ids, uint64_t, point->series);
    record->values[1] = point->kind == POINT_GAUGE ? export_round(point->value.f) : point->value.i;
}

static void count_loss(struct aftermath *aftermath, struct row *row,
                       const struct cr_trace_event *event)
{
    struct point point = {.name = "dropped_events", .time_ns = event->time_ns};

    point.series = export_series(aftermath->export, point.name, "tracer");
    point.value.i = own_of(row)->dropped = (int64_t)(own_of(row)->dropped + event->args[0].u);
    on_point(aftermath, row, &point);
}

static struct record *add_transfer(struct aftermath *aftermath, struct row *row, int64_t time_ns,
                                   enum transfer_kind kind, uint64_t what, uint64_t bytes)
{
    struct record *record = add(aftermath, row, time_ns, TRANSFER, kind);

    record->values[0] = bytes;
    record->values[2] = frame_of(row, what);
    return record;
}

static void add_read(struct aftermath *aftermath, struct row *row,
                     const struct cr_trace_event *event)
{
    const union cr_trace_arg *args = event->args;
    struct record *record =
        add_transfer(aftermath, row, event->time_ns, READ, args[0].u, args[1].u);

    record->other = g_hash_table_lookup(aftermath->last_on_cpu,
                                        export_pair(row->group->process->stream->index, args[2].i));
    record->values[1] =
        args[3].i == CR_TRACE_NO_TIME ? 0 : export_time(aftermath->export, event, 3);
}

static void on_event(void *self, struct row *row, const struct cr_trace_event *event)
{
    struct aftermath *aftermath = self;
    const union cr_trace_arg *args = event->args;
    int64_t time_ns = event->time_ns;
    struct record *record;

    switch (event->type) {
    case CR_TRACE_TRACK_CREATE:
    case CR_TRACE_TRACK_DESTROY:
        add(aftermath, row, time_ns, TASK,
            event->type == CR_TRACE_TRACK_CREATE ? CREATED : DESTROYED)
            ->values[0] = frame_of(row, args[0].u);
        break;
    case CR_TRACE_STEAL:
    case CR_TRACE_PUSH:
        add_transfer(aftermath, row, time_ns, event->type == CR_TRACE_STEAL ? STOLEN : PUSHED,
                     args[0].u, args[2].u)
            ->worker = args[1].i;
        break;
    case CR_TRACE_DATA_READ:
        add_read(aftermath, row, event);
        break;
    case CR_TRACE_DATA_WRITE:
        add_transfer(aftermath, row, time_ns, WRITTEN, args[0].u, args[1].u);
        break;
    case CR_TRACE_PLACEMENT:
        record = add(aftermath, row, time_ns, FRAME_PLACE, args[2].u);
        record->values[0] = frame_of(row, args[0].u);
        record->values[1] = MIN(args[1].u, UINT32_MAX);
        break;
    case CR_TRACE_MEASURE_START:
    case CR_TRACE_MEASURE_STOP:
        add(aftermath, row, time_ns, GLOBAL, event->type == CR_TRACE_MEASURE_STOP);
        break;
    case CR_TRACE_DROPPED:
        count_loss(aftermath, row, event);
        break;
    default:
        break;
    }
}

/* To Aftermath, a message is data that the receiver reads from the sender. */
static void on_message(void *self, struct row *from, struct row *to,
                       const struct cr_trace_message *message)
{
    struct record *record = add_transfer(self, to, message->to->time_ns, READ, 0, message->bytes);

    record->other = from;
    record->values[1] = message->from->time_ns;
}

static void start(void *self)
{
    struct aftermath *aftermath = self;
    struct pool *pool = &aftermath->export->pool;

    aftermath->counter_ids = POOL_ARRAY(pool, uint64_t);
    aftermath->functions = POOL_POINTERS(pool, NULL);
    aftermath->last_on_cpu = POOL_TABLE(pool, NULL);
    aftermath->workers = POOL_TABLE(pool, NULL);
}

static void finish(void *self)
{
    struct aftermath *aftermath = self;
    struct export *export = aftermath->export;

    for (guint i = 0; i < export->rows.arranged->len; i++) {
        struct row *row = export->rows.arranged->pdata[i];

        end_state(aftermath, row, row->group->last_ns);
        if (row->thread)
            g_hash_table_insert(aftermath->workers,
                                export_pair(row->group->index, row->thread->worker), row);
    }
    aftermath_write(aftermath);
}

const struct exporter aftermath_exporter = {
    .name = "aftermath",
    .purpose = "Aftermath (one file, and PATH.names)",
    .layout = OUTPUT_BINARY,
    .main_file = ".ost",
    .viewer = "Aftermath",
    .viewer_events = 50000000,
    .row_size = sizeof(struct aftermath_row),
    .gauge_step = 1,
    .state_size = sizeof(struct aftermath),
    .start = start,
    .add_row = on_new_row,
    .changed = on_change,
    .point = on_point,
    .event = on_event,
    .message = on_message,
    .finish = finish,
};
