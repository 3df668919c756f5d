/* Chrome's trace event format: JSON, with one event a line. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "export/common/labels.h"
#include "export/common/sink.h"
#include "export/common/timeline.h"
#include "libtrace/include/sum.h"

struct chrome {
    struct timeline timeline;
    struct sink *sink;
    bool has_events;
    GHashTable *labels; /* Encoded, by timeline_label_key(). */
    GHashTable *keys;   /* Encoded, by struct cr_trace_field. */
};

/* To free(). */
static char *encode(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_t *string = json_string(valid);
    char *encoded = json_dumps(string, JSON_ENCODE_ANY);

    json_decref(string);
    return encoded;
}

static void write_string(struct chrome *chrome, const char *text)
{
    char *encoded = encode(text);

    sink_text(chrome->sink, encoded);
    free(encoded);
}

static void write_float(struct chrome *chrome, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    g_ascii_dtostr(text, sizeof(text), value);
    if (isfinite(value))
        sink_text(chrome->sink, text);
    else
        write_string(chrome, text);
}

static void begin_event(struct chrome *chrome, const char *phase, const struct row *row)
{
    struct sink *sink = chrome->sink;

    sink_text(sink, chrome->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    chrome->has_events = true;
    sink_text(sink, phase);
    sink_text(sink, "\",\"pid\":");
    sink_unsigned(sink, timeline_pid(&chrome->timeline, row));
    sink_text(sink, ",\"tid\":");
    sink_unsigned(sink, timeline_tid(row));
}

static void write_time(struct chrome *chrome, int64_t time_ns)
{
    char fraction[] = {'.', (char)('0' + time_ns / 100 % 10), (char)('0' + time_ns / 10 % 10),
                       (char)('0' + time_ns % 10)};

    sink_text(chrome->sink, ",\"ts\":");
    sink_signed(chrome->sink, time_ns / 1000);
    sink_write(chrome->sink, fraction, sizeof(fraction));
}

/* Frees `name`. */
static void write_metadata(struct chrome *chrome, const struct row *row, const char *what,
                           char *name)
{
    begin_event(chrome, "M", row);
    sink_printf(chrome->sink, ",\"name\":\"%s\",\"args\":{\"name\":", what);
    write_string(chrome, name);
    sink_text(chrome->sink, "}}");
    g_free(name);
}

static void describe(struct timeline *timeline, const struct row *row, bool with_group)
{
    struct chrome *chrome = (struct chrome *)timeline;

    /* Names may come last, when they are final. */
    if (timeline->export->rows.arranged->len == 0)
        return;
    if (with_group)
        write_metadata(chrome, row, "process_name", row_group_name(row->group));
    write_metadata(chrome, row, "thread_name", row_name(row));
}

static void write_label(struct chrome *chrome, const struct slice *slice)
{
    void *key = GSIZE_TO_POINTER(timeline_label_key(slice));
    char *encoded = key ? g_hash_table_lookup(chrome->labels, key) : NULL;

    if (!encoded) {
        g_autofree char *label = timeline_label(slice);
        char *name = encode(label), *category = encode(timeline_category(slice));

        encoded = g_strconcat(",\"cat\":", category, ",\"name\":", name, NULL);
        g_hash_table_insert(chrome->labels, key, encoded);
        free(name);
        free(category);
    }
    sink_text(chrome->sink, encoded);
}

static void write_argument(struct chrome *chrome, const struct cr_trace_event *event,
                           unsigned index)
{
    const struct cr_trace_field *field = &event->kind->fields[index];
    const char *text = label_argument(event, index);
    union cr_trace_arg value = event->args[index];
    char *key = g_hash_table_lookup(chrome->keys, field);

    if (!key)
        g_hash_table_insert(chrome->keys, (void *)field, key = encode(field->name));
    sink_text(chrome->sink, key);
    sink_text(chrome->sink, ":");
    if (text)
        write_string(chrome, text);
    else if (field->type == CR_TRACE_FLOAT)
        write_float(chrome, value.f);
    else if (field->type == CR_TRACE_ADDRESS)
        sink_printf(chrome->sink, "\"0x%" PRIx64 "\"", value.u);
    else if (field->type == CR_TRACE_UINT && !is_exact_in_json(value.u))
        sink_printf(chrome->sink, "\"%" PRIu64 "\"", value.u);
    else if (field->type == CR_TRACE_INT && !is_exact_in_json(value.i))
        sink_printf(chrome->sink, "\"%" PRId64 "\"", value.i);
    else if (field->type == CR_TRACE_UINT)
        sink_unsigned(chrome->sink, value.u);
    else if (field->type == CR_TRACE_TIME && value.i == CR_TRACE_NO_TIME)
        sink_text(chrome->sink, "\"unknown\"");
    else
        sink_signed(chrome->sink, value.i);
}

static void write_arguments(struct chrome *chrome, const struct slice *slice)
{
    unsigned count = slice->event ? slice->event->arg_count : 0;

    if (count == 0 && !slice->flags)
        return;
    sink_text(chrome->sink, ",\"args\":{");
    if (slice->flags)
        sink_text(chrome->sink,
                  slice->flags & CR_TRACE_TRUNCATED ? "\"truncated\":true" : "\"clipped\":true");
    for (unsigned i = 0; i < count; i++) {
        if (i > 0 || slice->flags)
            sink_text(chrome->sink, ",");
        write_argument(chrome, slice->event, i);
    }
    sink_text(chrome->sink, "}");
}

static void write_slice(struct timeline *timeline, const struct slice *slice)
{
    struct chrome *chrome = (struct chrome *)timeline;
    struct sink *sink = chrome->sink;
    bool is_instant = slice->edge == SLICE_INSTANT;

    /* An arrow cannot hold on to an instant, but to a slice of no length. */
    begin_event(chrome,
                is_instant                   ? (slice->arrow ? "X" : "i")
                : slice->edge == SLICE_BEGIN ? "B"
                                             : "E",
                slice->row);
    write_time(chrome, slice->time_ns);
    if (is_instant)
        sink_text(sink, slice->arrow ? ",\"dur\":0" : ",\"s\":\"t\"");
    if (slice->edge != SLICE_END)
        write_label(chrome, slice);
    if (slice->arrow) {
        sink_text(sink, ",\"bind_id\":");
        sink_unsigned(sink, slice->arrow);
        sink_text(sink, slice->ends_arrow ? ",\"flow_in\":true" : ",\"flow_out\":true");
    }
    write_arguments(chrome, slice);
    sink_text(sink, "}");
}

static void write_point(void *self, struct row *row, const struct point *point)
{
    struct chrome *chrome = self;
    bool is_number = point->kind != POINT_GAUGE || isfinite(point->value.f);

    begin_event(chrome, is_number ? "C" : "i", row);
    write_time(chrome, point->time_ns);
    /* The format's counters belong to a process; the id tells its threads apart. */
    if (!is_number)
        sink_text(chrome->sink, ",\"s\":\"t\",\"cat\":\"gauge\"");
    else if (!point->of_process)
        sink_printf(chrome->sink, ",\"id\":\"%" PRIu32 "\"", timeline_tid(row));
    sink_text(chrome->sink, ",\"name\":");
    write_string(chrome, point->name);
    sink_text(chrome->sink, ",\"args\":{\"value\":");
    if (point->kind == POINT_GAUGE)
        write_float(chrome, point->value.f);
    else
        sink_signed(chrome->sink, point->value.i);
    sink_text(chrome->sink, "}}");
}

static void start(void *self)
{
    struct chrome *chrome = self;
    struct export *export = chrome->timeline.export;

    chrome->timeline.describe = describe;
    chrome->timeline.write = write_slice;
    timeline_init(&chrome->timeline);
    chrome->sink = sink_open(export->output, "");
    chrome->labels = POOL_TABLE(&export->pool, g_free);
    chrome->keys = POOL_TABLE(&export->pool, free);
    sink_text(chrome->sink, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
}

static void finish(void *self)
{
    struct chrome *chrome = self;

    timeline_finish(&chrome->timeline);
    sink_text(chrome->sink, "\n]}\n");
    sink_close(chrome->sink);
}

const struct exporter chrome_exporter = {
    .name = "chrome",
    .purpose = "the Perfetto UI and other JSON viewers (one file)",
    .layout = OUTPUT_TEXT,
    .main_file = ".json",
    .viewer = "a JSON viewer (the perfetto format holds more)",
    .viewer_events = 2000000,
    .state_size = sizeof(struct chrome),
    .start = start,
    .open = timeline_open,
    .close = timeline_close,
    .point = write_point,
    .finish = finish,
    TIMELINE_EXPORTER,
};
