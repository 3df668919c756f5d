#include "viewer/inside.h"

#include <inttypes.h>

#include "analysis/json.h"
#include "viewer/flame.h"

enum { SET, RESET, FIRST_COUNTER }; /* The arguments of a reading. */
enum { MAX_FRAMES = 1000, STEP_EVENTS = 1 << 12, MOST_STEPS_TO_FIRST_READING = 64 };

/* A span's first reading of the PAPI counters follows its begin, and its last precedes its end. */
struct readings {
    int64_t begin_ns;
    uint32_t depth;
    const struct trace_kind *kind; /* Of the first, or NULL. */
    union trace_arg first[TRACE_MAX_FIELDS];
    bool is_over;
    json_t *rises;
};

static void put_rises(struct readings *readings, const struct trace_event *event)
{
    for (uint32_t i = FIRST_COUNTER; i < event->arg_count; i++) {
        const struct trace_field *field = &event->kind->fields[i];
        const union trace_arg first = readings->first[i], last = event->args[i];

        json_object_set_new(readings->rises, field->name,
                            field->type == TRACE_FLOAT
                                ? json_sprintf("%.15g", last.f - first.f)
                                : json_sprintf("%" PRId64, (int64_t)(last.u - first.u)));
    }
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct readings *readings = context;
    const struct replay_span *span = &thread->stack[thread->depth];
    const bool is_own = thread->depth == readings->depth && span->name == event->name &&
                        span->entered_ns == readings->begin_ns;

    if (readings->is_over)
        return;
    if (event->type != TRACE_COUNTERS) {
        readings->is_over = !readings->kind && event->time_ns > readings->begin_ns;
    } else if (!readings->kind && is_own) {
        readings->kind = event->kind;
        memcpy(readings->first, event->args, event->arg_count * sizeof(*event->args));
    } else if (readings->kind && (event->kind != readings->kind || event->args[RESET].u ||
                                  event->args[SET].u != readings->first[SET].u)) {
        readings->is_over = true;
        json_object_clear(readings->rises);
    } else if (is_own) {
        put_rises(readings, event);
    }
}

static json_t *measure_counters(const char *directory, const struct replay_options *how,
                                uint32_t depth, char error[TRACE_ERROR_SIZE])
{
    struct replay *replay = replay_open(directory, how, error);

    if (!replay)
        return NULL;

    struct readings readings = {how->selection->from_ns, depth, .rises = json_object()};
    replay_add(replay, &(struct replay_consumer){
                           &readings, REPLAY_BIT(TRACE_COUNTERS) | REPLAY_BIT(TRACE_BEGIN),
                           .event = on_event});
    for (uint64_t steps = 0;
         !readings.is_over && (readings.kind || steps < MOST_STEPS_TO_FIRST_READING); steps++) {
        if (replay_step(replay, STEP_EVENTS) != REPLAY_MORE)
            break;
    }
    replay_close(replay);
    return readings.rises;
}

static void select_row(struct selection *selection, const json_t *row)
{
    const struct trace_stream stream = {.host = string_at(row, "host")};
    const struct trace_process process = {.stream = &stream, .pid = (int32_t)sum_at(row, "pid")};

    selection_keep_thread(
        selection, &(struct trace_thread){.process = &process, .tid = (int32_t)sum_at(row, "tid")});
}

json_t *inside_measure(struct summary *summary, uint32_t band_id, const struct replay_options *how,
                       char error[TRACE_ERROR_SIZE])
{
    const struct source *source = summary_source(summary);
    const struct band band = legend_band_at(source->legend, band_id);
    json_auto_t *row = legend_row_at(source->legend, band.row);
    struct selection selection = {how->selection->from_ns, how->selection->to_ns, .has_to = true};
    struct flame_query query = {FLAME_SAMPLES, *how, .max_frames = MAX_FRAMES};

    select_row(&selection, row);
    query.replay.selection = &selection;
    query.replay.name_owners = legend_name_owners(source->legend);

    const bool has_sampler = summary_status(summary).has_sampler;
    json_auto_t *counters =
        measure_counters(source->directory, &query.replay, band.detail + 1, error);
    json_auto_t *samples =
        counters && has_sampler ? flame_build(source->directory, &query, error) : NULL;

    selection_clear(&selection);
    json_object_del(samples, "workers");
    return counters && (samples || !has_sampler)
               ? json_pack("{sO sO*}", "counters", counters, "samples", samples)
               : NULL;
}
