/* Turns events into Paraver's states, events and communications, with Extrae's numbers. */
#include <math.h>

#include "export/common/labels.h"
#include "export/paraver/extrae.h"
#include "export/paraver/files.h"

enum { MAX_PAIRS = CR_TRACE_MAX_FIELDS + 8, FIRST_UNNUMBERED_MPI = 1000 };

/* The types and values of one event record. */
struct pairs {
    uint32_t count;
    int64_t numbers[2 * MAX_PAIRS];
};

struct paraver_row {
    int state;
    int32_t cpu;
    int64_t since_ns;
};

/* What is known of a name. */
struct call {
    bool is_known, is_mpi;
    const struct extrae_call *extrae;
};

static const enum extrae_state activity_states[] = {
    [CR_TRACE_UNCLASSIFIED] = NOT_TRACED,
    [CR_TRACE_WORKING] = RUNNING,
    [CR_TRACE_IDLE] = IDLING,
    [CR_TRACE_WAITING] = SYNCHRONISING,
    [CR_TRACE_RUNTIME] = SCHEDULING,
    [CR_TRACE_COMMUNICATING] = OTHER,
    [CR_TRACE_IO] = IN_IO,
};

static const struct call *call_of(struct paraver *paraver, const struct cr_trace_name *name)
{
    struct call *call = ELEMENT(paraver->calls, struct call, name->index);

    if (!call->is_known)
        *call =
            (struct call){true, g_str_has_prefix(name->text, "MPI_"), extrae_find_call(name->text)};
    return call;
}

static struct line *add(struct paraver *paraver, enum record_kind kind, struct place place,
                        int64_t time_ns, const int64_t *numbers, uint32_t count)
{
    struct line *record = spool_add(paraver->export->spool, 0, time_ns, MESSAGE - kind,
                                    sizeof(*record) + count * sizeof(*numbers));

    *record = (struct line){.kind = kind, .count = count, .place = place};
    memcpy(record->numbers, numbers, count * sizeof(*numbers));
    return record;
}

static void add_pairs(struct paraver *paraver, const struct row *row, int64_t time_ns,
                      const struct pairs *pairs)
{
    add(paraver, EVENT, paraver_place(paraver, row, row->cpu), time_ns, pairs->numbers,
        pairs->count);
}

static void put(struct paraver *paraver, struct pairs *pairs, uint32_t type, int64_t value,
                const char *label)
{
    if (label)
        pcf_label_value(paraver->pcf, type, value, label);
    else
        pcf_declare_type(paraver->pcf, type, NULL);
    pairs->numbers[pairs->count++] = type;
    pairs->numbers[pairs->count++] = value;
}

/* A NULL name is the value 0, with which Paraver leaves whatever the type last entered. */
static void put_name(struct paraver *paraver, struct pairs *pairs, uint32_t type,
                     const struct cr_trace_name *name)
{
    put(paraver, pairs, type, name ? name->index + 1 : 0, name ? name->text : "End");
}

static uint32_t own_type(struct paraver *paraver, const void *key, const char *what,
                         const char *name, bool has_decimals)
{
    uint32_t type = GPOINTER_TO_UINT(g_hash_table_lookup(paraver->own_types, key));

    if (!type) {
        type = pcf_own_type(paraver->pcf, what, name, has_decimals);
        g_hash_table_insert(paraver->own_types, (void *)key, GUINT_TO_POINTER(type));
    }
    return type;
}

static void put_argument(struct paraver *paraver, struct pairs *pairs,
                         const struct cr_trace_event *event, unsigned index)
{
    const struct cr_trace_field *field = &event->kind->fields[index];
    union cr_trace_arg value = event->args[index];
    uint32_t type =
        own_type(paraver, field, "argument", field->name, field->type == CR_TRACE_FLOAT);

    if (field->type == CR_TRACE_TEXT)
        put(paraver, pairs, type, pcf_value_of_text(paraver->pcf, type, value.text), NULL);
    else if (field->type == CR_TRACE_FLOAT && !isnan(value.f))
        put(paraver, pairs, type, export_round(value.f * PCF_SCALE), NULL);
    else if (field->type != CR_TRACE_FLOAT &&
             (field->type != CR_TRACE_TIME || value.i != CR_TRACE_NO_TIME))
        put(paraver, pairs, type, value.i, label_argument(event, index));
}

/* The fields "type" and "value" at the front state an event of Extrae's kind. Returns its type. */
static uint32_t put_arguments(struct paraver *paraver, struct pairs *pairs,
                              const struct cr_trace_event *event)
{
    uint32_t stated = 0;
    unsigned first = event->type == CR_TRACE_INTERVAL ? 3 : 0;

    if (event->arg_count >= first + 2 && label_find_integer(event, "type") == &event->args[first] &&
        label_find_integer(event, "value") == &event->args[first + 1] && event->args[first].i > 0 &&
        event->args[first].i <= INT32_MAX) {
        stated = event->args[first].u;
        pcf_declare_type(paraver->pcf, stated,
                         extrae_type_label(stated) ?: label_argument(event, first) ?: event->name->text);
        put(paraver, pairs, stated, event->args[first + 1].i, label_argument(event, first + 1));
        first += 2;
    }
    for (unsigned i = first; i < event->arg_count; i++)
        put_argument(paraver, pairs, event, i);
    return stated;
}

static void put_collective(struct paraver *paraver, struct pairs *pairs, struct row *row,
                           const union cr_trace_arg *args)
{
    put(paraver, pairs, EXTRAE_BYTES_SENT, args[4].i, NULL);
    put(paraver, pairs, EXTRAE_BYTES_RECEIVED, args[5].i, NULL);
    if (args[3].i >= 0 && args[3].i == row->group->process->rank)
        put(paraver, pairs, EXTRAE_IS_ROOT, 1, NULL);
    put(paraver, pairs, EXTRAE_COMMUNICATOR,
        communicators_join(&paraver->communicators, args[0].u, row)->index + 1, NULL);
}

static void put_frame(struct paraver *paraver, struct pairs *pairs, const struct frame *frame,
                      bool enters)
{
    const struct call *call = call_of(paraver, frame->name);
    const struct extrae_call *extrae = call->extrae;
    const struct cr_trace_name *name = enters ? frame->name : NULL;

    if (frame->role == CR_ROLE_TASK) {
        put_name(paraver, pairs, EXTRAE_TASK_RUN, name);
        put(paraver, pairs, EXTRAE_TASK_ID, enters ? (int64_t)frame->track : 0, NULL);
        return;
    }
    if (extrae)
        put(paraver, pairs, extrae->type, enters ? extrae->value : 0,
            enters ? extrae->name : "End");
    else if (call->is_mpi)
        put(paraver, pairs, EXTRAE_OTHER_MPI, name ? FIRST_UNNUMBERED_MPI + name->index : 0,
            name ? name->text : "End");
    if (!call->is_mpi)
        put_name(paraver, pairs, EXTRAE_USER_FUNCTION, name);
    if (frame->role == CR_ROLE_REGION)
        put_name(paraver, pairs, EXTRAE_PARALLEL_BODY, name);
}

static void on_open(void *self, struct row *row, int64_t time_ns,
                    const struct cr_trace_event *event)
{
    struct frame *frame = row_top(row);
    struct pairs pairs = {0};

    put_frame(self, &pairs, frame, true);
    if (event && frame->role == CR_ROLE_COLLECTIVE && event->arg_count >= 6)
        put_collective(self, &pairs, row, event->args);
    else if (event && frame->role != CR_ROLE_TASK)
        frame->mark = put_arguments(self, &pairs, event);
    add_pairs(self, row, time_ns, &pairs);
}

static void on_close(void *self, struct row *row, int64_t time_ns,
                     const struct cr_trace_event *event)
{
    struct paraver *paraver = self;
    const struct frame *frame = row_top(row);
    struct pairs pairs = {0};

    put_frame(paraver, &pairs, frame, false);

    uint32_t stated =
        event && event->type == CR_TRACE_END ? put_arguments(paraver, &pairs, event) : 0;
    if (frame->mark && frame->mark != stated)
        put(paraver, &pairs, frame->mark, 0, NULL);
    if (frame->flags & CR_TRACE_TRUNCATED)
        put(paraver, &pairs, pcf_own_type(paraver->pcf, "truncated", NULL, false), 1, NULL);
    add_pairs(paraver, row, time_ns, &pairs);
}

static void end_state(struct paraver *paraver, struct row *row, int64_t time_ns)
{
    struct paraver_row *own = (struct paraver_row *)row->own;

    if (time_ns > own->since_ns)
        add(paraver, STATE, paraver_place(paraver, row, own->cpu), own->since_ns,
            (int64_t[]){time_ns, own->state}, 2);
    own->since_ns = time_ns;
}

static void on_new_row(void *self, struct row *row)
{
    (void)self;
    *(struct paraver_row *)row->own = (struct paraver_row){.state = NOT_CREATED, .cpu = -1};
}

static void on_change(void *self, struct row *row, int64_t time_ns)
{
    struct paraver_row *own = (struct paraver_row *)row->own;
    const struct frame *frame = row_top(row);
    int state = activity_states[row->activity];

    if (frame->name && state != NOT_TRACED) {
        const struct call *call = call_of(self, frame->name);

        if (call->extrae && call->extrae->state != BY_ACTIVITY)
            state = call->extrae->state;
        else if (state == OTHER && frame->role == CR_ROLE_COLLECTIVE)
            state = IN_COLLECTIVE;
        else if (state == OTHER && frame->role == CR_ROLE_PEER)
            state = RECEIVING;
    }
    if (state != own->state)
        end_state(self, row, time_ns);
    if (own->since_ns == time_ns)
        own->cpu = row->cpu;
    own->state = state;
}

static void on_point(void *self, struct row *row, const struct point *point)
{
    struct paraver *paraver = self;
    bool is_gauge = point->kind == POINT_GAUGE;
    struct pairs pairs = {0};

    if (point->kind == POINT_HARDWARE) {
        uint32_t type = extrae_counter_type(point->name);

        pcf_declare_type(paraver->pcf, type, point->name);
        put(paraver, &pairs, type, (int64_t)point->increase, NULL);
    } else if (!is_gauge || !isnan(point->value.f)) {
        put(paraver, &pairs,
            pcf_own_type(paraver->pcf, is_gauge ? "gauge" : "counter", point->name, is_gauge),
            is_gauge ? export_round(point->value.f * PCF_SCALE) : point->value.i, NULL);
    } else {
        return;
    }
    add_pairs(paraver, row, point->time_ns, &pairs);
}

static void on_event(void *self, struct row *row, const struct cr_trace_event *event)
{
    struct paraver *paraver = self;
    const struct cr_trace_name *name = event->name;
    struct pairs pairs = {0};

    communicators_notice(&paraver->communicators, row, event);
    if (event->type == CR_TRACE_TRACK_CREATE) {
        put_name(paraver, &pairs, EXTRAE_TASK_CREATED, name);
        put_name(paraver, &pairs, EXTRAE_TASK_CREATED, NULL);
        put_arguments(paraver, &pairs, event);
        add_pairs(paraver, row, event->time_ns, &pairs);
        return;
    }

    uint32_t type = own_type(paraver, event->kind, event->kind->name, NULL, false);
    if (label_note(event)) {
        put(paraver, &pairs, type, pcf_value_of_text(paraver->pcf, type, label_note(event)), NULL);
    } else if (event->type == CR_TRACE_DROPPED || event->type == CR_TRACE_WAIT) {
        put(paraver, &pairs, type, event->args[0].i, NULL);
    } else {
        if (name->length || event->type == CR_TRACE_STATE)
            put_name(paraver, &pairs, type, name->length ? name : NULL);
        else
            put(paraver, &pairs, type, name->index + 1, event->kind->name);
        /* What a message says is in its own record. */
        if (!export_is_message_end(event->type))
            put_arguments(paraver, &pairs, event);
    }
    add_pairs(paraver, row, event->time_ns, &pairs);
}

static void on_message(void *self, struct row *from, struct row *to,
                       const struct cr_trace_message *message)
{
    struct paraver *paraver = self;
    int64_t asked_ns = message->receiving_call ? message->receiving_since_ns : message->to->time_ns;
    int64_t numbers[] = {asked_ns, message->to->time_ns, (int64_t)message->bytes, message->tag};
    struct place receiver = paraver_place(paraver, to, message->to->cpu);

    add(paraver, MESSAGE, paraver_place(paraver, from, message->from->cpu), message->from->time_ns,
        numbers, G_N_ELEMENTS(numbers))
        ->receiver = receiver;
}

static void start(void *self)
{
    struct paraver *paraver = self;
    struct pool *pool = &paraver->export->pool;

    paraver->pcf = pcf_new(paraver->export);
    communicators_init(&paraver->communicators, pool);
    paraver->calls = POOL_ARRAY(pool, struct call);
    paraver->nodes = POOL_ARRAY(pool, struct node);
    paraver->own_types = POOL_TABLE(pool, NULL);
}

static void finish(void *self)
{
    struct paraver *paraver = self;

    paraver_write(paraver);
    pcf_finish(paraver->pcf);
}

const struct exporter paraver_exporter = {
    .name = "paraver",
    .purpose = "Paraver (PATH.prv, .pcf, .row)",
    .layout = OUTPUT_SIBLINGS,
    .main_file = ".prv",
    .viewer = "Paraver",
    .viewer_events = 10000000,
    .row_size = sizeof(struct paraver_row),
    .gauge_step = 1 / PCF_SCALE,
    .shows_intervals = true,
    .state_size = sizeof(struct paraver),
    .start = start,
    .add_row = on_new_row,
    .open = on_open,
    .close = on_close,
    .changed = on_change,
    .point = on_point,
    .event = on_event,
    .message = on_message,
    .finish = finish,
};
