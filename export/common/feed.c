#include "export/common/feed.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "export/common/bands.h"

#define EDGE_FLAGS (CR_TRACE_TRUNCATED | CR_TRACE_CLIPPED)
#define LATEST_NS (INT64_C(1) << 53) /* Viewers hold times as doubles. */

struct feed {
    struct export export;
    const struct exporter *exporter;
    void *self;
    struct bands *bands;
    GHashTable *readings; /* The last value of each PAPI counter, by row and series. */
    uint64_t cpu_states;
};

struct tm export_date(const struct export *export, bool local)
{
    time_t seconds = export->start_realtime_ns / 1000000000;
    struct tm date = {.tm_mday = 1};

    (local ? localtime_r : gmtime_r)(&seconds, &date);
    return date;
}

static void reach(struct feed *feed, struct row *row, int64_t time_ns)
{
    row->group->last_ns = MAX(row->group->last_ns, time_ns);
    feed->export.last_ns = MAX(feed->export.last_ns, time_ns);
}

static struct row *announce(struct feed *feed, struct row *row)
{
    if (feed->exporter->add_row)
        feed->exporter->add_row(feed->self, row);
    return row;
}

static inline void tell_changed(struct feed *feed, struct row *row, int64_t time_ns)
{
    reach(feed, row, time_ns);
    if (feed->exporter->changed && (row->kind == ROW_THREAD || !feed->exporter->shows_intervals))
        feed->exporter->changed(feed->self, row, time_ns);
}

/* `edge` is NULL on a band. */
static inline void open_frame(struct feed *feed, struct row *row, const struct cr_trace_name *name,
                              const struct cr_trace_edge *edge, int64_t time_ns,
                              const struct cr_trace_event *event)
{
    struct frame *frame = row_push(row);

    frame->name = name;
    frame->track = edge ? edge->track : 0;
    frame->role = edge ? edge->role : CR_ROLE_PLAIN;
    frame->task = frame->role == CR_ROLE_TASK ? row->depth : frame[-1].task;
    frame->flags = event ? event->flags & EDGE_FLAGS : 0;
    frame->self_ns = frame->mark = 0;
    if (feed->exporter->open)
        feed->exporter->open(feed->self, row, time_ns, event);
    tell_changed(feed, row, time_ns);
}

static inline void close_frame(struct feed *feed, struct row *row, int64_t time_ns,
                               const struct cr_trace_event *event)
{
    if (!row || row->depth == 0)
        return;
    row_top(row)->flags = event ? event->flags & EDGE_FLAGS : 0;
    if (feed->exporter->close)
        feed->exporter->close(feed->self, row, time_ns, event);
    row->depth--;
    tell_changed(feed, row, time_ns);
}

static struct row *add_row(struct feed *feed, const struct cr_trace_event *event)
{
    struct row *row =
        rows_add(&feed->export.rows, ROW_THREAD, event->thread->process, event->thread);
    /* A thread that is not selected may still have a supplied time that is. */
    bool is_absent = event->activity == CR_TRACE_UNCLASSIFIED;

    row->activity = event->activity;
    tell_changed(feed, announce(feed, row),
                 is_absent ? CLAMP(event->start_ns, 0, event->time_ns) : event->time_ns);
    return row;
}

/* Notes what the event says of its row. Returns NULL for a row that the format leaves out. */
static inline struct row *row_of(struct feed *feed, const struct cr_trace_event *event)
{
    struct row *row = rows_find(&feed->export.rows, event->thread);

    if (!row && event->thread->process->pid == 0 && !feed->exporter->shows_collector)
        return NULL;
    row = row ?: add_row(feed, event);
    if (event->cpu >= 0)
        row->cpu = event->cpu;
    feed->export.serial = event->serial;
    return row;
}

/* Ends what the band shows, and starts `name` unless it is NULL. */
static void change_band(struct feed *feed, struct row **band, enum row_kind kind,
                        const struct row *owner, const struct cr_trace_name *name, int64_t time_ns)
{
    close_frame(feed, *band, time_ns, NULL);
    if (!name)
        return;
    if (!*band)
        *band = announce(feed, rows_add(&feed->export.rows, kind, owner->group->process,
                                        kind == ROW_PHASES ? NULL : owner->thread));
    open_frame(feed, *band, name, NULL, time_ns, NULL);
}

static void set_state(struct feed *feed, struct row *row, const struct cr_trace_name *state,
                      int64_t time_ns)
{
    row->state = state;
    if (feed->exporter->shows_course)
        change_band(feed, &row->states, ROW_STATES, row, state, time_ns);
    tell_changed(feed, row, time_ns);
}

static void set_phase(struct feed *feed, struct row *row, const struct cr_trace_event *event)
{
    /* The selection has had a gap, which the phase before does not cover. */
    if (event->flags & CR_TRACE_WINDOW)
        close_frame(feed, row->group->phases, row->group->phases ? row->group->last_ns : 0, NULL);
    change_band(feed, &row->group->phases, ROW_PHASES, row, event->name, event->time_ns);
}

/* A value that the format would turn into 0, or cannot hold, also goes to a series with a unit that
 * fits. One such series covers six powers of ten. */
static void add_scaled_gauge(struct feed *feed, struct row *row, struct point point)
{
    double size = fabs(point.value.f), step = feed->exporter->gauge_step;

    if (!isnormal(size) || (size >= step / 2 && size < step * 0x1p63))
        return;

    int exponent = 6 * (int)floor(log10(size) / 6) - 3;
    g_autofree char *name = g_strdup_printf("%s / 1e%d", point.name, exponent);
    point.series = export_series(&feed->export, name, "gauge");
    point.name = dictionary_text(&feed->export.series, point.series);
    point.value.f /= pow(10, exponent);
    feed->exporter->point(feed->self, row, &point);
}

static struct point point_of(struct feed *feed, enum point_kind kind, const char *name,
                             int64_t time_ns, union cr_trace_arg value)
{
    static const char *const kinds[] = {
        [POINT_COUNTER] = "counter", [POINT_GAUGE] = "gauge", [POINT_HARDWARE] = "PAPI"};
    uint32_t series = export_series(&feed->export, name, kinds[kind]);

    return (struct point){kind, dictionary_text(&feed->export.series, series), series, time_ns,
                          .value = value};
}

static void pass_point(struct feed *feed, struct row *row, const struct point *point)
{
    feed->exporter->point(feed->self, row, point);
    if (point->kind == POINT_GAUGE && feed->exporter->gauge_step)
        add_scaled_gauge(feed, row, *point);
}

static void take_value(struct feed *feed, struct row *row, const struct cr_trace_event *event)
{
    const char *name = event->name->text;
    bool has_time = event->arg_count > 1 && event->kind->fields[1].type == CR_TRACE_TIME;
    struct point point =
        point_of(feed, event->type == CR_TRACE_GAUGE ? POINT_GAUGE : POINT_COUNTER, name,
                 has_time ? export_time(&feed->export, event, 1) : event->time_ns, event->args[0]);

    point.of_process =
        strcmp(name, "memory_in_use") == 0 || strcmp(name, "max_resident_bytes") == 0;
    feed->export.last_ns = MAX(feed->export.last_ns, point.time_ns);
    pass_point(feed, row, &point);
}

static void take_reading(struct feed *feed, struct row *row, const struct cr_trace_event *event)
{
    for (unsigned i = 2; i < event->arg_count; i++) {
        const struct cr_trace_field *field = &event->kind->fields[i];

        if (field->type != CR_TRACE_UINT && field->type != CR_TRACE_INT &&
            field->type != CR_TRACE_FLOAT)
            continue;

        /* An sde counter may be signed or a double, which no format takes as a hardware count. */
        enum point_kind kind = field->type == CR_TRACE_UINT  ? POINT_HARDWARE
                               : field->type == CR_TRACE_INT ? POINT_COUNTER
                                                             : POINT_GAUGE;
        struct point point = point_of(feed, kind, field->name, event->time_ns, event->args[i]);
        if (kind == POINT_HARDWARE) {
            void *key = export_pair(row->index, point.series), *before;

            if (event->args[1].u) /* It has just been reset. */
                point.increase = point.value.u;
            else if (g_hash_table_lookup_extended(feed->readings, key, NULL, &before))
                point.increase = point.value.u - MIN(point.value.u, GPOINTER_TO_SIZE(before));
            g_hash_table_insert(feed->readings, key, GSIZE_TO_POINTER(point.value.u));
        }
        pass_point(feed, row, &point);
    }
}

static void take_correction(struct feed *feed, struct row *row, const struct cr_trace_event *event)
{
    struct cr_trace_event moved = *event;

    moved.time_ns = export_time(&feed->export, event, 0);
    feed->export.last_ns = MAX(feed->export.last_ns, moved.time_ns);
    if (feed->exporter->event)
        feed->exporter->event(feed->self, row, &moved);
}

static void set_cpu_state(struct feed *feed, struct row *row, const struct cr_trace_event *event)
{
    const struct cr_trace_name *state = event->args[0].u ? event->name : NULL;

    if (!feed->exporter->shows_course ||
        (row->cpu_states && row_top(row->cpu_states)->name == state))
        return;
    feed->cpu_states++;
    change_band(feed, &row->cpu_states, ROW_CPU_STATES, row, state, event->time_ns);
}

/* Returns false if the exporter takes it as an event. */
static bool take_special(struct feed *feed, struct row *row, const struct cr_trace_event *event)
{
    const struct exporter *exporter = feed->exporter;

    switch (event->type) {
    case CR_TRACE_COUNTER:
    case CR_TRACE_GAUGE:
    case CR_TRACE_COUNTERS:
        if (exporter->point)
            (event->type == CR_TRACE_COUNTERS ? take_reading : take_value)(feed, row, event);
        return exporter->point;
    case CR_TRACE_INTERVAL:
        if (!exporter->shows_intervals && !(event->flags & CR_TRACE_GPU && event->args[0].u))
            return false;
        bands_add(feed->bands, row, event);
        return true;
    case CR_TRACE_CORRECTION:
        take_correction(feed, row, event);
        return true;
    case CR_TRACE_STATE:
        set_state(feed, row, event->name->length ? event->name : NULL, event->time_ns);
        return exporter->shows_course;
    case CR_TRACE_CPU_STATE:
        set_cpu_state(feed, row, event);
        return true;
    case CR_TRACE_PHASE:
        if (exporter->shows_course)
            set_phase(feed, row, event);
        return exporter->shows_course;
    default:
        return false;
    }
}

static void on_event(void *context, const struct cr_trace_event *event)
{
    struct feed *feed = context;
    struct row *row = event->type == CR_TRACE_THREAD_EXIT || event->type == CR_TRACE_CLOCK
                          ? NULL
                          : row_of(feed, event);

    if (!row)
        return;
    if (!take_special(feed, row, event) && feed->exporter->event)
        feed->exporter->event(feed->self, row, event);
    reach(feed, row, event->time_ns);
}

static void on_sample(void *context, const struct cr_trace_event *event,
                      const struct cr_trace_call *call, int64_t period_ns)
{
    struct feed *feed = context;
    struct row *row = row_of(feed, event);

    if (!row)
        return;
    feed->exporter->stack_sample(feed->self, row,
                                 &(struct stack_sample){call, event->time_ns, period_ns});
    reach(feed, row, event->time_ns);
}

static inline struct row *row_of_edge(struct feed *feed, const struct cr_trace_edge *edge)
{
    return edge->event ? row_of(feed, edge->event) : rows_find(&feed->export.rows, edge->thread);
}

static void on_open(void *feed, const struct cr_trace_edge *edge)
{
    struct row *row = row_of_edge(feed, edge);

    if (row)
        open_frame(feed, row, edge->name, edge, edge->time_ns, edge->event);
}

static void on_close(void *feed, const struct cr_trace_edge *edge)
{
    struct row *row = row_of_edge(feed, edge);

    if (!row || row->depth == 0)
        return;
    row_top(row)->self_ns = edge->self_ns;
    close_frame(feed, row, edge->time_ns, edge->event);
}

static void on_activity(void *context, const struct cr_trace_thread *thread, int64_t time_ns,
                        enum cr_trace_activity activity, const struct cr_trace_name *state)
{
    struct feed *feed = context;
    struct row *row = rows_find(&feed->export.rows, thread);

    if (!row)
        return;
    row->activity = activity;
    if (state != row->state)
        set_state(feed, row, state, time_ns);
    else
        tell_changed(feed, row, time_ns);
}

static void on_message(void *context, const struct cr_trace_message *message)
{
    struct feed *feed = context;
    struct row *from = rows_find(&feed->export.rows, message->from->thread);
    struct row *to = rows_find(&feed->export.rows, message->to->thread);

    if (from && to)
        feed->exporter->message(feed->self, from, to, message);
}

static void on_raw_event(void *context, const struct cr_trace_event *event)
{
    struct feed *feed = context;

    feed->exporter->raw(feed->self, event);
}

static struct cr_visitor visitor_of(struct feed *feed)
{
    struct cr_visitor visitor = {sizeof visitor, feed, .event = on_raw_event};

    if (feed->exporter->raw)
        return visitor;
    visitor.open = on_open;
    visitor.close = on_close;
    visitor.event = on_event;
    visitor.activity = on_activity;
    visitor.message = feed->exporter->message ? on_message : NULL;
    visitor.sample = feed->exporter->stack_sample ? on_sample : NULL;
    return visitor;
}

struct feed *feed_start(const struct exporter *exporter, const char *trace,
                        const char *const *options, struct output *output,
                        char error[CR_READ_ERROR_SIZE])
{
    struct feed *feed = g_new0(struct feed, 1);

    feed->exporter = exporter;

    const struct cr_visitor visitor = visitor_of(feed);
    struct cr_reader *reader = cr_read_visit(trace, &visitor, options, error);
    if (!reader) {
        g_free(feed);
        return NULL;
    }

    const struct cr_summary *summary = cr_read_summary(reader);
    feed->export = (struct export){
        .output = output,
        .reader = reader,
        .start_realtime_ns = summary->epoch_ns,
        .from_ns = summary->from_ns,
        .to_ns = MIN(summary->until_ns, LATEST_NS),
    };
    if (summary->copied_streams)
        output_warn(output, "a host's folder is a copy of another, so its events appear twice");

    struct pool *pool = &feed->export.pool;
    POOL_OWN(pool, reader, cr_read_close);
    rows_init(&feed->export.rows, pool, exporter->row_size);
    feed->export.spool = POOL_OWN(pool, spool_new(output), spool_free);
    feed->bands = bands_new(&feed->export);
    feed->readings = POOL_TABLE(pool, NULL);
    feed->self = pool_own(pool, g_malloc0(exporter->state_size), g_free);
    *(struct export **)feed->self = &feed->export;
    if (exporter->start)
        exporter->start(feed->self);
    return feed;
}

struct cr_reader *feed_reader(const struct feed *feed)
{
    return feed->export.reader;
}

uint64_t feed_cpu_states(const struct feed *feed)
{
    return feed->cpu_states;
}

static void show_intervals(struct feed *feed)
{
    for (struct band_item item; bands_next(feed->bands, &item);) {
        if (item.is_new_row)
            announce(feed, item.row);
        item.row->activity = CR_TRACE_WORKING;
        open_frame(feed, item.row, item.event->name, NULL, item.start_ns, item.event);
        row_top(item.row)->self_ns = item.end_ns - item.start_ns;
        item.row->activity = CR_TRACE_UNCLASSIFIED;
        close_frame(feed, item.row, item.end_ns, NULL);
    }
}

/* Most formats cannot say "no threads". */
static void add_placeholder(struct feed *feed)
{
    static const struct cr_trace_stream stream = {.host = "no host"};
    static const struct cr_trace_process process = {
        .stream = &stream, .pid = 1, .rank = -1, .command = "no events"};
    static const struct cr_trace_thread thread = {.process = &process, .tid = 1, .worker = -1};

    announce(feed, rows_add(&feed->export.rows, ROW_THREAD, &process, &thread));
}

void feed_finish(struct feed *feed)
{
    struct rows *rows = &feed->export.rows;

    for (guint i = 0; i < rows->all->len; i++) {
        struct row *row = rows->all->pdata[i];

        while (row->depth > 0)
            close_frame(feed, row, row->group->last_ns, NULL);
    }
    show_intervals(feed);
    bands_free(feed->bands);
    if (rows->all->len == 0)
        add_placeholder(feed);
    rows_arrange(rows);
    feed->exporter->finish(feed->self);
    pool_clear(&feed->export.pool);
    dictionary_clear(&feed->export.series);
    g_free(feed);
}
