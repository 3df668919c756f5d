#include "viewer/inspect.h"

#include <inttypes.h>

#include "analysis/json.h"

enum { STEP_EVENTS = 1 << 12, MAX_STEPS = 8 * LEAF_EVENTS / STEP_EVENTS };

struct inspection {
    const struct source *source;
    struct summary_status status;
    int64_t later_ns; /* How long after the times it may have been recorded. */
    struct shape wanted;
    struct shape found; /* Its pointers are of no use. */
    bool is_found;
    const char *kind;
    bool truncated;
    bool awaits_end_event;
    /* The last event that began something on the wanted lane and did not end before the times. */
    int64_t begin_ns;
    json_t *begin_fields;
    json_t *fields;
    struct shapes *shapes;
};

static json_t *describe_value(const struct trace_field *field, union trace_arg arg)
{
    const char *label = trace_field_label(field, arg.i);

    switch (field->type) {
    case TRACE_TEXT:
        return text_to_json(arg.text);
    case TRACE_FLOAT:
        return json_sprintf("%.15g", arg.f);
    case TRACE_ADDRESS:
        return json_sprintf("0x%" PRIx64, arg.u);
    case TRACE_TIME:
        return arg.i == TRACE_NO_TIME ? json_string("unknown")
                                      : json_sprintf("%.9f s", (double)arg.i / 1e9);
    case TRACE_UINT:
        return label ? text_to_json(label) : json_sprintf("%" PRIu64, arg.u);
    default:
        return label ? text_to_json(label) : json_sprintf("%" PRId64, arg.i);
    }
}

static void add_fields(json_t *fields, const struct trace_event *event)
{
    for (uint32_t i = 0; i < event->arg_count; i++) {
        const struct trace_field *field = &event->kind->fields[i];

        json_object_set_new(fields, field->name, describe_value(field, event->args[i]));
    }
    if (event->cpu >= 0 && !(event->flags & (TRACE_CLIPPED | TRACE_TRUNCATED)) &&
        !json_object_get(fields, "cpu"))
        json_object_set_new(fields, "cpu", json_sprintf("%" PRId32, event->cpu));
}

static void on_shape(void *context, const struct shape *shape)
{
    struct inspection *inspection = context;
    const struct shape *wanted = &inspection->wanted;

    if (inspection->is_found || shape->lane != wanted->lane || shape->name != wanted->name ||
        shape->from_ns >= wanted->to_ns || MAX(shape->to_ns, shape->from_ns + 1) <= wanted->from_ns)
        return;
    inspection->is_found = true;
    inspection->found = *shape;
    inspection->awaits_end_event = shape->span && shape->ends;
    inspection->kind = g_intern_string(shape->event                       ? shape->event->kind->name
                                       : !shape->span                     ? "state"
                                       : shape->span->role == REPLAY_TASK ? "task"
                                                                          : "span");
    if (shape->event)
        add_fields(inspection->fields, shape->event);
    if (inspection->begin_fields) {
        json_object_update(inspection->fields, inspection->begin_fields);
        if (!shape->begins)
            inspection->found.from_ns = inspection->begin_ns;
    }
}

/* Comes after the shapes' own consumer, so an end follows its shape. */
static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct inspection *inspection = context;
    bool is_state = event->type == TRACE_STATE && event->name->length > 0;
    bool begins = is_state || event->type == TRACE_BEGIN || event->type == TRACE_TRACK_RUN ||
                  event->type == TRACE_TRACK_RESUME;

    if (inspection->awaits_end_event && !begins && event->type != TRACE_STATE) {
        inspection->awaits_end_event = false;
        inspection->truncated = event->flags & TRACE_TRUNCATED;
        if (shapes_name(inspection->shapes, event->name) == inspection->wanted.name)
            add_fields(inspection->fields, event);
    }
    if (inspection->is_found || !begins || event->flags & TRACE_PARKED ||
        event->time_ns >= inspection->wanted.to_ns ||
        shapes_lane(inspection->shapes, thread, is_state) != inspection->wanted.lane)
        return;
    json_decref(inspection->begin_fields);
    inspection->begin_fields = json_object();
    inspection->begin_ns = event->flags & TRACE_CLIPPED ? event->begin_ns : event->time_ns;
    add_fields(inspection->begin_fields, event);
}

static void scan(struct shapes *shapes, int64_t to_ns, const bool *enough)
{
    enum replay_status status = REPLAY_MORE;

    for (int steps = MAX_STEPS; steps > 0 && status == REPLAY_MORE && !*enough; steps--)
        status = replay_step(shapes->replay, STEP_EVENTS);
    shapes_cut(shapes, status == REPLAY_DONE ? to_ns : shapes->now_ns + 1);
    shapes_close(shapes);
}

/* Looks for the wanted shape at these times, and reads on up to until_ns for its end. */
static bool look(struct inspection *inspection, int64_t from_ns, int64_t to_ns, int64_t until_ns)
{
    struct shapes_sink sink = {.context = inspection, .shape = on_shape};
    char error[TRACE_ERROR_SIZE];

    inspection->wanted.from_ns = from_ns;
    inspection->wanted.to_ns = to_ns;
    inspection->is_found = inspection->awaits_end_event = false;
    g_clear_pointer(&inspection->begin_fields, json_decref);
    inspection->shapes =
        shapes_open(inspection->source->directory, inspection->source->legend, from_ns,
                    MAX(to_ns, until_ns), inspection->later_ns, &sink, error);
    if (!inspection->shapes)
        return false;
    replay_add(inspection->shapes->replay,
               &(struct replay_consumer){
                   .context = inspection,
                   .types = REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END) |
                            REPLAY_BIT(TRACE_STATE) | REPLAY_BIT(TRACE_TRACK_RUN) |
                            REPLAY_BIT(TRACE_TRACK_RESUME) | REPLAY_BIT(TRACE_TRACK_SUSPEND) |
                            REPLAY_BIT(TRACE_TRACK_FINISH),
                   .event = on_event,
               });
    scan(inspection->shapes, MAX(to_ns, until_ns), &inspection->is_found);
    return inspection->is_found;
}

/* The unfinished leaf, which has no tile, ends with the trace. */
static int64_t end_of_leaf(const struct source *source, const struct summary_status *status,
                           uint64_t leaf)
{
    return leaf < pyramid_count(source->pyramid, 0) ? source_end_of(source, leaf + 1)
                                                    : status->end_ns;
}

static bool has_end_on_lane(const struct tile *tile, const void *lane)
{
    TILE_EACH (struct tile_cells, cells, tile, TILE_CELLS) {
        if (cells->lane == *(const uint32_t *)lane)
            return cells->has_end;
    }
    return false;
}

/* Whatever ends next on its lane is the shape itself. Returns false if that is not known. */
static bool find_end(struct inspection *inspection, uint64_t leaf)
{
    const struct source *source = inspection->source;

    if (!pyramid_search(source->pyramid, &leaf, false, has_end_on_lane, &inspection->wanted.lane))
        leaf = MAX(leaf, pyramid_count(source->pyramid, 0));
    if (leaf > pyramid_count(source->pyramid, 0))
        return false;

    /* It is certain to be open just before that leaf. */
    int64_t from_ns = source_end_of(source, leaf) - 1;
    return look(inspection, from_ns, from_ns + 1,
                end_of_leaf(source, &inspection->status, leaf) + 1) &&
           inspection->found.ends;
}

/* The end of the last leaf, from this one on, that has overhangs at the wanted times; or 0. */
static int64_t last_reaching_end(const struct inspection *inspection, uint64_t leaf)
{
    const struct shape *wanted = &inspection->wanted;
    struct tile_head head;
    int64_t end_ns = 0;

    if (inspection->status.tail_reach_ns < wanted->to_ns)
        return inspection->status.end_ns;
    for (; pyramid_head(inspection->source->pyramid, (struct place){0, leaf}, &head); leaf++) {
        if (tile_overhangs_reach(&head, wanted->from_ns, wanted->to_ns))
            end_ns = head.to_ns;
    }
    return end_ns;
}

static json_t *describe(struct inspection *inspection, int64_t from_ns, int64_t to_ns)
{
    const struct source *source = inspection->source;
    uint64_t leaf = pyramid_leaf_at(source->pyramid, to_ns - 1);

    /* One nanosecond into the next leaf, so that an end at this one's edge counts. */
    if (!look(inspection, from_ns, to_ns, end_of_leaf(source, &inspection->status, leaf) + 1)) {
        inspection->later_ns = last_reaching_end(inspection, leaf + 1) - to_ns;
        if (inspection->later_ns <= 0 || !look(inspection, from_ns, to_ns, 0))
            return NULL;
    }

    struct shape shape = inspection->found;
    if (!shape.ends && find_end(inspection, leaf + 1)) {
        shape.ends = true;
        shape.to_ns = inspection->found.to_ns;
    }

    bool truncated = inspection->truncated;
    if (!shape.begins && shape.kind == LANE_SPAN && shape.from_ns >= inspection->status.first_ns)
        look(inspection, shape.from_ns, shape.from_ns + 1, 0); /* For all of its begin's fields. */
    return json_pack("{si si so sI so* sb sO}", "lane", (int)shape.lane, "name", (int)shape.name,
                     "kind", text_to_json(inspection->kind), "begin_ns", (json_int_t)shape.from_ns,
                     "end_ns", shape.ends ? json_integer(shape.to_ns) : NULL, "truncated",
                     truncated, "fields", inspection->fields);
}

json_t *inspect_detail(struct summary *summary, uint32_t lane, uint32_t name, int64_t from_ns,
                       int64_t to_ns)
{
    struct inspection inspection = {
        .source = summary_source(summary),
        .status = summary_status(summary),
        .wanted = {.lane = lane, .name = name},
        .fields = json_object(),
    };
    json_t *answer = json_pack("{so*}", "found", describe(&inspection, from_ns, to_ns));

    json_decref(inspection.fields);
    json_decref(inspection.begin_fields);
    return answer;
}

struct search {
    bool names[LEGEND_MAX_NAMES];
    int64_t time_ns;
    bool backward;
    bool is_found;
    struct shape best;
};

static bool has_wanted_name(const struct tile *tile, const void *context)
{
    const struct search *search = context;

    TILE_EACH (struct name_total, total, tile, TILE_TOTALS) {
        if (total->begins && search->names[total->name])
            return true;
    }
    return false;
}

static void on_candidate(void *context, const struct shape *shape)
{
    struct search *search = context;
    int direction = search->backward ? -1 : 1;

    if (search->names[shape->name] && shape->begins && shape->lane != LEGEND_NONE &&
        direction * (shape->from_ns - search->time_ns) > 0 &&
        (!search->is_found || direction * (shape->from_ns - search->best.from_ns) < 0)) {
        search->is_found = true;
        search->best = *shape;
    }
}

static void search_leaf(struct summary *summary, struct search *search, uint64_t leaf)
{
    const struct source *source = summary_source(summary);
    struct summary_status status = summary_status(summary);
    int64_t from_ns = source_end_of(source, leaf), to_ns = end_of_leaf(source, &status, leaf);
    struct shapes_sink sink = {.context = search, .shape = on_candidate};
    char error[TRACE_ERROR_SIZE];
    const bool never = false;

    if (from_ns >= to_ns)
        return;

    struct shapes *shapes =
        shapes_open(source->directory, source->legend, from_ns, to_ns, 0, &sink, error);
    if (shapes)
        scan(shapes, to_ns, &never);
}

static void match_names(struct legend *legend, const char *text, bool *names)
{
    g_autofree char *wanted = g_utf8_strdown(text, -1);

    for (uint32_t name = legend_size(legend).names; name-- > 0;) {
        g_autofree char *lower = g_utf8_strdown(legend_text(legend, name), -1);

        names[name] = strstr(lower, wanted) != NULL;
    }
}

json_t *inspect_find(struct summary *summary, const char *text, int64_t time_ns, bool backward)
{
    const struct source *source = summary_source(summary);
    struct search search = {.time_ns = time_ns, .backward = backward};
    uint64_t tail = pyramid_count(source->pyramid, 0);
    uint64_t leaf = MIN(pyramid_leaf_at(source->pyramid, time_ns), tail);

    match_names(source->legend, text, search.names);
    search_leaf(summary, &search, leaf);
    if (!search.is_found && leaf != (backward ? 0 : tail)) {
        leaf += backward ? -1 : 1;
        if (pyramid_search(source->pyramid, &leaf, backward, has_wanted_name, &search))
            search_leaf(summary, &search, leaf);
        else if (!backward)
            search_leaf(summary, &search, tail);
    }
    if (!search.is_found)
        return json_object();
    return inspect_detail(summary, search.best.lane, search.best.name, search.best.from_ns,
                          search.best.from_ns + 1);
}
