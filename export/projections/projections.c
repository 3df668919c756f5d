/* Charm++ Projections logs, version 11.0. A thread is one of its processing elements (PEs). */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "export/common/labels.h"
#include "export/projections/files.h"

enum shown { SHOWS_NOTHING, SHOWS_ENTRY, SHOWS_IDLE };

struct projections_row {
    uint64_t line_count; /* First, for files.c. */
    /* The viewer knows one entry at a time, and none while idle. */
    uint32_t entry_depth;
    uint32_t entry;
    int64_t object;
    bool has_cause, has_reading;
    int64_t first_reading_ns;
    enum shown shown;
    int64_t shown_since_ns;
    uint64_t shown_order;
    enum cr_trace_activity activity;
    bool is_idle;
    const struct cr_trace_name *state;
    uint32_t phases;
    int64_t waited_ns; /* When the last interruption ended. */
};

static struct projections_row *own_of(struct row *row)
{
    return (struct projections_row *)row->own;
}

static uint32_t user_event(struct projections *projections, const char *name, const char *kind)
{
    return dictionary_number_by_kind(&projections->events, name, kind);
}

static struct record *add_at(struct projections *projections, struct row *row, int64_t time_ns,
                             uint64_t order, struct record record, const char *text)
{
    size_t length = text ? strnlen(text, LABEL_MAX_BYTES) : 0;
    struct record *added = spool_add(projections->export->spool, row->index, time_ns, order,
                                     sizeof(record) + (text ? length + 1 : 0));

    *added = record;
    own_of(row)->line_count += record.type < CAUSE ? 1 + (record.type == BRACKET) : 0;
    if (text)
        memcpy(added + 1, text, length);
    return added;
}

static struct record *add(struct projections *projections, struct row *row, int64_t time_ns,
                          enum record_type type, uint32_t id, int64_t value)
{
    return add_at(projections, row, time_ns, projections->order += 2,
                  (struct record){.type = type, .id = id, .value.i = value}, NULL);
}

/* Before the begin of the entry that is shown. */
static void add_to_entry(struct projections *projections, struct row *row, struct record record)
{
    add_at(projections, row, own_of(row)->shown_since_ns, own_of(row)->shown_order - 1, record,
           NULL);
}

static void add_note(struct projections *projections, struct row *row, int64_t time_ns,
                     int64_t end_ns, const char *text)
{
    add_at(projections, row, time_ns, projections->order += 2,
           (struct record){.type = end_ns < 0 ? NOTE : NOTE_OVER, .value.i = end_ns}, text);
}

/* The format has no arguments, so they become a note. */
static void note_arguments(struct projections *projections, struct row *row, int64_t time_ns,
                           const struct cr_trace_event *event, unsigned first)
{
    if (!event || event->arg_count <= first)
        return;

    g_autoptr(GString) note =
        g_string_new(event->name->length ? event->name->text : event->kind->name);
    for (unsigned i = first; i < event->arg_count; i++) {
        const struct cr_trace_field *field = &event->kind->fields[i];
        const char *text = label_argument(event, i);
        union cr_trace_arg value = event->args[i];

        g_string_append_printf(note, " %s=", field->name);
        if (text || (field->type == CR_TRACE_TIME && value.i == CR_TRACE_NO_TIME))
            g_string_append(note, text ? text : "unknown");
        else if (field->type == CR_TRACE_FLOAT)
            g_string_append_printf(note, "%g", value.f);
        else if (field->type == CR_TRACE_ADDRESS)
            g_string_append_printf(note, "0x%" PRIx64, value.u);
        else
            g_string_append_printf(note, field->type == CR_TRACE_UINT ? "%" PRIu64 : "%" PRId64,
                                   value.i);
    }
    add_note(projections, row, time_ns, -1, note->str);
}

static void show(struct projections *projections, struct row *row, int64_t time_ns,
                 enum shown shown)
{
    struct projections_row *own = own_of(row);

    if (shown == own->shown)
        return;
    if (own->shown != SHOWS_NOTHING)
        add(projections, row, time_ns, own->shown == SHOWS_IDLE ? IDLE_ENDS : ENTRY_ENDS,
            own->entry, 0);
    if (shown != SHOWS_NOTHING)
        add(projections, row, time_ns, shown == SHOWS_IDLE ? IDLE_BEGINS : ENTRY_BEGINS, own->entry,
            own->object);
    own->shown = shown;
    own->shown_since_ns = time_ns;
    own->shown_order = projections->order;
}

static void on_change(void *self, struct row *row, int64_t time_ns)
{
    struct projections *projections = self;
    struct projections_row *own = own_of(row);

    /* An entry that begins in an idle state is shown all the same. */
    if (row->activity != own->activity || !own->entry_depth)
        own->is_idle = row->activity == CR_TRACE_IDLE;
    own->activity = row->activity;
    show(projections, row, time_ns,
         own->is_idle       ? SHOWS_IDLE
         : own->entry_depth ? SHOWS_ENTRY
                            : SHOWS_NOTHING);
    if (row->state == own->state)
        return;
    if (own->state)
        add(projections, row, time_ns, BRACKET_ENDS,
            user_event(projections, own->state->text, "state"), 0);
    if (row->state)
        add(projections, row, time_ns, BRACKET_BEGINS,
            user_event(projections, row->state->text, "state"), 0);
    own->state = row->state;
}

/* Returns the type that begins the frame. The next one ends it. */
static enum record_type type_of(const struct projections_row *own, const struct frame *frame)
{
    if (strcmp(frame->name->text, "pack") == 0)
        return PACK_BEGINS;
    if (strcmp(frame->name->text, "unpack") == 0)
        return UNPACK_BEGINS;
    return own->entry_depth || frame->name->activity == CR_TRACE_IDLE ? BRACKET_BEGINS
                                                                      : ENTRY_BEGINS;
}

static void on_open(void *self, struct row *row, int64_t time_ns,
                    const struct cr_trace_event *event)
{
    struct projections *projections = self;
    struct projections_row *own = own_of(row);
    struct frame *frame = row_top(row);
    const union cr_trace_arg *object = event ? label_find_integer(event, "object") : NULL;

    frame->mark = type_of(own, frame);
    if (frame->mark == ENTRY_BEGINS) {
        own->entry_depth = row->depth;
        own->entry = dictionary_number(&projections->entries, frame->name->text);
        own->object = object ? object->i : frame->role == CR_ROLE_TASK ? (int64_t)frame->track : 0;
        own->is_idle = own->has_reading = false;
        show(projections, row, time_ns, SHOWS_ENTRY);
    } else {
        add(projections, row, time_ns, frame->mark,
            frame->mark == BRACKET_BEGINS ? user_event(projections, frame->name->text, "span") : 0,
            row->depth);
    }
    if (frame->role != CR_ROLE_TASK)
        note_arguments(projections, row, time_ns, event,
                       frame->mark == ENTRY_BEGINS && object && object == event->args);
}

static void on_close(void *self, struct row *row, int64_t time_ns,
                     const struct cr_trace_event *event)
{
    struct projections *projections = self;
    struct projections_row *own = own_of(row);
    const struct frame *frame = row_top(row);

    if (frame->role != CR_ROLE_TASK)
        note_arguments(projections, row, time_ns, event, 0);
    if (frame->flags & CR_TRACE_TRUNCATED)
        add_note(projections, row, time_ns, -1, "truncated: the end of a span was lost");
    if (frame->mark == ENTRY_BEGINS) {
        own->entry_depth = 0;
        own->has_cause = false;
        return;
    }
    add(projections, row, time_ns, frame->mark + 1,
        frame->mark == BRACKET_BEGINS ? user_event(projections, frame->name->text, "span") : 0,
        row->depth);
}

static void on_point(void *self, struct row *row, const struct point *point)
{
    struct projections *projections = self;
    struct projections_row *own = own_of(row);
    int64_t time_ns = point->time_ns;
    double value = point->kind == POINT_GAUGE ? point->value.f : (double)point->value.i;

    if (point->kind == POINT_HARDWARE) {
        struct record reading = {READING, dictionary_number(&projections->counters, point->name),
                                 .value = point->value};

        /* The first reading in an entry is that of its begin. All its counters share a time. */
        if (own->shown == SHOWS_ENTRY && !own->has_reading) {
            own->has_reading = true;
            own->first_reading_ns = time_ns;
        }
        if (own->shown == SHOWS_ENTRY && own->first_reading_ns == time_ns)
            add_to_entry(projections, row, reading);
        else
            add(projections, row, time_ns, READING, reading.id, reading.value.i);
    } else if (point->kind == POINT_COUNTER && strcmp(point->name, "memory_in_use") == 0) {
        add(projections, row, time_ns, MEMORY, 0, point->value.i);
    } else if (point->kind == POINT_COUNTER && strcmp(point->name, "user_supplied") == 0) {
        add(projections, row, time_ns, USER_INTEGER, 0, (int32_t)point->value.i);
    } else if (isfinite(value)) {
        add(projections, row, time_ns, STATISTIC,
            dictionary_number(&projections->statistics, point->name), 0)
            ->value.f = value;
    }
}

static void add_interval(struct projections *projections, struct row *row,
                         const struct cr_trace_event *event)
{
    const union cr_trace_arg *nesting = label_find_integer(event, "nesting");
    int64_t start_ns, end_ns;

    export_interval(projections->export, event, &start_ns, &end_ns);
    projections->export->last_ns = MAX(projections->export->last_ns, end_ns);
    if (label_note(event)) {
        add_note(projections, row, start_ns, end_ns, label_note(event));
        return;
    }
    /* Like Charm++, it puts the pair of lines where the interval ends. */
    add(projections, row, end_ns, BRACKET, user_event(projections, event->name->text, "interval"),
        nesting ? (int32_t)nesting->i : 0)
        ->serial = start_ns;
    note_arguments(projections, row, start_ns, event, nesting == &event->args[3] ? 4 : 3);
}

static void add_instant(struct projections *projections, struct row *row,
                        const struct cr_trace_event *event)
{
    g_autofree char *label = label_event(event);

    add(projections, row, event->time_ns, INSTANT, user_event(projections, label, "event"), 0);
    if (!export_is_message_end(event->type))
        note_arguments(projections, row, event->time_ns, event, 0);
}

static void on_event(void *self, struct row *row, const struct cr_trace_event *event)
{
    struct projections *projections = self;
    struct projections_row *own = own_of(row);
    int64_t time_ns = event->time_ns;

    switch (event->type) {
    case CR_TRACE_STATE:
        break;
    case CR_TRACE_INTERVAL:
        add_interval(projections, row, event);
        break;
    case CR_TRACE_NOTE:
    case CR_TRACE_NOTICE:
        add_note(projections, row, time_ns, -1, label_note(event));
        break;
    case CR_TRACE_SEND:
    case CR_TRACE_MULTICAST:
    case CR_TRACE_FLOW_OUT:
        add(projections, row, time_ns, SENT,
            dictionary_number(&projections->entries, event->name->text),
            event->type == CR_TRACE_FLOW_OUT ? 0 : MIN(event->args[1].u, INT32_MAX))
            ->serial = (int64_t)event->serial;
        break;
    case CR_TRACE_PAUSE:
    case CR_TRACE_RESUME:
        add(projections, row, time_ns, event->type == CR_TRACE_PAUSE ? TRACING_OFF : TRACING_ON, 0,
            0);
        break;
    case CR_TRACE_WAIT:
        add(projections, row,
            MAX(time_ns - (int64_t)MIN(event->args[0].u, INT64_MAX), own->waited_ns),
            INTERRUPTION_BEGINS, 0, 0);
        add(projections, row, own->waited_ns = time_ns, INTERRUPTION_ENDS, 0, 0);
        break;
    case CR_TRACE_PHASE:
        if (own->phases++ > 0)
            add(projections, row, time_ns, PHASE_ENDS, own->phases - 2, 0);
        projections->phases = MAX(projections->phases, own->phases);
        /* fall through */
    default:
        add_instant(projections, row, event);
    }
}

/* An entry's cause is the last message before it, or else the first inside it. */
static void on_message(void *self, struct row *from, struct row *to,
                       const struct cr_trace_message *message)
{
    struct projections *projections = self;
    struct projections_row *own = own_of(to);
    struct record cause = {.type = CAUSE,
                           .source = from,
                           .serial = (int64_t)message->from->serial,
                           .value.u = MIN(message->bytes, INT32_MAX)};

    if (message->is_belated || message->to->serial < message->from->serial ||
        (own->entry_depth && own->has_cause))
        return;
    if (own->shown == SHOWS_ENTRY)
        add_to_entry(projections, to, cause);
    else
        add_at(projections, to, message->to->time_ns, projections->order += 2, cause, NULL);
    own->has_cause = true;
}

static void finish(void *self)
{
    struct projections *projections = self;

    projections_write(projections);
    dictionary_clear(&projections->entries);
    dictionary_clear(&projections->events);
    dictionary_clear(&projections->statistics);
    dictionary_clear(&projections->counters);
}

const struct exporter projections_exporter = {
    .name = "projections",
    .purpose = "Projections (PATH.sts, PATH.N.log)",
    .layout = OUTPUT_SIBLINGS,
    .main_file = ".sts",
    .viewer = "Projections",
    .viewer_events = 10000000,
    .row_size = sizeof(struct projections_row),
    .state_size = sizeof(struct projections),
    .open = on_open,
    .close = on_close,
    .changed = on_change,
    .point = on_point,
    .event = on_event,
    .message = on_message,
    .finish = finish,
};
