#include "viewer/inspect.h"

#include <inttypes.h>

#include "analysis/json.h"

enum { STEP_EVENTS = 1 << 12, MAX_STEPS = 8 * LEAF_EVENTS / STEP_EVENTS };

struct inspection {
    const struct source *source;
    struct summary_status status;
    int64_t later_ns; /* How long after the times it may have been recorded. */
    struct figure wanted;
    struct figure found; /* Its pointers are of no use. */
    bool is_found;
    const char *kind;
    bool truncated;
    bool awaits_end_event;
    /* The last event that began something on the wanted band and did not end before the times. */
    int64_t begin_ns;
    json_t *begin_fields;
    json_t *fields;
    json_t *end_fields;
    struct figures *figures;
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
    for (uint32_t i = 0; i < event->arg_count && event->type != TRACE_CPU_STATE; i++) {
        const struct trace_field *field = &event->kind->fields[i];

        json_object_set_new(fields, field->name, describe_value(field, event->args[i]));
    }
    if (event->cpu >= 0 && !(event->flags & (TRACE_CLIPPED | TRACE_TRUNCATED)) &&
        !json_object_get(fields, "cpu"))
        json_object_set_new(fields, "cpu", json_sprintf("%" PRId32, event->cpu));
}

static void on_figure(void *context, const struct figure *figure)
{
    struct inspection *inspection = context;
    const struct figure *wanted = &inspection->wanted;

    if (inspection->is_found || figure->band != wanted->band ||
        (figure->name != wanted->name && wanted->name != LEGEND_NONE) ||
        figure->from_ns >= wanted->to_ns ||
        MAX(figure->to_ns, figure->from_ns + 1) <= wanted->from_ns)
        return;
    inspection->is_found = true;
    inspection->found = *figure;
    inspection->wanted.name = figure->name;
    inspection->awaits_end_event = figure->span && figure->ends;
    inspection->kind = g_intern_string(figure->event   ? figure->event->kind->name
                                       : !figure->span ? "state"
                                       : figure->span->role == REPLAY_TASK ? "task"
                                                                           : "span");
    if (figure->event)
        add_fields(inspection->fields, figure->event);
    /* An interval is drawn only up to its recording, but it may last longer. */
    if (figure->event && figure->from_ns == trace_event_extent(figure->event).start_ns)
        inspection->found.to_ns = MAX(figure->to_ns, trace_event_extent(figure->event).end_ns);
    if (inspection->begin_fields) {
        json_object_update(inspection->fields, inspection->begin_fields);
        if (!figure->begins)
            inspection->found.from_ns = inspection->begin_ns;
    }
}

/* Comes after the figures' own consumer, so an end follows its figure. */
static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct inspection *inspection = context;
    bool is_state =
        (event->type == TRACE_STATE && event->name->length > 0) || event->type == TRACE_CPU_STATE;
    bool begins = is_state || event->type == TRACE_BEGIN || event->type == TRACE_TRACK_RUN ||
                  event->type == TRACE_TRACK_RESUME;

    if (inspection->awaits_end_event && !begins && event->type != TRACE_STATE) {
        inspection->awaits_end_event = false;
        inspection->truncated = event->flags & TRACE_TRUNCATED;
        if (figures_name(inspection->figures, event->name) == inspection->wanted.name)
            add_fields(inspection->end_fields, event);
    }
    if (inspection->is_found || !begins || event->flags & TRACE_PARKED ||
        event->time_ns >= inspection->wanted.to_ns ||
        figures_band(inspection->figures, thread, event) != inspection->wanted.band)
        return;
    json_decref(inspection->begin_fields);
    inspection->begin_fields = json_object();
    inspection->begin_ns = event->flags & TRACE_CLIPPED ? event->begin_ns : event->time_ns;
    add_fields(inspection->begin_fields, event);
}

void inspect_scan(struct figures *figures, int64_t to_ns, const bool *enough)
{
    enum replay_status status = REPLAY_MORE;

    for (int steps = MAX_STEPS; steps > 0 && status == REPLAY_MORE && !*enough; steps--)
        status = replay_step(figures->replay, STEP_EVENTS);
    figures_cut(figures, status == REPLAY_DONE ? to_ns : figures->now_ns + 1);
    figures_close(figures);
}

/* Looks for the wanted figure at these times, and reads on up to until_ns for its end. */
static bool look(struct inspection *inspection, int64_t from_ns, int64_t to_ns, int64_t until_ns)
{
    struct figures_sink sink = {.context = inspection, .figure = on_figure};
    char error[TRACE_ERROR_SIZE];

    inspection->wanted.from_ns = from_ns;
    inspection->wanted.to_ns = to_ns;
    inspection->is_found = inspection->awaits_end_event = false;
    g_clear_pointer(&inspection->begin_fields, json_decref);
    inspection->figures =
        figures_open(inspection->source->directory, inspection->source->legend, from_ns,
                     MAX(to_ns, until_ns), inspection->later_ns, &sink, error);
    if (!inspection->figures)
        return false;
    replay_add(inspection->figures->replay,
               &(struct replay_consumer){
                   .context = inspection,
                   .types = REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END) |
                            REPLAY_BIT(TRACE_STATE) | REPLAY_BIT(TRACE_CPU_STATE) |
                            REPLAY_BIT(TRACE_TRACK_RUN) | REPLAY_BIT(TRACE_TRACK_RESUME) |
                            REPLAY_BIT(TRACE_TRACK_SUSPEND) | REPLAY_BIT(TRACE_TRACK_FINISH),
                   .event = on_event,
               });
    inspect_scan(inspection->figures, MAX(to_ns, until_ns), &inspection->is_found);
    return inspection->is_found;
}

int64_t inspect_end_of_leaf(const struct source *source, const struct summary_status *status,
                            uint64_t leaf)
{
    return leaf < pyramid_count(source->pyramid, 0) ? source_end_of(source, leaf + 1)
                                                    : status->end_ns;
}

static bool has_end_on_band(const struct tile *tile, const void *band)
{
    TILE_EACH (struct tile_cells, cells, tile, TILE_CELLS) {
        if (cells->band == *(const uint32_t *)band)
            return cells->has_end;
    }
    return false;
}

/* Whatever ends next on its band is the figure itself. Returns false if that is not known. */
static bool find_end(struct inspection *inspection, uint64_t leaf)
{
    const struct source *source = inspection->source;

    if (!pyramid_search(source->pyramid, &leaf, false, has_end_on_band, &inspection->wanted.band))
        leaf = MAX(leaf, pyramid_count(source->pyramid, 0));
    if (leaf > pyramid_count(source->pyramid, 0))
        return false;

    /* It is certain to be open just before that leaf. */
    int64_t from_ns = source_end_of(source, leaf) - 1;
    return look(inspection, from_ns, from_ns + 1,
                inspect_end_of_leaf(source, &inspection->status, leaf) + 1) &&
           inspection->found.ends;
}

/* The end of the last leaf, from this one on, that has overhangs at the wanted times; or 0. */
static int64_t last_reaching_end(const struct inspection *inspection, uint64_t leaf)
{
    const struct figure *wanted = &inspection->wanted;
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

/* A field that both ends have, such as the reading of a counter, shows both values. */
static void join_fields(json_t *fields, json_t *end_fields)
{
    const char *key;
    json_t *last;

    json_object_foreach(end_fields, key, last)
    {
        const json_t *first = json_object_get(fields, key);

        json_object_set_new(
            fields, key,
            !first || json_equal(first, last)
                ? json_incref(last)
                : json_sprintf("%s → %s", json_string_value(first), json_string_value(last)));
    }
}

static json_t *describe(struct inspection *inspection, int64_t from_ns, int64_t to_ns)
{
    const struct source *source = inspection->source;
    uint64_t leaf = pyramid_leaf_at(source->pyramid, to_ns - 1);

    /* One nanosecond into the next leaf, so that an end at this one's edge counts. */
    if (!look(inspection, from_ns, to_ns,
              inspect_end_of_leaf(source, &inspection->status, leaf) + 1)) {
        inspection->later_ns = last_reaching_end(inspection, leaf + 1) - to_ns;
        if (inspection->later_ns <= 0 || !look(inspection, from_ns, to_ns, 0))
            return NULL;
    }

    struct figure figure = inspection->found;
    if (!figure.ends && find_end(inspection, leaf + 1)) {
        figure.ends = true;
        figure.to_ns = inspection->found.to_ns;
    }

    bool truncated = inspection->truncated;
    if (!figure.begins && figure.kind == BAND_SPAN && figure.from_ns >= inspection->status.first_ns)
        look(inspection, figure.from_ns, figure.from_ns + 1,
             0); /* For all of its begin's fields. */
    join_fields(inspection->fields, inspection->end_fields);
    return json_pack("{si si so sI so* sb sO}", "band", (int)figure.band, "name", (int)figure.name,
                     "kind", text_to_json(inspection->kind), "begin_ns", (json_int_t)figure.from_ns,
                     "end_ns", figure.ends ? json_integer(figure.to_ns) : NULL, "truncated",
                     truncated, "fields", inspection->fields);
}

json_t *inspect_detail(struct summary *summary, uint32_t band, uint32_t name, int64_t from_ns,
                       int64_t to_ns)
{
    struct inspection inspection = {
        .source = summary_source(summary),
        .status = summary_status(summary),
        .wanted = {.band = band, .name = name},
        .fields = json_object(),
        .end_fields = json_object(),
    };
    json_t *answer = json_pack("{so*}", "found", describe(&inspection, from_ns, to_ns));

    json_decref(inspection.fields);
    json_decref(inspection.end_fields);
    json_decref(inspection.begin_fields);
    return answer;
}
