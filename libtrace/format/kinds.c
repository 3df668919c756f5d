#include "libtrace/format/kinds.h"

#include <stdlib.h>
#include <string.h>

#include "libtrace/format/format.h"

enum { LABEL_MARK = '=', MAX_OWN_FIELDS = 6 };

#define MESSAGE_FIELDS                                                                             \
    {                                                                                              \
        "ipeer", "ubytes", "itag", "uchannel", "uid"                                               \
    }

/* Each field is its type's letter and its name. */
static const struct {
    const char *name;
    const char *fields[MAX_OWN_FIELDS];
} types[TRACE_TYPE_COUNT] = {
    [TRACE_OTHER] = {"", {0}},
    [TRACE_BEGIN] = {"begin", {0}},
    [TRACE_END] = {"end", {0}},
    [TRACE_MARK] = {"mark", {0}},
    [TRACE_COUNTER] = {"counter", {"ivalue"}},
    [TRACE_GAUGE] = {"gauge", {"fvalue"}},
    [TRACE_NOTE] = {"note", {"stext"}},
    [TRACE_INTERVAL] = {"interval", {"utrack", "tstart", "tend"}},
    [TRACE_CORRECTION] = {"correction", {"tat"}},
    [TRACE_STATE] = {"state", {0}},
    [TRACE_PHASE] = {"phase", {0}},
    [TRACE_MEASURE_START] = {"measure_start", {0}},
    [TRACE_MEASURE_STOP] = {"measure_stop", {0}},
    [TRACE_TRACK_CREATE] = {"track_create", {"utrack"}},
    [TRACE_TRACK_READY] = {"track_ready", {"utrack"}},
    [TRACE_TRACK_RUN] = {"track_run", {"utrack"}},
    [TRACE_TRACK_SUSPEND] = {"track_suspend", {"utrack"}},
    [TRACE_TRACK_RESUME] = {"track_resume", {"utrack"}},
    [TRACE_TRACK_FINISH] = {"track_finish", {"utrack"}},
    [TRACE_TRACK_DESTROY] = {"track_destroy", {"utrack"}},
    [TRACE_DEPEND] = {"depend", {"ubefore", "uafter"}},
    [TRACE_STEAL] = {"steal", {"utrack", "iworker", "ubytes"}},
    [TRACE_PUSH] = {"push", {"utrack", "iworker", "ubytes"}},
    [TRACE_DATA_READ] = {"data_read", {"aaddress", "ubytes", "iproducer_cpu", "tproduced"}},
    [TRACE_DATA_WRITE] = {"data_write", {"aaddress", "ubytes"}},
    [TRACE_PLACEMENT] = {"placement", {"aaddress", "ubytes", "inode"}},
    [TRACE_FLOW_OUT] = {"flow_out", {"uid"}},
    [TRACE_FLOW_IN] = {"flow_in", {"uid"}},
    [TRACE_SEND] = {"send", MESSAGE_FIELDS},
    [TRACE_MULTICAST] = {"multicast", MESSAGE_FIELDS},
    [TRACE_RECEIVE] = {"receive", MESSAGE_FIELDS},
    [TRACE_COUNTERS] = {"counters", {"uset", "ureset"}},
    [TRACE_NOTICE] = {"notice", {"stext"}},
    [TRACE_DROPPED] = {"dropped", {"uvalue"}},
    [TRACE_WAIT] = {"wait", {"uvalue", "ucount"}},
    [TRACE_PAUSE] = {"pause", {"ureach"}},
    [TRACE_RESUME] = {"resume", {"ureach"}},
    [TRACE_THREAD_EXIT] = {"thread_exit", {"uclean"}},
    [TRACE_CLOCK] = {"clock", {"uround", "tat", "uuncertainty"}},
    [TRACE_SAMPLE] = {"sample", {"ustack", "uperiod_ns"}},
    [TRACE_CPU_STATE] = {"cpu_state", {"ustate"}},
    [TRACE_CPU_USE] = {"cpu_use",
                       {"urunning_ns", "uwaiting_ns", "ukernel_ns", "uminor_faults",
                        "umajor_faults"}},
    [TRACE_SAMPLES_LOST] = {"samples_lost", {"uvalue", "udoubtful_ns"}},
    [TRACE_GAP] = {"gap", {"udropped", "uwaits", "uwait_ns", "uleaves", "uends", "ubegins"}},
    [TRACE_NAME_OFF] = {"name_off", {0}},
    [TRACE_PROCESS_EXIT] = {"process_exit", {"uprocess"}},
    [TRACE_HOLD] = {"hold", {"uregion"}},
    [TRACE_RELEASE] = {"release", {"uregion"}},
};

void kind_put_name(struct bytes *out, const char *name, size_t length)
{
    bytes_put_string(out, name, length);
}

void kind_put_field(struct bytes *out, const char *name, size_t length, char type)
{
    bytes_put_uint(out, type);
    bytes_put_string(out, name, length);
}

void kind_put_label(struct bytes *out, int64_t value, const char *text, size_t length)
{
    bytes_put_uint(out, LABEL_MARK);
    bytes_put_string(out, text, length);
    bytes_put_int(out, value);
}

void kind_put_plain(struct bytes *out, enum trace_type type)
{
    kind_put_name(out, types[type].name, strlen(types[type].name));
    for (int i = 0; i < MAX_OWN_FIELDS && types[type].fields[i]; i++) {
        const char *field = types[type].fields[i];

        kind_put_field(out, field + 1, strlen(field + 1), field[0]);
    }
}

static bool is_of_type(const struct trace_kind *kind, enum trace_type type)
{
    for (unsigned i = 0; i < MAX_OWN_FIELDS && types[type].fields[i]; i++)
        if (i >= kind->field_count || (char)kind->fields[i].type != types[type].fields[i][0])
            return false;
    return strcmp(kind->name, types[type].name) == 0;
}

static void add_label(struct trace_field *field, struct trace_label label)
{
    struct trace_label *labels = (struct trace_label *)field->labels;

    if ((field->label_count & (field->label_count - 1)) == 0)
        labels = must_resize(labels, (2 * field->label_count + 1) * sizeof *labels);
    labels[field->label_count++] = label;
    field->labels = labels;
}

bool kind_parse(struct cursor stored, struct trace_kind *kind)
{
    *kind = (struct trace_kind){.name = cursor_string(&stored, FORMAT_MAX_STRING)};
    while (cursor_has_more(&stored)) {
        int letter = (int)cursor_below(&stored, 128);
        const char *text = cursor_string(&stored, FORMAT_MAX_STRING);

        if (letter == LABEL_MARK && kind->field_count)
            add_label(&kind->fields[kind->field_count - 1],
                      (struct trace_label){cursor_int(&stored), text});
        else if (letter && strchr("iufats", letter) && kind->field_count < TRACE_MAX_FIELDS)
            kind->fields[kind->field_count++] = (struct trace_field){.name = text, .type = letter};
        else
            return false;
    }
    for (enum trace_type type = 0; type < TRACE_TYPE_COUNT; type++)
        if (is_of_type(kind, type))
            kind->type = type;
    return !stored.failed;
}

void kind_free(struct trace_kind *kind)
{
    for (unsigned i = 0; i < kind->field_count; i++)
        free((void *)kind->fields[i].labels);
    kind->field_count = 0;
}

unsigned kind_fields_of_type(const struct trace_kind *kind, enum trace_field_type type)
{
    unsigned bits = 0;

    for (unsigned i = 0; i < kind->field_count; i++)
        bits |= (unsigned)(kind->fields[i].type == type) << i;
    return bits;
}

struct kind_outline kind_outline(struct cursor stored)
{
    struct trace_kind kind;

    kind_parse(stored, &kind);
    struct kind_outline outline = {kind.type, kind.field_count,
                                   kind_fields_of_type(&kind, TRACE_TEXT),
                                   trace_supplied_fields(&kind)};
    kind_free(&kind);
    return outline;
}

int trace_field_index(const struct trace_kind *kind, const char *name)
{
    for (unsigned i = 0; i < kind->field_count; i++)
        if (strcmp(kind->fields[i].name, name) == 0)
            return (int)i;
    return -1;
}

const char *trace_field_label(const struct trace_field *field, int64_t value)
{
    for (uint32_t i = 0; i < field->label_count; i++)
        if (field->labels[i].value == value)
            return field->labels[i].text;
    return NULL;
}
