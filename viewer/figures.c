#include "viewer/figures.h"

#include <string.h>

#include "viewer/lineage.h"

#define UNKNOWN (LEGEND_NONE - 1) /* Not looked up yet. */

struct thread {
    uint32_t row;
    uint32_t lanes[LANE_SPAN + LEGEND_MAX_DEPTH + 1]; /* By kind, then spans by depth. */
    int64_t last_ns;                                  /* Of its latest event. */
    int64_t unread_ns;                                /* Where its stream last had a gap. */
    int64_t state_ns;
    const struct trace_name *state;
    int32_t labelled_rank;
    uint32_t labelled_job;
    char labelled_name[sizeof((struct trace_thread){0}.name)];
};

/* A lane that depends on more than the thread: a plot by name and kind, or a track by its id. */
struct keyed_lane {
    uint64_t owner;
    uint64_t label;
    uint32_t row;
    uint32_t lane;
};

static guint hash_keyed(const void *pointer)
{
    const struct keyed_lane *key = pointer;

    return (guint)((key->owner * 0x9e3779b1 + key->label) * 0x9e3779b97f4a7c15 >> 32);
}

static gboolean equal_keyed(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct keyed_lane, row)) == 0;
}

static struct thread *add_thread(struct shapes *shapes, const struct trace_thread *recorded)
{
    struct thread *thread = g_new0(struct thread, 1);

    thread->row = legend_thread_row(shapes->legend, recorded, false);
    thread->last_ns = shapes->selection.from_ns;
    thread->labelled_rank = INT32_MIN;
    for (size_t i = 0; i < G_N_ELEMENTS(thread->lanes); i++)
        thread->lanes[i] = UNKNOWN;
    if (recorded->index >= shapes->threads->len)
        g_ptr_array_set_size(shapes->threads, (int)recorded->index + 1);
    return shapes->threads->pdata[recorded->index] = thread;
}

static inline struct thread *thread_of(struct shapes *shapes, const struct replay_thread *replayed)
{
    uint32_t index = replayed->thread->index;

    if (G_LIKELY(index < shapes->threads->len && shapes->threads->pdata[index]))
        return shapes->threads->pdata[index];
    return add_thread(shapes, replayed->thread);
}

static inline uint32_t name_of(struct shapes *shapes, const struct trace_name *name)
{
    if (G_UNLIKELY(name->index >= shapes->names->len))
        g_array_set_size(shapes->names, name->index + 1);

    uint32_t *successor = &g_array_index(shapes->names, uint32_t, name->index);
    if (G_UNLIKELY(!*successor))
        *successor = 1 + legend_name(shapes->legend, name->text, name->activity);
    return *successor - 1;
}

uint32_t shapes_name(struct shapes *shapes, const struct trace_name *name)
{
    return name_of(shapes, name);
}

static inline uint32_t lane_of(struct shapes *shapes, struct thread *thread, enum lane_kind kind,
                               uint32_t depth)
{
    uint32_t *lane = &thread->lanes[kind + MIN(depth, LEGEND_MAX_DEPTH)];

    if (G_UNLIKELY(*lane == UNKNOWN))
        *lane = legend_lane(shapes->legend, (struct lane){thread->row, kind, depth, false});
    return *lane;
}

uint32_t shapes_lane(struct shapes *shapes, const struct replay_thread *thread, bool of_state)
{
    return lane_of(shapes, thread_of(shapes, thread), of_state ? LANE_STATE : LANE_SPAN,
                   of_state ? 0 : thread->depth - 1);
}

static void place_keyed(struct shapes *shapes, struct shape *shape, uint64_t label)
{
    const struct trace_thread *recorded = shape->thread->thread;
    bool plot = shape->kind == LANE_PLOT;
    bool is_gauge = shape->event->type == TRACE_GAUGE;
    struct keyed_lane key = {plot ? 2ull * recorded->index : 2ull * recorded->process->index + 1,
                             plot ? 2 * label + is_gauge : label, shape->row, LEGEND_NONE};
    const struct keyed_lane *known = g_hash_table_lookup(shapes->lanes, &key);

    if (!known) {
        if (!plot)
            key.row = legend_track_row(shapes->legend, recorded->process, label);
        key.lane = legend_lane(shapes->legend,
                               (struct lane){key.row, shape->kind, plot ? label : 0, is_gauge});
        if (key.lane == LEGEND_NONE)
            return;
        known = &key;
        g_hash_table_add(shapes->lanes, g_memdup2(&key, sizeof(key)));
    }
    shape->row = known->row;
    shape->lane = known->lane;
}

static inline void advance(struct shapes *shapes, int64_t time_ns)
{
    if (time_ns <= shapes->now_ns)
        return;
    if (shapes->sink.advance)
        shapes->sink.advance(shapes->sink.context, time_ns);
    shapes->now_ns = time_ns;
}

static inline void show_span(struct shapes *shapes, const struct shapes_sink *sink,
                             const struct replay_thread *replayed, const struct replay_span *span,
                             int64_t to_ns, bool ends)
{
    struct thread *thread = thread_of(shapes, replayed);
    bool inherited = span->entered_ns == shapes->selection.from_ns && span->flags & TRACE_CLIPPED;
    int64_t from_ns = MAX(span->entered_ns, shapes->cut_ns);
    struct shape shape = {
        .from_ns = from_ns,
        .to_ns = MAX(to_ns, from_ns),
        .row = thread->row,
        .lane = lane_of(shapes, thread, LANE_SPAN, span - replayed->stack - 1),
        .name = name_of(shapes, span->name),
        .kind = LANE_SPAN,
        .begins = span->entered_ns >= shapes->cut_ns && !inherited,
        .ends = ends,
        .thread = replayed,
        .span = span,
    };

    sink->shape(sink->context, &shape);
}

static void show_state(struct shapes *shapes, const struct shapes_sink *sink,
                       const struct replay_thread *replayed, int64_t to_ns, bool ends)
{
    struct thread *thread = thread_of(shapes, replayed);

    if (!thread->state)
        return;

    struct shape shape = {
        .from_ns = MAX(thread->state_ns, shapes->cut_ns),
        .to_ns = to_ns,
        .row = thread->row,
        .lane = lane_of(shapes, thread, LANE_STATE, 0),
        .name = name_of(shapes, thread->state),
        .kind = LANE_STATE,
        .begins = thread->state_ns >= shapes->cut_ns,
        .ends = ends,
        .thread = replayed,
    };
    sink->shape(sink->context, &shape);
}

static inline void on_leave(void *context, struct replay_thread *replayed, struct replay_span *span)
{
    struct shapes *shapes = context;

    advance(shapes, replayed->now_ns);
    if (!(span->flags & TRACE_PARKED) || replayed->now_ns > span->entered_ns)
        show_span(shapes, &shapes->sink, replayed, span, replayed->now_ns,
                  replayed->now_ns < shapes->until_ns || !(span->flags & TRACE_CLIPPED));
}

static void show_event(struct shapes *shapes, struct replay_thread *replayed, struct thread *thread,
                       const struct trace_event *event)
{
    struct shape shape = {event->time_ns, event->time_ns, thread->row, LEGEND_NONE, 0,    LANE_MARK,
                          true,           true,           replayed,    NULL,        event};
    const char *label = event->name->length ? NULL : event->kind->name;
    struct trace_extent extent = trace_event_extent(event);

    /* Nothing had happened after it was recorded. */
    shape.from_ns = CLAMP(extent.start_ns, 0, event->time_ns);
    shape.to_ns = CLAMP(extent.end_ns, 0, event->time_ns);
    if (event->type == TRACE_COUNTER || event->type == TRACE_GAUGE) {
        shape.kind = LANE_PLOT;
    } else if (event->type == TRACE_INTERVAL) {
        shape.kind = LANE_INTERVAL;
    } else if (event->type == TRACE_RESUME && event->flags & TRACE_TRUNCATED) {
        shape.kind = LANE_GAP;
        shape.from_ns = MAX(thread->unread_ns, shapes->selection.from_ns);
        label = "the trace could not be read";
    } else if (event->type == TRACE_DROPPED) {
        shape.kind = LANE_GAP;
        shape.from_ns = thread->last_ns;
        label = "events were dropped";
    } else if (event->type == TRACE_WAIT) {
        shape.kind = LANE_INTERVAL;
        shape.from_ns -= (int64_t)MIN(event->args[0].u, (uint64_t)MAX(event->time_ns, 0));
        label = "waiting for the collector";
    }
    shape.name = label ? legend_name(shapes->legend, label,
                                     event->type == TRACE_WAIT ? TRACE_WAITING : TRACE_RUNTIME)
                       : name_of(shapes, event->name);
    if (shape.kind == LANE_PLOT)
        place_keyed(shapes, &shape, shape.name);
    else if (event->type == TRACE_INTERVAL && event->args[0].u)
        place_keyed(shapes, &shape, event->args[0].u);
    if (shape.kind != LANE_PLOT && shape.lane == LEGEND_NONE)
        shape.lane = lane_of(shapes, thread, shape.kind, 0);
    shapes->sink.shape(shapes->sink.context, &shape);
}

static void on_event(void *context, struct replay_thread *replayed, const struct trace_event *event)
{
    /* These show as the edges of spans, or not at all. */
    const uint64_t undrawn = REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END) |
                             REPLAY_BIT(TRACE_TRACK_RUN) | REPLAY_BIT(TRACE_TRACK_RESUME) |
                             REPLAY_BIT(TRACE_TRACK_SUSPEND) | REPLAY_BIT(TRACE_TRACK_FINISH) |
                             REPLAY_BIT(TRACE_TRACK_DESTROY) | REPLAY_BIT(TRACE_CLOCK);
    struct shapes *shapes = context;
    struct thread *thread = thread_of(shapes, replayed);
    bool recorded = !(event->flags & (TRACE_CLIPPED | TRACE_TRUNCATED));

    if (event->flags & TRACE_DISPLACED) {
        show_event(shapes, replayed, thread, event);
        return;
    }
    advance(shapes, event->time_ns);
    if (event->type == TRACE_PAUSE && !recorded) {
        thread->unread_ns = event->time_ns;
    } else if (event->type == TRACE_STATE || event->type == TRACE_THREAD_EXIT) {
        show_state(shapes, &shapes->sink, replayed, event->time_ns, true);
        thread->state = event->type == TRACE_STATE && event->name->length ? event->name : NULL;
        thread->state_ns = recorded ? event->time_ns : INT64_MIN;
    } else if (!(undrawn & REPLAY_BIT(event->type)) && (recorded || event->type == TRACE_RESUME)) {
        show_event(shapes, replayed, thread, event);
    }
    if (LINEAGE_TYPES & REPLAY_BIT(event->type) && recorded && shapes->sink.arrow &&
        thread->row != LEGEND_NONE)
        lineage_take(shapes->lineage, event, thread->row, name_of(shapes, event->name),
                     &shapes->sink);
    if (recorded && trace_type_is_event(event->type)) {
        shapes->events++;
        thread->last_ns = event->time_ns;
    }
}

static void on_plain_edge(void *context, struct replay_thread *replayed,
                          const struct trace_event *event)
{
    struct shapes *shapes = context;

    if (event->type == TRACE_END)
        on_leave(shapes, replayed, &replayed->stack[replayed->depth]);
    else
        advance(shapes, event->time_ns);
    shapes->events++;
    thread_of(shapes, replayed)->last_ns = event->time_ns;
}

static void on_message(void *context, const struct replay_message *message)
{
    struct shapes *shapes = context;
    struct arrow arrow = {message->from.time_ns,
                          message->to.time_ns,
                          thread_of(shapes, message->from.thread)->row,
                          thread_of(shapes, message->to.thread)->row,
                          name_of(shapes, message->from.name),
                          MIN(message->from.time_ns, message->to.time_ns)};

    if (arrow.from_row != LEGEND_NONE && arrow.to_row != LEGEND_NONE)
        shapes->sink.arrow(shapes->sink.context, &arrow);
}

struct shapes *shapes_open(const char *directory, struct legend *legend, int64_t from_ns,
                           int64_t to_ns, int64_t later_ns, const struct shapes_sink *sink,
                           char error[TRACE_ERROR_SIZE])
{
    struct shapes *shapes = g_new(struct shapes, 1);
    bool follow = to_ns == INT64_MAX;

    *shapes = (struct shapes){
        .now_ns = from_ns,
        .legend = legend,
        .sink = *sink,
        .selection = {.from_ns = from_ns, .to_ns = to_ns - 1, .has_to = !follow},
        .cut_ns = from_ns,
        .until_ns = to_ns - 1,
        .names = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
        .threads = g_ptr_array_new_with_free_func(g_free),
        .lanes = g_hash_table_new_full(hash_keyed, equal_keyed, g_free, NULL),
        .lineage = lineage_new(),
    };

    struct replay_options options = {.selection = &shapes->selection,
                                     .follow = follow,
                                     .name_owners = legend_name_owners(legend),
                                     .as_recorded = true,
                                     .later_ns = later_ns};
    shapes->replay = replay_open(directory, &options, error);
    if (!shapes->replay) {
        shapes_close(shapes);
        return NULL;
    }

    struct trace_summary summary;
    trace_summarize(replay_reader(shapes->replay), &summary);
    if (!follow && !summary.complete)
        shapes->until_ns = MIN(shapes->until_ns, summary.end_ns);
    replay_add(shapes->replay, &(struct replay_consumer){
                                   .context = shapes,
                                   .types = REPLAY_ALL,
                                   .event = on_event,
                                   .roles = REPLAY_ALL,
                                   .leave = on_leave,
                                   .plain_edge = on_plain_edge,
                                   .message = sink->arrow ? on_message : NULL,
                               });
    return shapes;
}

void shapes_close(struct shapes *shapes)
{
    if (!shapes)
        return;
    replay_close(shapes->replay);
    g_array_unref(shapes->names);
    g_ptr_array_unref(shapes->threads);
    g_hash_table_unref(shapes->lanes);
    lineage_free(shapes->lineage);
    g_free(shapes);
}

void shapes_peek(struct shapes *shapes, int64_t time_ns, const struct shapes_sink *sink)
{
    for (uint32_t i = 0; i < replay_thread_count(shapes->replay); i++) {
        const struct replay_thread *thread = replay_thread_at(shapes->replay, i);

        if (!thread)
            continue;
        show_state(shapes, sink, thread, time_ns, false);
        for (uint32_t depth = 1; thread->selected && depth <= thread->depth; depth++) {
            if (thread->stack[depth].entered_ns < time_ns)
                show_span(shapes, sink, thread, &thread->stack[depth], time_ns, false);
        }
    }
}

void shapes_cut(struct shapes *shapes, int64_t time_ns)
{
    shapes_peek(shapes, time_ns, &shapes->sink);
    shapes->cut_ns = time_ns;
}

void shapes_relabel(struct shapes *shapes)
{
    for (uint32_t i = 0; i < shapes->threads->len; i++) {
        struct thread *thread = shapes->threads->pdata[i];
        const struct trace_thread *recorded = trace_thread_at(replay_reader(shapes->replay), i);

        if (!thread || (thread->labelled_rank == recorded->process->rank &&
                        thread->labelled_job == recorded->process->shown_job &&
                        strcmp(thread->labelled_name, recorded->name) == 0))
            continue;
        legend_thread_row(shapes->legend, recorded, true);
        thread->labelled_rank = recorded->process->rank;
        thread->labelled_job = recorded->process->shown_job;
        g_strlcpy(thread->labelled_name, recorded->name, sizeof(thread->labelled_name));
    }
}
