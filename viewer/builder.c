#include "viewer/builder.h"

enum { STEP_EVENTS = 1 << 16 };

struct builder {
    struct pool pool;
    struct source source;
    struct figures *figures;
    struct draft draft;
    uint64_t counted_events; /* Those that the rasters know of. */
    uint64_t due_events;     /* The leaf is full at this count. */
    int64_t column_end_ns;
    int64_t position_ns;
    GArray *totals;               /* Of all finished leaves. */
    GArray *values;               /* struct latest_value */
    GArray *value_slots;          /* By band, plus one. */
    uint64_t sealed_flaws;        /* Those that finished leaves account for. */
    char error[TRACE_ERROR_SIZE]; /* The first, which ends the building. */
};

int64_t source_end_of(const struct source *source, uint64_t leaves)
{
    struct tile_head head = {0};

    pyramid_head(source->pyramid, (struct place){0, leaves - 1}, &head);
    return head.to_ns;
}

struct figures *source_replay(const struct source *source, uint64_t leaves, int64_t to_ns,
                              const struct figures_sink *sink, char error[TRACE_ERROR_SIZE])
{
    struct figures *figures = figures_open(source->directory, source->legend,
                                           source_end_of(source, leaves), to_ns, 0, sink, error);

    if (figures && sink->arrow) {
        g_autofree struct tile *last = pyramid_load(source->pyramid, (struct place){0, leaves - 1});

        if (last)
            replay_seed_backlog(figures->replay, tile_list(last, TILE_BACKLOG),
                                last->counts[TILE_BACKLOG]);
    }
    return figures;
}

struct trace_summary builder_reading(const struct builder *builder)
{
    struct trace_summary summary;

    trace_summarize(replay_reader(builder->figures->replay), &summary);
    return summary;
}

static void count_events(struct builder *builder)
{
    uint64_t events = builder->figures->events - builder->counted_events;
    int64_t now_ns = builder->figures->now_ns;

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
    figures_cut(builder->figures, to_ns);
    figures_relabel(builder->figures);
    g_array_append_vals(draft->lists[TILE_VALUES], builder->values->data, builder->values->len);
    g_array_unref(draft->lists[TILE_BACKLOG]);
    draft->lists[TILE_BACKLOG] = replay_backlog(builder->figures->replay);

    g_autofree struct tile *leaf = draft_finish(draft, to_ns);
    totals_add_tile(builder->totals, leaf);
    if (!*builder->error)
        pyramid_add_leaf(builder->source.pyramid, leaf, builder->error);

    /* A busy trace is likely to go on at its pace, and widening costs a pass over the raster. */
    draft_start(draft, to_ns, leaf->head.events < LEAF_EVENTS ? 0 : MAX(leaf->head.shift - 2, 0));
    builder->due_events = builder->figures->events + LEAF_EVENTS;
    builder->column_end_ns = to_ns;
}

static bool can_show(int64_t time_ns, char error[TRACE_ERROR_SIZE])
{
    return time_ns < TILE_MAX_TIME_NS || trace_fail(error, "the trace lasts too long to be shown");
}

static void on_advance(void *context, int64_t time_ns)
{
    struct builder *builder = context;
    const struct figures *figures = builder->figures;

    if (time_ns < builder->column_end_ns && figures->events < builder->due_events)
        return;
    if (!can_show(time_ns, builder->error))
        return;
    if (figures->events >= builder->due_events || time_ns - builder->draft.head.from_ns > LEAF_NS)
        seal(builder, figures->now_ns + 1);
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
    uint32_t *slot = ELEMENT(builder->value_slots, uint32_t, value.band);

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
static inline void add_span(struct figures *figures, GArray *totals, const struct figure *figure)
{
    struct name_total *total = totals_at(totals, figure->name);
    const struct trace_name *outer = figure->span[-1].name;
    double length_ns = (double)(figure->to_ns - figure->from_ns);

    total->bars += figure->begins && figure->band != LEGEND_NONE;
    total->spans += figure->ends && figure->span->ending;
    total->total_ns += is_recursive(figure->span) ? 0 : length_ns;
    total->self_ns += length_ns;
    if (outer)
        totals_at(totals, figures_name(figures, outer))->self_ns -= length_ns;
}

static void on_figure(void *context, const struct figure *figure)
{
    struct builder *builder = context;
    struct draft *draft = &builder->draft;

    raster_paint(draft->raster, figure);
    if (figure->kind == BAND_SPAN) {
        add_span(builder->figures, draft->lists[TILE_TOTALS], figure);
        return;
    }
    if (figure->band == LEGEND_NONE || figure->kind == BAND_CPU)
        return;

    struct name_total *total = totals_at(draft->lists[TILE_TOTALS], figure->name);
    *(figure_is_tick(figure) ? &total->ticks : &total->bars) += figure->begins;
    if (figure->kind == BAND_PLOT)
        keep_value(builder, (struct latest_value){figure->band, figure->row, figure->from_ns,
                                                  figure_value(figure)});
    if (figure->from_ns < draft->head.from_ns)
        draft_add_overhang(draft,
                           (struct overhang){figure->from_ns, figure->to_ns, figure->band,
                                             figure->row, figure->name, figure->kind,
                                             figure->kind == BAND_PLOT ? figure_value(figure) : 0});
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
    struct figures_sink sink = {builder, on_advance, on_figure, on_arrow};
    uint64_t leaves = pyramid_count(source->pyramid, 0);

    builder->source = *source;
    builder->due_events = LEAF_EVENTS;
    builder->position_ns = source_end_of(source, leaves);
    builder->totals = POOL_ARRAY(&builder->pool, struct name_total);
    builder->values = POOL_ARRAY(&builder->pool, struct latest_value);
    builder->value_slots = POOL_ARRAY(&builder->pool, uint32_t);
    draft_start(&builder->draft, builder->position_ns, 0);
    restore(builder, leaves);
    builder->figures = source_replay(source, leaves, INT64_MAX, &sink, error);
    if (!builder->figures)
        g_clear_pointer(&builder, builder_close);
    return builder;
}

void builder_close(struct builder *builder)
{
    figures_close(builder->figures);
    draft_clear(&builder->draft);
    pool_clear(&builder->pool);
    g_free(builder);
}

bool builder_step(struct builder *builder, enum replay_status *status, char error[TRACE_ERROR_SIZE])
{
    struct figures *figures = builder->figures;

    *status = replay_step(figures->replay, STEP_EVENTS);
    struct trace_summary summary = builder_reading(builder);
    int64_t reached_ns = figures->now_ns;

    if (*status == REPLAY_DONE)
        reached_ns = MAX(reached_ns, summary.end_ns + 1);
    else if (*status == REPLAY_CAUGHT_UP)
        reached_ns = MAX(reached_ns, MIN(summary.position_ns, summary.end_ns));
    if (!can_show(reached_ns, error))
        return false;
    if (reached_ns > figures->now_ns &&
        (*status == REPLAY_DONE || reached_ns - builder->draft.head.from_ns > LEAF_NS))
        seal(builder, reached_ns);
    figures_relabel(figures);
    builder->position_ns = MAX(builder->position_ns, reached_ns);
    return !*builder->error || trace_fail(error, "%s", builder->error);
}

int64_t builder_position(const struct builder *builder)
{
    return builder->position_ns;
}

bool builder_is_paused(const struct builder *builder)
{
    return builder->figures->paused;
}

int64_t builder_reach(const struct builder *builder)
{
    return builder->draft.lists[TILE_OVERHANGS]->len ? builder->draft.head.reach_ns : INT64_MAX;
}

struct open_spans {
    struct figures *figures;
    GArray *totals;
};

static void on_open_figure(void *context, const struct figure *figure)
{
    const struct open_spans *open = context;

    if (figure->kind == BAND_SPAN)
        add_span(open->figures, open->totals, figure);
}

GArray *builder_totals(struct builder *builder)
{
    struct open_spans open = {builder->figures, g_array_copy(builder->totals)};
    GArray *recent = builder->draft.lists[TILE_TOTALS];

    for (uint32_t name = 0; name < recent->len; name++)
        total_add(totals_at(open.totals, name), totals_at(recent, name));
    figures_peek(builder->figures, builder->position_ns,
                 &(struct figures_sink){.context = &open, .figure = on_open_figure});
    return open.totals;
}

GArray *builder_values(const struct builder *builder)
{
    return g_array_copy(builder->values);
}
