#include "viewer/figures.h"

#include <string.h>

#include "libtrace/include/gpu.h"
#include "viewer/lineage.h"

#define UNKNOWN (LEGEND_NONE - 1) /* Not looked up yet. */

struct thread {
    uint32_t row;
    uint32_t bands[BAND_SPAN + LEGEND_MAX_DEPTH + 1]; /* By kind, then spans by depth. */
    int64_t last_ns;                                  /* Of its latest event. */
    int64_t unread_ns;                                /* Where its stream last had a gap. */
    int64_t state_ns;
    const struct trace_name *state;
    enum trace_cpu_state cpu_state;
    int64_t cpu_state_ns;
    uint32_t cpu_bands[TRACE_CPU_STATE_COUNT];
    const char *labelled_command;
    int32_t labelled_rank;
    uint32_t labelled_job;
    char labelled_name[sizeof((struct trace_thread){0}.name)];
};

/* A band that depends on more than the thread: a plot by name and kind, or a track by its id. */
struct keyed_band {
    struct record record;
    uint32_t row;
    uint32_t band;
};

static struct thread *add_thread(struct figures *figures, const struct trace_thread *recorded)
{
    struct thread *thread = g_new0(struct thread, 1);

    thread->row = legend_thread_row(figures->legend, recorded, false);
    thread->last_ns = figures->selection.from_ns;
    thread->labelled_rank = INT32_MIN;
    for (size_t i = 0; i < G_N_ELEMENTS(thread->bands); i++)
        thread->bands[i] = UNKNOWN;
    for (size_t i = 0; i < G_N_ELEMENTS(thread->cpu_bands); i++)
        thread->cpu_bands[i] = UNKNOWN;
    return *pointer_at(figures->threads, recorded->index) = thread;
}

static inline struct thread *thread_of(struct figures *figures,
                                       const struct replay_thread *replayed)
{
    uint32_t index = replayed->thread->index;

    if (G_LIKELY(index < figures->threads->len && figures->threads->pdata[index]))
        return figures->threads->pdata[index];
    return add_thread(figures, replayed->thread);
}

inline uint32_t figures_name(struct figures *figures, const struct trace_name *name)
{
    uint32_t *successor = ELEMENT(figures->names, uint32_t, name->index);

    if (G_UNLIKELY(!*successor))
        *successor = 1 + legend_name(figures->legend, name->text, name->activity);
    return *successor - 1;
}

static inline uint32_t band_of(struct figures *figures, struct thread *thread, enum band_kind kind,
                               uint32_t depth)
{
    uint32_t *band = &thread->bands[kind + MIN(depth, LEGEND_MAX_DEPTH)];

    if (G_UNLIKELY(*band == UNKNOWN))
        *band = legend_band(figures->legend, (struct band){thread->row, kind, depth, false});
    return *band;
}

/* Each state has its own, so that a column tells the share of each. */
static uint32_t cpu_band_of(struct figures *figures, struct thread *thread,
                            enum trace_cpu_state state)
{
    uint32_t *band = &thread->cpu_bands[state];

    if (*band == UNKNOWN)
        *band = legend_band(figures->legend, (struct band){thread->row, BAND_CPU, state, false});
    return *band;
}

static enum trace_cpu_state cpu_state_of(const struct trace_event *event)
{
    return event->args[0].u < TRACE_CPU_STATE_COUNT ? event->args[0].u : TRACE_CPU_UNKNOWN;
}

uint32_t figures_band(struct figures *figures, const struct replay_thread *replayed,
                      const struct trace_event *event)
{
    struct thread *thread = thread_of(figures, replayed);

    if (event->type == TRACE_CPU_STATE)
        return cpu_state_of(event) ? cpu_band_of(figures, thread, cpu_state_of(event))
                                   : LEGEND_NONE;
    return event->type == TRACE_STATE ? band_of(figures, thread, BAND_STATE, 0)
                                      : band_of(figures, thread, BAND_SPAN, replayed->depth - 1);
}

static void place_keyed(struct figures *figures, struct figure *figure, uint64_t label)
{
    const struct trace_thread *recorded = figure->thread->thread;
    bool plot = figure->kind == BAND_PLOT;
    bool is_gauge = figure->event->type == TRACE_GAUGE;
    uint64_t owner = plot ? 2ull * recorded->index : 2ull * recorded->process->index + 1;
    uint64_t key = plot ? 2 * label + is_gauge : label;
    struct keyed_band *known = records_find(&figures->bands, owner, key);

    if (!known) {
        uint32_t row = plot ? figure->row
                            : legend_track_row(figures->legend, recorded->process, label,
                                               gpu_title_of(figure->event).text);
        uint32_t band = legend_band(figures->legend,
                                    (struct band){row, figure->kind, plot ? label : 0, is_gauge});

        if (band == LEGEND_NONE)
            return;
        known = records_get(&figures->bands, owner, key);
        known->row = row;
        known->band = band;
    }
    figure->row = known->row;
    figure->band = known->band;
}

static inline void advance(struct figures *figures, int64_t time_ns)
{
    if (time_ns <= figures->now_ns)
        return;
    if (figures->sink.advance)
        figures->sink.advance(figures->sink.context, time_ns);
    figures->now_ns = time_ns;
}

static inline void show_span(struct figures *figures, const struct figures_sink *sink,
                             const struct replay_thread *replayed, const struct replay_span *span,
                             int64_t to_ns, bool ends)
{
    struct thread *thread = thread_of(figures, replayed);
    bool inherited = span->entered_ns == figures->selection.from_ns && span->flags & TRACE_CLIPPED;
    int64_t from_ns = MAX(span->entered_ns, figures->cut_ns);
    struct figure figure = {
        .from_ns = from_ns,
        .to_ns = MAX(to_ns, from_ns),
        .row = thread->row,
        .band = band_of(figures, thread, BAND_SPAN, span - replayed->stack - 1),
        .name = figures_name(figures, span->name),
        .kind = BAND_SPAN,
        .begins = span->entered_ns >= figures->cut_ns && !inherited,
        .ends = ends,
        .thread = replayed,
        .span = span,
    };

    sink->figure(sink->context, &figure);
}

static void show_state(struct figures *figures, const struct figures_sink *sink,
                       const struct replay_thread *replayed, int64_t to_ns, bool ends)
{
    struct thread *thread = thread_of(figures, replayed);

    if (!thread->state)
        return;

    struct figure figure = {
        .from_ns = MAX(thread->state_ns, figures->cut_ns),
        .to_ns = to_ns,
        .row = thread->row,
        .band = band_of(figures, thread, BAND_STATE, 0),
        .name = figures_name(figures, thread->state),
        .kind = BAND_STATE,
        .begins = thread->state_ns >= figures->cut_ns,
        .ends = ends,
        .thread = replayed,
    };
    sink->figure(sink->context, &figure);
}

static void show_cpu_state(struct figures *figures, const struct figures_sink *sink,
                           const struct replay_thread *replayed, int64_t to_ns, bool ends)
{
    static const char *const names[] = {"", "CPU: running", "CPU: pre-empted", "CPU: blocked"};
    struct thread *thread = thread_of(figures, replayed);
    const enum trace_cpu_state state = thread->cpu_state;

    if (state == TRACE_CPU_UNKNOWN)
        return;
    if (!figures->cpu_names[state])
        figures->cpu_names[state] = legend_name(figures->legend, names[state], TRACE_RUNTIME);

    struct figure figure = {
        .from_ns = MAX(thread->cpu_state_ns, figures->cut_ns),
        .row = thread->row,
        .band = cpu_band_of(figures, thread, state),
        .name = figures->cpu_names[state],
        .kind = BAND_CPU,
        .begins = thread->cpu_state_ns >= figures->cut_ns,
        .ends = ends,
        .thread = replayed,
    };
    figure.to_ns = MAX(to_ns, figure.from_ns);
    sink->figure(sink->context, &figure);
}

static void take_sampled(struct figures *figures, struct replay_thread *replayed,
                         const struct trace_event *event)
{
    struct thread *thread = thread_of(figures, replayed);
    const bool is_made_up = event->flags & TRACE_CLIPPED;

    figures->events += !is_made_up;
    if (event->type != TRACE_CPU_STATE)
        return;
    show_cpu_state(figures, &figures->sink, replayed, event->time_ns,
                   !is_made_up || replayed->exited);
    thread->cpu_state = cpu_state_of(event);
    thread->cpu_state_ns = is_made_up ? INT64_MIN : event->time_ns;
}

static inline void on_leave(void *context, struct replay_thread *replayed, struct replay_span *span)
{
    struct figures *figures = context;

    advance(figures, replayed->now_ns);
    if (!(span->flags & TRACE_PARKED) || replayed->now_ns > span->entered_ns)
        show_span(figures, &figures->sink, replayed, span, replayed->now_ns,
                  replayed->now_ns < figures->until_ns || !(span->flags & TRACE_CLIPPED));
}

static void show_event(struct figures *figures, struct replay_thread *replayed,
                       struct thread *thread, const struct trace_event *event)
{
    struct figure figure = {event->time_ns, event->time_ns, thread->row, LEGEND_NONE, 0,
                            BAND_MARK,      true,           true,        replayed,    NULL,
                            event};
    const char *label = event->name->length ? NULL : event->kind->name;
    struct trace_extent extent = trace_event_extent(event);

    /* Nothing had happened after it was recorded. */
    figure.from_ns = CLAMP(extent.start_ns, 0, event->time_ns);
    figure.to_ns = CLAMP(extent.end_ns, 0, event->time_ns);
    if (event->type == TRACE_COUNTER || event->type == TRACE_GAUGE) {
        figure.kind = BAND_PLOT;
    } else if (event->type == TRACE_INTERVAL) {
        figure.kind = BAND_INTERVAL;
    } else if (event->type == TRACE_RESUME && event->flags & TRACE_TRUNCATED) {
        figure.kind = BAND_GAP;
        figure.from_ns = MAX(thread->unread_ns, figures->selection.from_ns);
        label = "the trace could not be read";
    } else if (event->type == TRACE_DROPPED) {
        figure.kind = BAND_GAP;
        figure.from_ns = thread->last_ns;
        label = "events were dropped";
    } else if (event->type == TRACE_WAIT) {
        figure.kind = BAND_INTERVAL;
        figure.from_ns -= (int64_t)MIN(event->args[0].u, (uint64_t)MAX(event->time_ns, 0));
        label = "waiting for the collector";
    }
    figure.name = label ? legend_name(figures->legend, label,
                                      event->type == TRACE_WAIT ? TRACE_WAITING : TRACE_RUNTIME)
                        : figures_name(figures, event->name);
    if (figure.kind == BAND_PLOT)
        place_keyed(figures, &figure, figure.name);
    else if (event->type == TRACE_INTERVAL && event->args[0].u)
        place_keyed(figures, &figure, event->args[0].u);
    if (figure.kind != BAND_PLOT && figure.band == LEGEND_NONE)
        figure.band = band_of(figures, thread, figure.kind, 0);
    figures->sink.figure(figures->sink.context, &figure);
    if (figures->sink.arrow && figure.row != LEGEND_NONE && gpu_is_work(event))
        lineage_take_work(figures->lineage, &figure, &figures->sink);
}

static void on_event(void *context, struct replay_thread *replayed, const struct trace_event *event)
{
    /* These show as the edges of spans, or not at all. */
    const uint64_t undrawn = REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END) |
                             REPLAY_BIT(TRACE_TRACK_RUN) | REPLAY_BIT(TRACE_TRACK_RESUME) |
                             REPLAY_BIT(TRACE_TRACK_SUSPEND) | REPLAY_BIT(TRACE_TRACK_FINISH) |
                             REPLAY_BIT(TRACE_TRACK_DESTROY) | REPLAY_BIT(TRACE_CLOCK);
    struct figures *figures = context;
    struct thread *thread = thread_of(figures, replayed);
    bool recorded = !(event->flags & (TRACE_CLIPPED | TRACE_TRUNCATED));

    if (event->flags & TRACE_DISPLACED) {
        show_event(figures, replayed, thread, event);
        return;
    }
    advance(figures, event->time_ns);
    if (event->type >= TRACE_SAMPLE) {
        take_sampled(figures, replayed, event);
        return;
    }
    if ((event->type == TRACE_PAUSE || event->type == TRACE_RESUME) &&
        event->args[0].u == TRACE_REACH_SESSION)
        figures->paused = event->type == TRACE_PAUSE;
    if (event->type == TRACE_PAUSE && !recorded) {
        thread->unread_ns = event->time_ns;
    } else if (event->type == TRACE_STATE || event->type == TRACE_THREAD_EXIT) {
        show_state(figures, &figures->sink, replayed, event->time_ns, true);
        thread->state = event->type == TRACE_STATE && event->name->length ? event->name : NULL;
        thread->state_ns = recorded ? event->time_ns : INT64_MIN;
    } else if (!(undrawn & REPLAY_BIT(event->type)) && (recorded || event->type == TRACE_RESUME)) {
        show_event(figures, replayed, thread, event);
    }
    if (LINEAGE_TYPES & REPLAY_BIT(event->type) && recorded && figures->sink.arrow &&
        thread->row != LEGEND_NONE)
        lineage_take(figures->lineage, event, thread->row, figures_name(figures, event->name),
                     &figures->sink);
    if (event->type == TRACE_BEGIN && recorded && figures->sink.arrow &&
        thread->row != LEGEND_NONE && gpu_launch_of(event))
        lineage_take_launch(figures->lineage, event, thread->row);
    if (recorded && trace_type_is_event(event->type)) {
        figures->events++;
        thread->last_ns = event->time_ns;
    }
}

static void on_plain_edge(void *context, struct replay_thread *replayed,
                          const struct trace_event *event)
{
    struct figures *figures = context;

    if (event->type == TRACE_END)
        on_leave(figures, replayed, &replayed->stack[replayed->depth]);
    else
        advance(figures, event->time_ns);
    figures->events++;
    thread_of(figures, replayed)->last_ns = event->time_ns;
}

static void on_message(void *context, const struct replay_message *message)
{
    struct figures *figures = context;
    struct arrow arrow = {message->from.time_ns,
                          message->to.time_ns,
                          thread_of(figures, message->from.thread)->row,
                          thread_of(figures, message->to.thread)->row,
                          figures_name(figures, message->from.name),
                          0,
                          ARROW_MESSAGE,
                          MIN(message->from.time_ns, message->to.time_ns)};

    if (arrow.from_row != LEGEND_NONE && arrow.to_row != LEGEND_NONE)
        figures->sink.arrow(figures->sink.context, &arrow);
}

struct figures *figures_open(const char *directory, struct legend *legend, int64_t from_ns,
                             int64_t to_ns, int64_t later_ns, const struct figures_sink *sink,
                             char error[TRACE_ERROR_SIZE])
{
    struct figures *figures = g_new(struct figures, 1);
    bool follow = to_ns == INT64_MAX;

    *figures = (struct figures){
        .now_ns = from_ns,
        .legend = legend,
        .sink = *sink,
        .selection = {.from_ns = from_ns, .to_ns = to_ns - 1, .has_to = !follow},
        .cut_ns = from_ns,
        .until_ns = to_ns - 1,
        .names = ZEROED_ARRAY(uint32_t),
        .threads = g_ptr_array_new_with_free_func(g_free),
        .lineage = lineage_new(),
    };
    records_init(&figures->bands, sizeof(struct keyed_band), g_free);

    struct replay_options options = {.selection = &figures->selection,
                                     .follow = follow,
                                     .name_owners = legend_name_owners(legend),
                                     .with_cpu = true,
                                     .as_recorded = true,
                                     .later_ns = later_ns};
    figures->replay = replay_open(directory, &options, error);
    if (!figures->replay) {
        figures_close(figures);
        return NULL;
    }

    struct trace_summary summary;
    trace_summarize(replay_reader(figures->replay), &summary);
    if (!follow && !summary.complete)
        figures->until_ns = MIN(figures->until_ns, summary.end_ns);
    replay_add(figures->replay, &(struct replay_consumer){
                                    .context = figures,
                                    .types = REPLAY_ALL,
                                    .event = on_event,
                                    .roles = REPLAY_ALL,
                                    .leave = on_leave,
                                    .plain_edge = on_plain_edge,
                                    .message = sink->arrow ? on_message : NULL,
                                });
    return figures;
}

void figures_close(struct figures *figures)
{
    if (!figures)
        return;
    replay_close(figures->replay);
    g_array_unref(figures->names);
    g_ptr_array_unref(figures->threads);
    records_clear(&figures->bands);
    lineage_free(figures->lineage);
    g_free(figures);
}

void figures_peek(struct figures *figures, int64_t time_ns, const struct figures_sink *sink)
{
    for (uint32_t i = 0; i < replay_thread_count(figures->replay); i++) {
        const struct replay_thread *thread = replay_thread_at(figures->replay, i);

        if (!thread)
            continue;
        show_state(figures, sink, thread, time_ns, false);
        show_cpu_state(figures, sink, thread, time_ns, false);
        for (uint32_t depth = 1; thread->selected && depth <= thread->depth; depth++) {
            if (thread->stack[depth].entered_ns < time_ns)
                show_span(figures, sink, thread, &thread->stack[depth], time_ns, false);
        }
    }
}

void figures_cut(struct figures *figures, int64_t time_ns)
{
    figures_peek(figures, time_ns, &figures->sink);
    figures->cut_ns = time_ns;
}

void figures_relabel(struct figures *figures)
{
    for (uint32_t i = 0; i < figures->threads->len; i++) {
        struct thread *thread = figures->threads->pdata[i];
        const struct trace_thread *recorded = trace_thread_at(replay_reader(figures->replay), i);

        if (!thread || (thread->labelled_rank == recorded->process->rank &&
                        thread->labelled_job == recorded->process->shown_job &&
                        thread->labelled_command == recorded->process->command &&
                        strcmp(thread->labelled_name, recorded->name) == 0))
            continue;
        legend_thread_row(figures->legend, recorded, true);
        thread->labelled_command = recorded->process->command;
        thread->labelled_rank = recorded->process->rank;
        thread->labelled_job = recorded->process->shown_job;
        g_strlcpy(thread->labelled_name, recorded->name, sizeof(thread->labelled_name));
    }
}
