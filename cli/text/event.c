#include "cli/text/event.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analysis/json.h"
#include "libtrace/include/rank.h"
#include "libtrace/include/samples.h"
#include "libtrace/include/text.h"
#include "libtrace/include/wall.h"

struct event_writer {
    const struct trace_reader *reader;
    enum event_format format;
    GHashTable *escaped; /* By address, for text that lives as long as the reader. */
    GString *scratch;
    const struct trace_call *call; /* Of the event being written, if it is a sample. */
    bool by_wall_clock;
    int64_t start_realtime_ns;
};

struct event_writer *event_writer_new(const struct trace_reader *reader, enum event_format format,
                                      bool by_wall_clock)
{
    struct event_writer *writer = g_new(struct event_writer, 1);
    struct trace_summary summary;

    trace_summarize(reader, &summary);
    *writer = (struct event_writer){reader,
                                    format,
                                    g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                    g_string_new(NULL),
                                    NULL,
                                    by_wall_clock,
                                    summary.start_realtime_ns};
    return writer;
}

void event_writer_free(struct event_writer *writer)
{
    g_hash_table_destroy(writer->escaped);
    g_string_free(writer->scratch, TRUE);
    g_free(writer);
}

const char *event_writer_heading(const struct event_writer *writer)
{
#define HEADING "time_ns,host,pid,tid,cpu,kind,name,value,text,rank,worker,track,flags,args,job"
    return writer->format != EVENT_CSV ? ""
           : writer->by_wall_clock     ? HEADING ",time\n"
                                       : HEADING "\n";
}

void event_put_wall_time(enum event_format format, const char *key, int64_t realtime_ns,
                         GString *out, size_t start)
{
    const struct wall_text time = wall_format(realtime_ns, WALL_EXACT);

    if (format == EVENT_TEXT) {
        const size_t blanks = strspn(out->str + start, " ");

        g_string_erase(out, start, blanks + strcspn(out->str + start + blanks, " "));
        g_string_insert(out, start, time.text);
    } else if (format == EVENT_CSV) {
        g_string_append(g_string_append_c(out, ','), time.text);
    } else {
        g_string_append_printf(g_string_truncate(out, out->len - 1), ",\"%s\":\"%s\"}", key,
                               time.text);
    }
}

static char *escape(enum event_format format, const char *text)
{
    if (format != EVENT_JSONL)
        return format == EVENT_CSV ? text_for_csv(text) : text_for_terminal(text);
    json_t *string = text_to_json(text);
    char *encoded = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return encoded;
}

const char *event_escape_once(GHashTable *escaped, enum event_format format, const char *text)
{
    char *known = g_hash_table_lookup(escaped, text);

    if (!known)
        g_hash_table_insert(escaped, (char *)text, known = escape(format, text));
    return known;
}

static const char *lasting(struct event_writer *writer, const char *text)
{
    return event_escape_once(writer->escaped, writer->format, text);
}

static void put_escaped(GString *out, enum event_format format, const char *text)
{
    g_autofree char *escaped = escape(format, text);

    g_string_append(out, escaped);
}

/* Unlike g_string_append_printf(), it does not allocate. For numbers only. */
#define PUT(out, ...)                                                                              \
    do {                                                                                           \
        char short_text[160];                                                                      \
        g_string_append_len(out, short_text,                                                       \
                            snprintf(short_text, sizeof short_text, __VA_ARGS__));                 \
    } while (0)

/* The shortest form that reads back as the same number. JSON has no NaN or infinity. */
static void put_float(GString *out, enum event_format format, double value)
{
    char text[32];

    if (!isfinite(value)) {
        g_string_append(out, format == EVENT_JSONL ? "null"
                             : isnan(value)        ? "NaN"
                             : value > 0           ? "Infinity"
                                                   : "-Infinity");
        return;
    }
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (g_ascii_strtod(text, NULL) == value)
            break;
    }
    g_string_append(out, text);
    if (!strpbrk(text, ".e"))
        g_string_append(out, ".0");
}

static void put_seconds(GString *out, int width, int64_t ns)
{
    char whole[24];

    snprintf(whole, sizeof whole, "%s%" PRId64, ns < 0 ? "-" : "", ABS(ns) / 1000000000);
    PUT(out, "%*s.%09" PRId64, width, whole, ABS(ns) % 1000000000);
}

static void put_arg(GString *out, enum event_format format, const struct trace_field *field,
                    union trace_arg arg)
{
    switch (field->type) {
    case TRACE_FLOAT:
        put_float(out, format, arg.f);
        break;
    case TRACE_TEXT:
        put_escaped(out, format, arg.text);
        break;
    case TRACE_ADDRESS:
        PUT(out, format == EVENT_JSONL ? "\"0x%" PRIx64 "\"" : "0x%" PRIx64, arg.u);
        break;
    case TRACE_UINT:
        PUT(out, "%" PRIu64, arg.u);
        break;
    default:
        if (field->type == TRACE_TIME && arg.i == TRACE_NO_TIME)
            g_string_append(out, format == EVENT_JSONL ? "null" : "unknown");
        else if (field->type == TRACE_TIME && format == EVENT_TEXT)
            put_seconds(out, 0, arg.i);
        else
            PUT(out, "%" PRId64, arg.i);
    }
}

/* "value" and "text" have places of their own in CSV and JSON. */
static int position_of(const struct trace_event *event, const char *field)
{
    int position = trace_field_index(event->kind, field);

    return position < event->arg_count ? position : -1;
}

static void put_named_args(GString *out, const struct trace_event *event, int skip, int skip_too)
{
    for (int i = 0; i < event->arg_count; i++) {
        const struct trace_field *field = &event->kind->fields[i];
        const char *label = trace_field_label(field, event->args[i].i);
        const char *quote = field->type == TRACE_TEXT ? "\"" : "";

        if (i == skip || i == skip_too)
            continue;
        g_string_append_c(out, ' ');
        put_escaped(out, EVENT_TEXT, field->name);
        g_string_append(g_string_append_c(out, '='), quote);
        put_arg(out, EVENT_TEXT, field, event->args[i]);
        g_string_append(out, quote);
        if (label) {
            put_escaped(g_string_append_c(out, '('), EVENT_TEXT, label);
            g_string_append_c(out, ')');
        }
    }
}

static const char *flag_word(const struct trace_event *event)
{
    return event->flags & TRACE_TRUNCATED ? "truncated"
           : event->flags & TRACE_CLIPPED ? "clipped"
                                          : NULL;
}

/* Innermost first, as in the other formats. */
static void put_callers(struct event_writer *writer, GString *out)
{
    for (const struct trace_call *call = writer->call->caller; call; call = call->caller)
        g_string_append(g_string_append(out, " <- "), lasting(writer, call->function->name->text));
}

static void put_csv_stack(struct event_writer *writer, GString *out)
{
    GString *text = g_string_assign(writer->scratch, writer->call->function->name->text);

    for (const struct trace_call *call = writer->call->caller; call; call = call->caller)
        g_string_append(g_string_append(text, " <- "), call->function->name->text);
    put_escaped(out, EVENT_CSV, text->str);
}

static void put_json_stack(struct event_writer *writer, GString *out)
{
    g_string_append(out, ",\"stack\":[");
    for (const struct trace_call *call = writer->call; call; call = call->caller) {
        const struct trace_function *function = call->function;

        g_string_append(g_string_append(out, "{\"function\":"),
                        lasting(writer, function->name->text));
        if (*function->object)
            g_string_append(g_string_append(out, ",\"object\":"),
                            lasting(writer, function->object));
        if (*call->file)
            g_string_append(g_string_append(out, ",\"file\":"), lasting(writer, call->file));
        if (call->line)
            PUT(out, ",\"line\":%" PRIu32, call->line);
        if (call->kind == TRACE_FRAME_INLINED)
            g_string_append(out, ",\"inlined\":true");
        g_string_append(out, call->caller ? "}," : "}]");
    }
}

static void put_text(struct event_writer *writer, const struct trace_event *event, GString *out)
{
    const struct trace_process *process = event->thread->process;
    bool is_span = event->type == TRACE_BEGIN || event->type == TRACE_END;

    put_seconds(out, 4, event->time_ns);
    g_string_append(g_string_append_c(out, ' '), lasting(writer, process->stream->host));
    PUT(out, " %d/%d ", process->pid, event->thread->tid);
    if (process->rank >= 0)
        PUT(out, "%s ", rank_title(process).text);
    if (event->cpu >= 0)
        PUT(out, "cpu %d ", event->cpu);
    else
        g_string_append(out, "cpu - ");
    const char *kind = lasting(writer, event->kind->name);
    g_string_append(out, kind);
    PUT(out, "%*s", MAX(8 - (int)strlen(kind), 1) + (is_span ? 2 * (int)MIN(event->depth, 32) : 0),
        "");
    g_string_append(out, lasting(writer, event->name->text));
    if (writer->call)
        put_callers(writer, out);
    put_named_args(out, event, -1, -1);
    if (event->track && position_of(event, "track") < 0)
        PUT(out, " [track %" PRIu64 "]", event->track);
    if (flag_word(event))
        PUT(out, " [%s]", flag_word(event));
}

static void put_csv(struct event_writer *writer, const struct trace_event *event, GString *out)
{
    const struct trace_process *process = event->thread->process;
    const int own[] = {position_of(event, "value"), position_of(event, "text")};

    PUT(out, "%" PRId64 ",", event->time_ns);
    g_string_append(out, lasting(writer, process->stream->host));
    PUT(out, ",%d,%d,%d,", process->pid, event->thread->tid, event->cpu);
    g_string_append_c(g_string_append(out, lasting(writer, event->kind->name)), ',');
    g_string_append_c(g_string_append(out, lasting(writer, event->name->text)), ',');
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++) {
        if (own[i] >= 0)
            put_arg(out, EVENT_CSV, &event->kind->fields[own[i]], event->args[own[i]]);
        else if (i == 1 && writer->call)
            put_csv_stack(writer, out);
        g_string_append_c(out, ',');
    }
    if (process->rank >= 0)
        PUT(out, "%d", process->rank);
    g_string_append_c(out, ',');
    if (event->thread->worker >= 0)
        PUT(out, "%d", event->thread->worker);
    g_string_append_c(out, ',');
    if (event->track)
        PUT(out, "%" PRIu64, event->track);
    PUT(out, ",%s,", flag_word(event) ?: "");
    put_named_args(g_string_truncate(writer->scratch, 0), event, own[0], own[1]);
    if (writer->scratch->len)
        put_escaped(out, EVENT_CSV, writer->scratch->str + 1);
    g_string_append_c(out, ',');
    if (process->job)
        PUT(out, TRACE_JOB_FORMAT, process->job);
}

static void put_json_args(struct event_writer *writer, const struct trace_event *event,
                          GString *out)
{
    const int own[] = {position_of(event, "value"), position_of(event, "text")};
    const struct trace_field *fields = event->kind->fields;
    GString *labels = g_string_truncate(writer->scratch, 0);
    bool has_others = false;

    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        if (own[i] >= 0)
            put_arg(g_string_append(out, i ? ",\"text\":" : ",\"value\":"), EVENT_JSONL,
                    &fields[own[i]], event->args[own[i]]);
    for (int i = 0; i < event->arg_count; i++) {
        const char *label = trace_field_label(&fields[i], event->args[i].i);

        if (label)
            g_string_append_printf(labels, "%s%s:%s", labels->len ? "," : "",
                                   lasting(writer, fields[i].name), lasting(writer, label));
        if (i == own[0] || i == own[1])
            continue;
        g_string_append(out, has_others ? "," : ",\"args\":{");
        g_string_append_c(g_string_append(out, lasting(writer, fields[i].name)), ':');
        put_arg(out, EVENT_JSONL, &fields[i], event->args[i]);
        has_others = true;
    }
    if (has_others)
        g_string_append_c(out, '}');
    if (labels->len)
        g_string_append_printf(out, ",\"labels\":{%s}", labels->str);
}

/* Integers that a double would round come again as text, in an object of the event's shape. */
static void put_json_exact(struct event_writer *writer, const struct trace_event *event,
                           GString *out)
{
    GString *args = g_string_truncate(writer->scratch, 0);
    size_t start = out->len;

    for (int i = 0; i < event->arg_count; i++) {
        const struct trace_field *field = &event->kind->fields[i];

        if (field->type == TRACE_UINT
                ? is_exact_in_json(event->args[i].u)
                : field->type != TRACE_INT || is_exact_in_json(event->args[i].i))
            continue;

        GString *to =
            i == position_of(event, "value") || i == position_of(event, "text") ? out : args;
        g_string_append_printf(to, ",%s:\"", lasting(writer, field->name));
        put_arg(to, EVENT_JSONL, field, event->args[i]);
        g_string_append_c(to, '"');
    }
    if (args->len)
        g_string_append_printf(out, ",\"args\":{%s}", args->str + 1);
    if (!is_exact_in_json(event->track))
        PUT(out, ",\"track\":\"%" PRIu64 "\"", event->track);
    if (out->len > start)
        g_string_append_c(g_string_insert(out, (gssize)start + 1, "\"exact\":{"), '}');
}

static void put_json(struct event_writer *writer, const struct trace_event *event, GString *out)
{
    const struct trace_process *process = event->thread->process;

    PUT(out, "{\"time_ns\":%" PRId64 ",\"host\":", event->time_ns);
    g_string_append(out, lasting(writer, process->stream->host));
    PUT(out, ",\"pid\":%d,\"tid\":%d,\"cpu\":%d,\"kind\":", process->pid, event->thread->tid,
        event->cpu);
    g_string_append(out, lasting(writer, event->kind->name));
    g_string_append(g_string_append(out, ",\"name\":"), lasting(writer, event->name->text));
    put_json_args(writer, event, out);
    if (writer->call)
        put_json_stack(writer, out);
    if (process->rank >= 0)
        PUT(out, ",\"rank\":%d", process->rank);
    if (process->job)
        PUT(out, ",\"job\":\"" TRACE_JOB_FORMAT "\"", process->job);
    if (event->thread->worker >= 0)
        PUT(out, ",\"worker\":%d", event->thread->worker);
    if (event->track)
        PUT(out, ",\"track\":%" PRIu64, event->track);
    if (flag_word(event))
        PUT(out, ",\"%s\":true", flag_word(event));
    put_json_exact(writer, event, out);
    g_string_append_c(out, '}');
}

/* Replaces the numbers that have a meaning only inside the reader. */
static struct trace_event spell_out(struct event_writer *writer, const struct trace_event *event)
{
    static const struct trace_kind sample = {.name = "sample",
                                             .type = TRACE_SAMPLE,
                                             .field_count = 1,
                                             .fields = {{.name = "period_ns", .type = TRACE_UINT}}};
    struct trace_event shown = *event;

    if (event->type == TRACE_SAMPLE) {
        writer->call = trace_call_at(writer->reader, event->args[0].u);
        shown.kind = &sample;
        shown.args++;
    }
    shown.arg_count--;
    return shown;
}

void event_writer_put(struct event_writer *writer, const struct trace_event *event, GString *out)
{
    const size_t start = out->len;
    struct trace_event spelled;

    writer->call = NULL;
    if (event->type == TRACE_SAMPLE || event->type == TRACE_CPU_STATE) {
        spelled = spell_out(writer, event);
        event = &spelled;
    }
    if (writer->format == EVENT_TEXT)
        put_text(writer, event, out);
    else if (writer->format == EVENT_CSV)
        put_csv(writer, event, out);
    else
        put_json(writer, event, out);
    if (writer->by_wall_clock)
        event_put_wall_time(writer->format, "time",
                            (int64_t)((uint64_t)writer->start_realtime_ns + event->time_ns +
                                      event->thread->process->stream->wall_skew_ns),
                            out, start);
    g_string_append_c(out, '\n');
}
