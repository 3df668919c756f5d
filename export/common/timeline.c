#include "export/common/timeline.h"

#include <string.h>

#include "export/common/labels.h"

enum {
    FIRST_SPARE_ID = (1 << 22) + 1, /* No Linux pid is that high. */
    MAX_CREATED_TASKS = 1 << 19,    /* That wait to run. Any more get no arrow. */
};

struct created_task {
    struct record record; /* By group and track. */
    uint64_t arrow;
};

void timeline_init(struct timeline *timeline)
{
    struct pool *pool = &timeline->export->pool;

    timeline->taken_ids = POOL_TABLE(pool, NULL);
    timeline->pids = POOL_ARRAY(pool, uint32_t);
    timeline->spare_id = FIRST_SPARE_ID;
    records_init(POOL_OWN(pool, &timeline->created, records_clear), sizeof(struct created_task),
                 g_free);
    records_init(POOL_OWN(pool, &timeline->launched, records_clear), sizeof(struct record), g_free);
}

static void release_held(struct timeline *timeline)
{
    if (timeline->held.row)
        timeline->write(timeline, &timeline->held);
    timeline->held.row = NULL;
}

void timeline_finish(struct timeline *timeline)
{
    const GPtrArray *rows = timeline->export->rows.arranged;

    release_held(timeline);
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];

        timeline->describe(timeline, row, row->group_position == 0);
    }
    if (timeline->is_too_deep) {
        g_autofree char *warning = g_strdup_printf(
            "spans nest more than %d deep, which Perfetto may not show correctly", TIMELINE_DEPTH);

        output_warn(timeline->export->output, warning);
    }
}

uint32_t timeline_pid(const struct timeline *timeline, const struct row *row)
{
    return g_array_index(timeline->pids, uint32_t, row->group->index);
}

uint32_t timeline_tid(const struct row *row)
{
    return *(const uint32_t *)row->own;
}

/* An id that a process has taken maps to it, until its main thread has taken it too. */
static uint32_t take_id(struct timeline *timeline, int32_t wanted, struct row_group *process)
{
    uint32_t id = wanted;

    if (wanted <= 0 || wanted >= FIRST_SPARE_ID ||
        g_hash_table_contains(timeline->taken_ids, GUINT_TO_POINTER(id)))
        id = timeline->spare_id++;
    g_hash_table_insert(timeline->taken_ids, GUINT_TO_POINTER(id), process);
    return id;
}

void timeline_add_row(void *self, struct row *row)
{
    struct timeline *timeline = self;
    bool is_new_group = row->group->index == timeline->pids->len;
    int32_t tid = row->kind == ROW_THREAD ? row->thread->tid : -1;

    if (is_new_group) {
        uint32_t taken = take_id(timeline, row->group->process->pid, row->group);

        g_array_append_val(timeline->pids, taken);
    }

    uint32_t pid = timeline_pid(timeline, row);
    if (tid == row->group->process->pid &&
        g_hash_table_lookup(timeline->taken_ids, GUINT_TO_POINTER(pid))) {
        g_hash_table_insert(timeline->taken_ids, GUINT_TO_POINTER(pid), NULL);
        *(uint32_t *)row->own = pid;
    } else {
        *(uint32_t *)row->own = take_id(timeline, tid, NULL);
    }
    timeline->describe(timeline, row, is_new_group);
}

/* As the type of event that would have begun it. */
static enum cr_trace_type type_of(const struct slice *slice)
{
    if (slice->edge == SLICE_INSTANT || slice->row->kind == ROW_INTERVALS)
        return slice->event->type;
    if (slice->row->kind == ROW_CPU_STATES)
        return CR_TRACE_CPU_STATE;
    if (slice->row->kind != ROW_THREAD)
        return slice->row->kind == ROW_STATES ? CR_TRACE_STATE : CR_TRACE_PHASE;
    return row_top(slice->row)->role == CR_ROLE_TASK ? CR_TRACE_TRACK_RUN : CR_TRACE_BEGIN;
}

const char *timeline_category(const struct slice *slice)
{
    switch (type_of(slice)) {
    case CR_TRACE_BEGIN:
        return "span";
    case CR_TRACE_TRACK_RUN:
        return "task";
    case CR_TRACE_STATE:
        return "state";
    case CR_TRACE_CPU_STATE:
        return "cpu_state";
    case CR_TRACE_PHASE:
        return "phase";
    default:
        return slice->event->kind->name;
    }
}

uint64_t timeline_label_key(const struct slice *slice)
{
    enum cr_trace_type type = type_of(slice);

    if (type == CR_TRACE_OTHER ||
        (type != CR_TRACE_BEGIN && slice->event && label_note(slice->event)))
        return 0;
    return timeline_key(slice->name->index, type);
}

char *timeline_label(const struct slice *slice)
{
    const char *note = slice->event ? label_note(slice->event) : NULL;

    if (note || slice->edge != SLICE_INSTANT)
        return label_utf8(note && *note ? note : slice->name->text);

    g_autofree char *label = label_event(slice->event);
    return label_utf8(label);
}

/* Arrows of messages have even ids, and those from a task's creation to its start odd ones. */
static void link_task(struct timeline *timeline, struct slice *slice)
{
    uint64_t group = slice->row->group->index, track = slice->event->args[0].u;
    struct created_task *task;

    if (slice->event->type != CR_TRACE_TRACK_CREATE) {
        if (!(task = records_find(&timeline->created, group, track)))
            return;
        slice->ends_arrow = slice->event->type == CR_TRACE_TRACK_RUN;
        slice->arrow = slice->ends_arrow ? task->arrow : 0;
        records_remove(&timeline->created, &task->record);
    } else if (timeline->created.count < MAX_CREATED_TASKS) {
        task = records_get(&timeline->created, group, track);
        slice->arrow = task->arrow = 2 * timeline->task_arrows++ + 1;
    }
}

/* The work of a launch is written long after it, so both ends make the arrow's id by themselves. */
static void link_launch(struct timeline *timeline, struct slice *slice)
{
    const uint64_t group = slice->row->group->index;
    const uint64_t launch =
        slice->event->flags & CR_TRACE_GPU ? label_find_integer(slice->event, "gpu_launch")->u : 0;

    if (!launch)
        return;
    /* A graph has much work, and one arrow. */
    if (slice->event->type == CR_TRACE_INTERVAL) {
        if (records_find(&timeline->launched, group, launch))
            return;
        records_retire(&timeline->launched, records_get(&timeline->launched, group, launch));
    }
    slice->arrow = UINT64_C(1) << 52 | group << 32 | (uint32_t)launch;
    slice->ends_arrow = slice->event->type == CR_TRACE_INTERVAL;
}

static void write_edge(struct timeline *timeline, enum slice_edge edge, const struct row *row,
                       int64_t time_ns, const struct cr_trace_event *event)
{
    struct slice slice = {edge, row, time_ns, row_top(row)->name, event, row_top(row)->flags, 0, 0};

    release_held(timeline);
    if (event && event->type == CR_TRACE_TRACK_RUN)
        link_task(timeline, &slice);
    else if (event && edge == SLICE_BEGIN)
        link_launch(timeline, &slice);
    if (edge == SLICE_END && event && event->type != CR_TRACE_END)
        slice.event = NULL; /* It would only repeat the track. */
    timeline->write(timeline, &slice);
}

void timeline_open(void *self, struct row *row, int64_t time_ns, const struct cr_trace_event *event)
{
    ((struct timeline *)self)->is_too_deep |= row->depth > TIMELINE_DEPTH;
    write_edge(self, SLICE_BEGIN, row, time_ns, event);
}

void timeline_close(void *self, struct row *row, int64_t time_ns,
                    const struct cr_trace_event *event)
{
    write_edge(self, SLICE_END, row, time_ns, event);
}

static void hold(struct timeline *timeline, const struct slice *slice)
{
    const struct cr_trace_event *event = slice->event;
    uint16_t count = 0;

    /* Text would not outlive the event. No kind of message has any. */
    for (; count < event->arg_count && event->kind->fields[count].type != CR_TRACE_TEXT; count++)
        timeline->held_args[count] = event->args[count];
    timeline->held_event = *event;
    timeline->held_event.args = timeline->held_args;
    timeline->held_event.arg_count = count;
    timeline->held = *slice;
    timeline->held.event = &timeline->held_event;
    timeline->held.arrow = 2 * event->serial;
}

void timeline_event(void *self, struct row *row, const struct cr_trace_event *event)
{
    struct timeline *timeline = self;
    struct slice slice = {SLICE_INSTANT, row, event->time_ns, event->name, event, 0, 0, 0};

    release_held(timeline);
    if (event->type == CR_TRACE_TRACK_CREATE || event->type == CR_TRACE_TRACK_DESTROY)
        link_task(timeline, &slice);
    if (export_is_message_end(event->type))
        hold(timeline, &slice);
    else
        timeline->write(timeline, &slice);
}

/* Both ends have been written, so the later one gets a twin for the arrow to end at. */
static void end_arrow_again(struct timeline *timeline, const struct row *from, const struct row *to,
                            const struct cr_trace_message *message)
{
    static const struct cr_trace_kind kind = {.name = "match"};
    bool in_order = message->from->serial < message->to->serial;
    const struct cr_trace_end *first = in_order ? message->from : message->to;
    const struct cr_trace_end *last = in_order ? message->to : message->from;
    struct cr_trace_event twin = {.time_ns = last->time_ns,
                                  .type = CR_TRACE_OTHER,
                                  .kind = &kind,
                                  .name = last->name,
                                  .thread = last->thread};

    release_held(timeline);
    timeline->write(timeline, &(struct slice){SLICE_INSTANT, in_order ? to : from, last->time_ns,
                                              last->name, &twin, 0, true, 2 * first->serial});
}

void timeline_message(void *self, struct row *from, struct row *to,
                      const struct cr_trace_message *message)
{
    struct timeline *timeline = self;

    if (message->is_belated) {
        end_arrow_again(timeline, from, to, message);
        return;
    }
    timeline->held.arrow = 2 * MIN(message->from->serial, message->to->serial);
    timeline->held.ends_arrow = true;
    release_held(timeline);
}
