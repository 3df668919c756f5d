#include "viewer/builder.h"

#include <errno.h>

enum { STEP_EVENTS = 1 << 16 };

struct builder {
    struct source source;
    struct shapes *shapes;
    struct draft draft;
    uint64_t counted_events; /* Those that the rasters know of. */
    uint64_t due_events;     /* The leaf is full at this count. */
    int64_t column_end_ns;
    int64_t position_ns;
    GArray *totals;        /* Of all finished leaves. */
    GArray *values;        /* struct latest_value */
    GArray *value_slots;   /* By lane, plus one. */
    uint64_t sealed_flaws; /* Those that finished leaves account for. */
    int error;
};

int64_t source_end_of(const struct source *source, uint64_t leaves)
{
    struct tile_head head = {0};

    pyramid_head(source->pyramid, (struct place){0, leaves - 1}, &head);
    return head.to_ns;
}

struct shapes *source_replay(const struct source *source, uint64_t leaves, int64_t to_ns,
                             const struct shapes_sink *sink, char error[TRACE_ERROR_SIZE])
{
    struct shapes *shapes = shapes_open(source->directory, source->legend,
                                        source_end_of(source, leaves), to_ns, 0, sink, error);

    if (shapes && sink->arrow) {
        g_autofree struct tile *last = pyramid_load(source->pyramid, (struct place){0, leaves - 1});

        if (last)
            replay_seed_backlog(shapes->replay, tile_list(last, TILE_BACKLOG),
                                last->counts[TILE_BACKLOG]);
    }
    return shapes;
}

struct trace_summary builder_reading(const struct builder *builder)
{
    struct trace_summary summary;

    trace_summarize(replay_reader(builder->shapes->replay), &summary);
    return summary;
}

static void count_events(struct builder *builder)
{
    uint64_t events = builder->shapes->events - builder->counted_events;
    int64_t now_ns = builder->shapes->now_ns;

    raster_count(builder->draft.raster, now_ns, now_ns + 1, (float)events);
    builder->draft.head.events += events;
    builder->counted_events += events;
}

static void seal(struct builder *builder, int64_t to_ns)
{
    struct draft *draft = &builder->draft;
    struct trace_summary summary = builder_reading(builder);

    if (to_ns <= draft->head.from_ns)
        return;
    draft->head.flaws = summary.damaged_places + summary.delayed_events - builder->sealed_flaws;
    builder->sealed_flaws += draft->head.flaws;
    count_events(builder);
    raster_widen(draft->raster, to_ns - 1);
    shapes_cut(builder->shapes, to_ns);
    shapes_relabel(builder->shapes);
    g_array_append_vals(draft->lists[TILE_VALUES], builder->values->data, builder->values->len);
    g_array_unref(draft->lists[TILE_BACKLOG]);
    draft->lists[TILE_BACKLOG] = replay_backlog(builder->shapes->replay);

    g_autofree struct tile *leaf = draft_finish(draft, to_ns);
    totals_add_tile(builder->totals, leaf);
    if (!builder->error)
        builder->error = pyramid_add_leaf(builder->source.pyramid, leaf);

    /* A busy trace is likely to go on at its pace, and widening costs a pass over the raster. */
    draft_start(draft, to_ns, leaf->head.events < LEAF_EVENTS ? 0 : MAX(leaf->head.shift - 2, 0));
    builder->due_events = builder->shapes->events + LEAF_EVENTS;
    builder->column_end_ns = to_ns;
}

static void on_advance(void *context, int64_t time_ns)
{
    struct builder *builder = context;
    const struct shapes *shapes = builder->shapes;

    if (time_ns < builder->column_end_ns && shapes->events < builder->due_events)
        return;
    if (time_ns >= TILE_MAX_TIME_NS) {
        builder->error = -ERANGE;
        return;
    }
    if (shapes->events >= builder->due_events || time_ns - builder->draft.head.from_ns > LEAF_NS)
        seal(builder, shapes->now_ns + 1);
    /* A long silence gets a leaf of its own, which never has to be read from the trace. */
    if (time_ns - builder->draft.head.from_ns > LEAF_NS)
        seal(builder, time_ns);

    struct raster *raster = builder->draft.raster;
    count_events(builder);
    raster_widen(raster, time_ns);
    builder->column_end_ns = ((time_ns >> raster->shift) + 1) << raster->shift;
}

static void keep_value(struct builder *builder, struct latest_value value)
{
    if (value.lane >= builder->value_slots->len)
        g_array_set_size(builder->value_slots, value.lane + 1);

    uint32_t *slot = &g_array_index(builder->value_slots, uint32_t, value.lane);
    if (!*slot)
        *slot = g_array_set_size(builder->values, builder->values->len + 1)->len;
    else if (value.time_ns < g_array_index(builder->values, struct latest_value, *slot - 1).time_ns)
        return;
    g_array_index(builder->values, struct latest_value, *slot - 1) = value;
}

static inline bool is_recursive(const struct replay_span *span)
{
    for (const struct replay_span *outer = span - 1; outer->name; outer--) {
        if (outer->name == span->name)
            return true;
    }
    return false;
}

/* A span's time is its own until the spans inside it claim theirs. */
static inline void add_span(struct shapes *shapes, GArray *totals, const struct shape *shape)
{
    struct name_total *total = totals_at(totals, shape->name);
    const struct trace_name *outer = shape->span[-1].name;
    double length_ns = (double)(shape->to_ns - shape->from_ns);

    total->begins |= shape->begins;
    total->spans += shape->ends && shape->span->ending;
    total->total_ns += is_recursive(shape->span) ? 0 : length_ns;
    total->self_ns += length_ns;
    if (outer)
        totals_at(totals, shapes_name(shapes, outer))->self_ns -= length_ns;
}

static void on_shape(void *context, const struct shape *shape)
{
    struct builder *builder = context;
    struct draft *draft = &builder->draft;

    raster_paint(draft->raster, shape);
    if (shape->kind == LANE_SPAN) {
        add_span(builder->shapes, draft->lists[TILE_TOTALS], shape);
        return;
    }
    if (shape->lane == LEGEND_NONE)
        return;
    totals_at(draft->lists[TILE_TOTALS], shape->name)->begins |= shape->begins;
    if (shape->kind == LANE_PLOT)
        keep_value(builder,
                   (struct latest_value){shape->lane, shape->row, shape->event->type == TRACE_GAUGE,
                                         shape->from_ns, shape_value(shape)});
    if (shape->from_ns < draft->head.from_ns)
        draft_add_overhang(draft,
                           (struct overhang){shape->from_ns, shape->to_ns, shape->lane, shape->row,
                                             shape->name, shape->kind,
                                             shape->kind == LANE_PLOT ? shape_value(shape) : 0});
}

static void on_arrow(void *context, const struct arrow *arrow)
{
    struct draft *draft = &((struct builder *)context)->draft;

    if (arrow->earliest_ns >= draft->head.from_ns ||
        draft->lists[TILE_ARROWS]->len == TILE_MAX_ARROWS)
        return;
    g_array_append_vals(draft->lists[TILE_ARROWS], arrow, 1);
    draft->head.reach_ns = MIN(draft->head.reach_ns, arrow->earliest_ns);
}

static void restore(struct builder *builder, uint64_t leaves)
{
    struct pyramid *pyramid = builder->source.pyramid;
    g_autofree struct tile *last = pyramid_load(pyramid, (struct place){0, leaves - 1});

    if (!last)
        return;
    TILE_EACH (struct latest_value, value, last, TILE_VALUES)
        keep_value(builder, *value);
    for (int level = 0; level + 1 < PYRAMID_LEVELS; level++) {
        struct place orphan = {level, pyramid_count(pyramid, level + 1) * PYRAMID_FANOUT};

        for (struct tile *tile; (tile = pyramid_load(pyramid, orphan)); orphan.index++) {
            totals_add_tile(builder->totals, tile);
            g_free(tile);
        }
    }
}

struct builder *builder_open(const struct source *source, char error[TRACE_ERROR_SIZE])
{
    struct builder *builder = g_new0(struct builder, 1);
    struct shapes_sink sink = {builder, on_advance, on_shape, on_arrow};
    uint64_t leaves = pyramid_count(source->pyramid, 0);

    builder->source = *source;
    builder->due_events = LEAF_EVENTS;
    builder->position_ns = source_end_of(source, leaves);
    builder->totals = g_array_new(FALSE, TRUE, sizeof(struct name_total));
    builder->values = g_array_new(FALSE, TRUE, sizeof(struct latest_value));
    builder->value_slots = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    draft_start(&builder->draft, builder->position_ns, 0);
    restore(builder, leaves);
    builder->shapes = source_replay(source, leaves, INT64_MAX, &sink, error);
    if (!builder->shapes)
        g_clear_pointer(&builder, builder_close);
    return builder;
}

void builder_close(struct builder *builder)
{
    shapes_close(builder->shapes);
    draft_clear(&builder->draft);
    g_array_unref(builder->totals);
    g_array_unref(builder->values);
    g_array_unref(builder->value_slots);
    g_free(builder);
}

int builder_step(struct builder *builder)
{
    struct shapes *shapes = builder->shapes;
    enum replay_status status = replay_step(shapes->replay, STEP_EVENTS);
    struct trace_summary summary = builder_reading(builder);
    int64_t reached_ns = shapes->now_ns;

    if (status == REPLAY_DONE)
        reached_ns = MAX(reached_ns, summary.end_ns + 1);
    else if (status == REPLAY_CAUGHT_UP)
        reached_ns = MAX(reached_ns, MIN(summary.position_ns, summary.end_ns));
    if (reached_ns >= TILE_MAX_TIME_NS)
        return -ERANGE;
    if (reached_ns > shapes->now_ns &&
        (status == REPLAY_DONE || reached_ns - builder->draft.head.from_ns > LEAF_NS))
        seal(builder, reached_ns);
    shapes_relabel(shapes);
    builder->position_ns = MAX(builder->position_ns, reached_ns);
    return builder->error ? builder->error : (int)status;
}

int64_t builder_position(const struct builder *builder)
{
    return builder->position_ns;
}

int64_t builder_reach(const struct builder *builder)
{
    return builder->draft.lists[TILE_OVERHANGS]->len ? builder->draft.head.reach_ns : INT64_MAX;
}

struct open_spans {
    struct shapes *shapes;
    GArray *totals;
};

static void on_open_shape(void *context, const struct shape *shape)
{
    const struct open_spans *open = context;

    if (shape->kind == LANE_SPAN)
        add_span(open->shapes, open->totals, shape);
}

GArray *builder_totals(struct builder *builder)
{
    struct open_spans open = {builder->shapes, g_array_copy(builder->totals)};
    GArray *recent = builder->draft.lists[TILE_TOTALS];

    for (uint32_t name = 0; name < recent->len; name++)
        total_add(totals_at(open.totals, name), totals_at(recent, name));
    shapes_peek(builder->shapes, builder->position_ns,
                &(struct shapes_sink){.context = &open, .shape = on_open_shape});
    return open.totals;
}

GArray *builder_values(const struct builder *builder)
{
    return g_array_copy(builder->values);
}
