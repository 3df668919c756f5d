#include "export/projections/files.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "export/common/labels.h"
#include "export/common/sink.h"

enum { CALLS_AN_OBJECT = 4, NO_SERIAL = -1 };

struct log {
    struct sink *sink;
    int64_t pe;
    int64_t brackets;
    int64_t serial, source, bytes; /* Of the entry's cause. */
    int64_t *counters;
    uint32_t counter_count;
};

#define LINE(log, type, ...)                                                                       \
    (sink_unsigned((log)->sink, type), SINK_NUMBERS((log)->sink, ' ', __VA_ARGS__))

static void forget_cause(struct log *log)
{
    log->serial = NO_SERIAL;
    log->source = log->pe;
    log->bytes = 0;
}

/* The reader counts the characters of a note in the encoding of its locale, so notes are ASCII. */
static void write_note(struct log *log, const char *text)
{
    g_autofree char *line = label_line(text);
    g_autoptr(GString) ascii = g_string_new(NULL);

    for (const char *at = line; *at; at = g_utf8_next_char(at)) {
        gunichar code = g_utf8_get_char(at);

        g_string_append_printf(ascii,
                               code < 128      ? "%c"
                               : code > 0xffff ? "\\U%08x"
                                               : "\\u%04x",
                               code);
    }
    sink_printf(log->sink, " %zu %s", ascii->len, ascii->str);
}

/* The reader knows no exponents. */
static void write_decimal(struct log *log, double value)
{
    int decimals = value == floor(value) ? 0 : CLAMP(14 - (int)floor(log10(fabs(value))), 1, 290);

    sink_printf(log->sink, " %.*f", decimals, value);
}

static void write_line(struct log *log, const struct record *record, int64_t time)
{
    enum record_type type = record->type;
    int64_t id = record->id, value = record->value.i;

    switch (type) {
    case SENT:
        LINE(log, type, CALLS_AN_OBJECT, id, time, record->serial & INT32_MAX, log->pe, value, 0);
        break;
    case ENTRY_BEGINS:
    case ENTRY_ENDS:
        LINE(log, type, CALLS_AN_OBJECT, id, time, log->serial, log->source, log->bytes, 0);
        if (type == ENTRY_BEGINS)
            SINK_NUMBERS(log->sink, ' ', (int32_t)value, 0);
        else
            forget_cause(log);
        sink_numbers(log->sink, ' ', log->counters, log->counter_count);
        break;
    case INTERRUPTION_BEGINS:
    case INTERRUPTION_ENDS:
        LINE(log, type, time, 0, log->pe);
        break;
    case TRACING_ON:
    case TRACING_OFF:
        LINE(log, type, time);
        break;
    case INSTANT:
        LINE(log, type, id, time, 0, log->pe);
        break;
    case USER_INTEGER:
    case MEMORY:
    case PHASE_ENDS:
        LINE(log, type, type == PHASE_ENDS ? id : value, time);
        break;
    case NOTE:
    case NOTE_OVER:
        LINE(log, type, time);
        if (type == NOTE_OVER)
            SINK_NUMBERS(log->sink, ' ', value / 1000, 0);
        write_note(log, (const char *)(record + 1));
        break;
    case STATISTIC:
        LINE(log, type, time, -1);
        write_decimal(log, record->value.f);
        SINK_NUMBERS(log->sink, ' ', log->pe, id);
        break;
    case BRACKET:
        log->brackets = (log->brackets + 1) & INT32_MAX;
        LINE(log, type, id, record->serial / 1000, log->brackets, log->pe, value);
        sink_text(log->sink, "\n");
        /* fall through */
    case BRACKET_BEGINS:
    case BRACKET_ENDS:
        LINE(log, type, id, time, type == BRACKET ? log->brackets : 0, log->pe, value);
        break;
    default:
        LINE(log, type, time, log->pe);
    }
    sink_text(log->sink, "\n");
}

/* Takes the row's records from `next` on, and returns the first of another row. */
static const struct spool_record *write_log(struct projections *projections, struct row *row,
                                            const struct spool_record *next)
{
    const struct export *export = projections->export;
    g_autofree char *suffix = g_strdup_printf(".%" PRIu32 ".log", row->position);
    int64_t *counters = g_new0(int64_t, projections->counters.count);
    struct log log = {.sink = sink_open(export->output, suffix),
                      .pe = row->position,
                      .counters = counters,
                      .counter_count = projections->counters.count};

    forget_cause(&log);
    sink_printf(log.sink, "PROJECTIONS-RECORD %" PRIu64 "\n%d 0\n", *(uint64_t *)row->own + 2,
                RUN_BEGINS);
    for (; next && next->group == row->index; next = spool_next(projections->export->spool)) {
        const struct record *record = (const void *)next->data;

        if (record->type == READING) {
            counters[record->id] = record->value.i;
        } else if (record->type == CAUSE) {
            log.serial = record->serial & INT32_MAX;
            log.source = record->source->position;
            log.bytes = record->value.i;
        } else {
            write_line(&log, record, next->time / 1000);
        }
    }
    sink_printf(log.sink, "%d %" PRId64 "\n", RUN_ENDS, export->last_ns / 1000);
    sink_close(log.sink);
    g_free(counters);
    return next;
}

/* Quoted names have no escapes, and the reader looks for the end of an open parenthesis. */
static char *quotable(const char *text)
{
    g_autofree char *line = g_strdelimit(label_line(text), "\"", '\'');

    return g_strconcat(line, strchr(line, '(') && !strchr(line, ')') ? ")" : "", NULL);
}

/* "Class::method(arguments)" is an entry of the chare "Class". Returns the chare's number. */
static uint32_t split_entry(const char *name, struct dictionary *chares, const char **method)
{
    const char *colons = g_strrstr_len(name, (gssize)strcspn(name, "("), "::");
    g_autofree char *chare = colons ? g_strndup(name, colons - name) : g_strdup("program");

    *method = colons ? colons + 2 : name;
    return dictionary_number(chares, chare);
}

static void write_entries(struct projections *projections, struct sink *sink)
{
    const struct dictionary *entries = &projections->entries;
    struct dictionary chares = {0};
    const char *method;

    for (uint32_t i = 0; i < entries->count; i++)
        split_entry(dictionary_text(entries, i), &chares, &method);
    sink_printf(sink,
                "TOTAL_CHARES %" PRIu32 "\nTOTAL_EPS %" PRIu32 "\nTOTAL_MSGS 1\nTOTAL_PSEUDOS 0\n"
                "TOTAL_EVENTS %" PRIu32 "\n",
                chares.count, entries->count, projections->events.count);
    for (uint32_t i = 0; i < chares.count; i++) {
        g_autofree char *name = quotable(dictionary_text(&chares, i));

        sink_printf(sink, "CHARE %" PRIu32 " \"%s\" 1\n", i, name);
    }
    for (uint32_t i = 0; i < entries->count; i++) {
        uint32_t chare = split_entry(dictionary_text(entries, i), &chares, &method);
        g_autofree char *name = quotable(method);

        sink_printf(sink, "ENTRY CHARE %" PRIu32 " \"%s\" %" PRIu32 " 0\n", i, name, chare);
    }
    dictionary_clear(&chares);
}

static void write_names(struct sink *sink, const char *keyword, const struct dictionary *names,
                        char blank)
{
    for (uint32_t i = 0; i < names->count; i++) {
        g_autofree char *name = g_strdelimit(label_line(dictionary_text(names, i)), " ", blank);

        sink_printf(sink, "%s %" PRIu32 " %s\n", keyword, i, name);
    }
}

static void write_summary(struct projections *projections)
{
    const struct export *export = projections->export;
    const struct cr_trace_process *first =
        ((struct row *)export->rows.arranged->pdata[0])->group->process;
    g_autofree char *host = quotable(first->stream->host), *command = quotable(first->command);
    struct sink *sink = sink_open(export->output, ".sts");
    struct tm date = export_date(export, false);
    char when[32];

    sink_printf(sink, "PROJECTIONS_ID\nVERSION 11.0\nTOTAL_PHASES %" PRIu32 "\n",
                MAX(projections->phases, 1));
    if (projections->counters.count > 0)
        sink_printf(sink, "TOTAL_PAPI_EVENTS %" PRIu32 "\n", projections->counters.count);
    write_names(sink, "PAPI_EVENT", &projections->counters, '_');
    strftime(when, sizeof(when), "%Y-%m-%dT%H:%M:%SZ", &date);
    sink_printf(sink,
                "MACHINE \"corering\"\nPROCESSORS %u\nHOSTNAME \"%s\"\nCOMMANDLINE \"%s\"\n"
                "TIMESTAMP %s\n",
                export->rows.all->len, host, command, when);
    write_entries(projections, sink);
    sink_printf(sink, "MESSAGE 0 0\nTOTAL_STATS %" PRIu32 "\n", projections->statistics.count);
    write_names(sink, "EVENT", &projections->events, ' ');
    write_names(sink, "STAT", &projections->statistics, ' ');
    sink_text(sink, "END\n");
    sink_close(sink);

    sink = sink_open(export->output, ".projrc");
    sink_printf(sink, "RC_GLOBAL_START_TIME 0\nRC_GLOBAL_END_TIME %" PRId64 "\n",
                export->last_ns / 1000);
    sink_close(sink);
}

void projections_write(struct projections *projections)
{
    const GPtrArray *rows = projections->export->rows.all;
    const struct spool_record *next = spool_next(projections->export->spool);

    for (guint i = 0; i < rows->len && output_is_sound(projections->export->output); i++)
        next = write_log(projections, rows->pdata[i], next);
    write_summary(projections);
}
