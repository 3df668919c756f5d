/* The Common Trace Format 1.8: every event as it was recorded, in one stream. */
#include <inttypes.h>
#include <string.h>

#include "export/common/labels.h"
#include "export/common/sink.h"
#include "export/exporter.h"

#define MAGIC 0xc1fc1fc1u

enum { PACKET_BYTES = 256 << 10, PACKET_HEADER_BYTES = 48 };

struct ctf {
    struct export *export;
    struct sink *metadata, *stream;
    GHashTable *classes; /* Their ids plus one, by kind and number of arguments. */
    GString *packet;     /* Its events. */
    int64_t begin_ns, end_ns;
    uint64_t discarded;
    bool has_packets;
};

/* A leading underscore keeps a field's name apart from the keywords. Readers drop it. */
static const char preamble[] =
    "/* CTF 1.8 */\n\n"
    "typealias integer { size = 8; align = 8; signed = false; } := uint8_t;\n"
    "typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
    "typealias integer { size = 32; align = 8; signed = true; } := int32_t;\n"
    "typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"
    "typealias integer { size = 64; align = 8; signed = true; } := int64_t;\n"
    "typealias integer { size = 64; align = 8; signed = false; base = 16; } := address_t;\n"
    "typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := double_t;\n\n"
    "trace {\n"
    "    major = 1;\n"
    "    minor = 8;\n"
    "    byte_order = le;\n"
    "    packet.header := struct { uint32_t magic; uint32_t stream_id; };\n"
    "};\n\n"
    "env {\n"
    "    tracer_name = \"corering\";\n"
    "    tracer_version = \"" CORERING_VERSION "\";\n"
    "};\n\n";

static const char stream_class[] =
    "typealias integer {\n"
    "    size = 64; align = 8; signed = false; map = clock.corering.value;\n"
    "} := timestamp_t;\n\n"
    "stream {\n"
    "    id = 0;\n"
    "    packet.context := struct {\n"
    "        timestamp_t timestamp_begin;\n"
    "        timestamp_t timestamp_end;\n"
    "        uint64_t content_size;\n"
    "        uint64_t packet_size;\n"
    "        uint64_t events_discarded;\n"
    "    };\n"
    "    event.header := struct { uint32_t id; timestamp_t timestamp; };\n"
    "    event.context := struct {\n"
    "        string _name;\n"
    "        string _host;\n"
    "        int32_t _rank;\n"
    "        string _procname;\n"
    "        int32_t _pid;\n"
    "        int32_t _tid;\n"
    "        int32_t _cpu;\n"
    "        uint64_t _track;\n"
    "        enum : uint8_t { recorded = 0, truncated = 1, clipped = 2 } _origin;\n"
    "    };\n"
    "};\n";

static void declare_string(struct ctf *ctf, const char *text)
{
    g_autofree char *line = label_line(text);

    sink_text(ctf->metadata, "\"");
    for (const char *at = line; *at; at++) {
        if (*at == '"' || *at == '\\')
            sink_text(ctf->metadata, "\\");
        sink_write(ctf->metadata, at, 1);
    }
    sink_text(ctf->metadata, "\"");
}

static void declare_type(struct ctf *ctf, const struct cr_trace_field *field)
{
    const char *type = field->type == CR_TRACE_TEXT      ? "string"
                       : field->type == CR_TRACE_FLOAT   ? "double_t"
                       : field->type == CR_TRACE_ADDRESS ? "address_t"
                       : field->type == CR_TRACE_UINT    ? "uint64_t"
                                                         : "int64_t";

    if (field->label_count == 0 || (field->type != CR_TRACE_INT && field->type != CR_TRACE_UINT)) {
        sink_text(ctf->metadata, type);
        return;
    }
    sink_printf(ctf->metadata, "enum : %s {", type);
    for (uint32_t i = 0; i < field->label_count; i++) {
        sink_text(ctf->metadata, i > 0 ? ", " : " ");
        declare_string(ctf, field->labels[i].text);
        sink_printf(ctf->metadata, field->type == CR_TRACE_INT ? " = %" PRId64 : " = %" PRIu64,
                    field->labels[i].value);
    }
    sink_text(ctf->metadata, " }");
}

static void declare_class(struct ctf *ctf, const struct cr_trace_event *event, uint32_t id)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    sink_text(ctf->metadata, "\nevent {\n    name = ");
    declare_string(ctf, event->kind->name);
    sink_printf(ctf->metadata, ";\n    id = %" PRIu32 ";\n    stream_id = 0;\n", id);
    sink_text(ctf->metadata, "    fields := struct {\n");
    for (unsigned i = 0; i < event->arg_count; i++) {
        GString *name = g_string_new(event->kind->fields[i].name);

        g_strcanon(name->str, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
        /* With their underscore, these three are keywords after all. */
        if (g_strv_contains((const char *[]){"", "Bool", "Complex", "Imaginary", NULL}, name->str))
            g_string_append_c(name, '_');
        while (g_hash_table_contains(taken, name->str))
            g_string_append_c(name, '_');
        sink_text(ctf->metadata, "        ");
        declare_type(ctf, &event->kind->fields[i]);
        sink_printf(ctf->metadata, " _%s;\n", name->str);
        g_hash_table_add(taken, g_string_free(name, FALSE));
    }
    sink_text(ctf->metadata, "    };\n};\n");
}

/* A clipped begin has fewer arguments than its kind, and so a class of its own. */
static uint32_t class_of(struct ctf *ctf, const struct cr_trace_event *event)
{
    void *key = (char *)event->kind + event->arg_count;
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(ctf->classes, key));

    if (id == 0) {
        id = g_hash_table_size(ctf->classes) + 1;
        g_hash_table_insert(ctf->classes, key, GUINT_TO_POINTER(id));
        declare_class(ctf, event, id - 1);
    }
    return id - 1;
}

static void write_packet(struct ctf *ctf)
{
    uint64_t bits = 8 * (PACKET_HEADER_BYTES + ctf->packet->len);
    uint64_t context[] = {ctf->begin_ns, ctf->end_ns, bits, bits, ctf->discarded};

    sink_little_endian(ctf->stream, MAGIC, 4);
    sink_little_endian(ctf->stream, 0, 4);
    for (size_t i = 0; i < G_N_ELEMENTS(context); i++)
        sink_little_endian(ctf->stream, context[i], 8);
    sink_write(ctf->stream, ctf->packet->str, ctf->packet->len);
    g_string_truncate(ctf->packet, 0);
    ctf->has_packets = true;
}

static void put_number(struct ctf *ctf, uint64_t number, gssize size)
{
    number = GUINT64_TO_LE(number);
    g_string_append_len(ctf->packet, (const char *)&number, size);
}

static void put_text(struct ctf *ctf, const char *text)
{
    g_autofree char *mended = g_utf8_validate(text, -1, NULL) ? NULL : label_utf8(text);

    /* For an empty string, babeltrace2 2.0 shows that of some earlier event. */
    text = mended ? mended : *text ? text : " ";
    g_string_append_len(ctf->packet, text, (gssize)strlen(text) + 1);
}

static void write_event(void *self, const struct cr_trace_event *event)
{
    struct ctf *ctf = self;
    const struct cr_trace_process *process = event->thread->process;
    bool is_loss = event->type == CR_TRACE_DROPPED;

    /* Readers place a loss between the ends of two packets, so it gets one of its own. */
    if (is_loss && (ctf->packet->len > 0 || !ctf->has_packets))
        write_packet(ctf);
    ctf->end_ns = MAX(ctf->end_ns, event->time_ns);
    if (ctf->packet->len == 0)
        ctf->begin_ns = ctf->end_ns;

    put_number(ctf, class_of(ctf, event), 4);
    put_number(ctf, ctf->end_ns, 8);
    put_text(ctf, event->name->text);
    put_text(ctf, process->stream->host);
    put_number(ctf, process->rank, 4);
    put_text(ctf, event->thread->name);
    put_number(ctf, process->pid, 4);
    put_number(ctf, event->thread->tid, 4);
    put_number(ctf, event->cpu, 4);
    put_number(ctf, event->track, 8);
    put_number(ctf,
               event->flags & CR_TRACE_TRUNCATED ? 1
               : event->flags & CR_TRACE_CLIPPED ? 2
                                                 : 0,
               1);
    for (unsigned i = 0; i < event->arg_count; i++) {
        if (event->kind->fields[i].type == CR_TRACE_TEXT)
            put_text(ctf, event->args[i].text);
        else
            put_number(ctf, event->args[i].u, 8);
    }
    ctf->discarded += is_loss ? event->args[0].u : 0;
    if (is_loss || ctf->packet->len >= PACKET_BYTES)
        write_packet(ctf);
}

static void start(void *self)
{
    struct ctf *ctf = self;
    struct export *export = ctf->export;
    int64_t origin_ns = MAX(export->start_realtime_ns, 0);

    ctf->metadata = sink_open(export->output, "metadata");
    ctf->stream = sink_open(export->output, "events");
    ctf->classes = POOL_TABLE(&export->pool, NULL);
    ctf->packet = g_string_new(NULL);
    sink_text(ctf->metadata, preamble);
    sink_printf(ctf->metadata,
                "clock {\n    name = corering;\n    freq = 1000000000;\n    absolute = true;\n"
                "    offset_s = %" PRId64 ";\n    offset = %" PRId64 ";\n};\n\n",
                origin_ns / 1000000000, origin_ns % 1000000000);
    sink_text(ctf->metadata, stream_class);
}

static void finish(void *self)
{
    struct ctf *ctf = self;

    if (ctf->packet->len > 0 || !ctf->has_packets)
        write_packet(ctf);
    sink_close(ctf->metadata);
    sink_close(ctf->stream);
}

const struct exporter ctf_exporter = {
    .name = "ctf",
    .purpose = "Trace Compass, babeltrace2 (a new folder)",
    .layout = OUTPUT_FOLDER,
    .main_file = "",
    .viewer = "Trace Compass",
    .viewer_events = 100000000,
    .state_size = sizeof(struct ctf),
    .start = start,
    .raw = write_event,
    .finish = finish,
};
