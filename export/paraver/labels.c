#include "export/paraver/labels.h"

#include <inttypes.h>

#include "export/common/labels.h"
#include "export/common/sink.h"
#include "export/paraver/extrae.h"

enum { FIRST_OWN_TYPE = 91000000, MAX_REMEMBERED_VALUES = 1 << 19 };

/* The spool's groups are types, its times values, and its order one of these. */
enum entry { TYPE, TYPE_WITH_DECIMALS, VALUE };

struct pcf {
    struct output *output;
    struct spool *spool;
    struct dictionary own_types;
    struct dictionary texts;
    GHashTable *types;
    GHashTable *values; /* Saves spooling a label again. */
};

struct pcf *pcf_new(struct export *export)
{
    struct pcf *pcf = POOL_NEW(&export->pool, struct pcf);

    pcf->output = export->output;
    pcf->spool = POOL_OWN(&export->pool, spool_new(export->output), spool_free);
    pcf->texts.forgetful = true;
    pcf->types = POOL_TABLE(&export->pool, NULL);
    pcf->values = POOL_TABLE(&export->pool, NULL);
    return pcf;
}

static void add(struct pcf *pcf, uint32_t type, int64_t value, enum entry entry, const char *label)
{
    size_t length = strnlen(label, LABEL_MAX_BYTES);

    memcpy(spool_add(pcf->spool, type, value, entry, length + 1), label, length);
}

static void declare(struct pcf *pcf, uint32_t type, enum entry entry, const char *label)
{
    char numbered[32];

    if (!g_hash_table_add(pcf->types, GUINT_TO_POINTER(type)))
        return;
    g_snprintf(numbered, sizeof(numbered), "type %" PRIu32, type);
    add(pcf, type, INT64_MIN, entry, label ?: extrae_type_label(type) ?: numbered);
}

void pcf_declare_type(struct pcf *pcf, uint32_t type, const char *label)
{
    declare(pcf, type, TYPE, label);
}

uint32_t pcf_own_type(struct pcf *pcf, const char *what, const char *name, bool has_decimals)
{
    /* The first byte keeps a field with decimals apart from an integer of the same name. */
    g_autofree char *key =
        g_strconcat(has_decimals ? "." : " ", what, name ? " " : NULL, name, NULL);
    uint32_t type = FIRST_OWN_TYPE + dictionary_number(&pcf->own_types, key);

    declare(pcf, type, has_decimals ? TYPE_WITH_DECIMALS : TYPE, key + 1);
    return type;
}

void pcf_label_value(struct pcf *pcf, uint32_t type, int64_t value, const char *label)
{
    if (g_hash_table_size(pcf->values) > MAX_REMEMBERED_VALUES)
        g_hash_table_remove_all(pcf->values);
    if (value == (int32_t)value && !g_hash_table_add(pcf->values, export_pair(type, value)))
        return;
    pcf_declare_type(pcf, type, NULL);
    add(pcf, type, value, VALUE, label);
}

int64_t pcf_value_of_text(struct pcf *pcf, uint32_t type, const char *text)
{
    int64_t value = (int64_t)dictionary_number(&pcf->texts, text) + 1;

    pcf_label_value(pcf, type, value, text);
    return value;
}

static void write_states(struct sink *sink)
{
    sink_text(sink, "DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\nLOOK_BACK 100\nSPEED 1\n"
                    "FLAG_ICONS ENABLED\nNUM_OF_STATE_COLORS 1000\nYMAX_SCALE 37\n\n\n"
                    "DEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is\n\n\nSTATES\n");
    for (int state = 0; state < EXTRAE_STATE_COUNT; state++) {
        if (extrae_states[state].label)
            sink_printf(sink, "%d %s\n", state, extrae_states[state].label);
    }
    sink_text(sink, "\n\nSTATES_COLOR\n");
    for (int state = 0; state < EXTRAE_STATE_COUNT; state++) {
        const uint8_t *colour = extrae_states[state].colour;

        if (extrae_states[state].label)
            sink_printf(sink, "%d {%d,%d,%d}\n", state, colour[0], colour[1], colour[2]);
    }
}

void pcf_finish(struct pcf *pcf)
{
    struct sink *sink = sink_open(pcf->output, ".pcf");
    bool has_values = false;
    int64_t last_value = 0;

    write_states(sink);
    for (const struct spool_record *record; (record = spool_next(pcf->spool));) {
        g_autofree char *label = label_line(record->data);

        if (record->order != VALUE)
            sink_printf(sink, "\n\nEVENT_TYPE\n0 %" PRIu32 " %s\n%s", record->group, label,
                        record->order == TYPE_WITH_DECIMALS ? "PRECISION 6\n" : "");
        else if (!has_values || record->time != last_value)
            sink_printf(sink, "%s%" PRId64 " %s\n", has_values ? "" : "VALUES\n", record->time,
                        label);
        has_values = record->order == VALUE;
        last_value = record->time;
    }
    sink_close(sink);
    dictionary_clear(&pcf->own_types);
    dictionary_clear(&pcf->texts);
}
