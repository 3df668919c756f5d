#include "export/aftermath/files.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "export/common/labels.h"
#include "export/common/sink.h"

enum { MAGIC = 0x5654534f, VERSION = 15 };

static void write_prefix(struct sink *sink, enum record_type type, int64_t time_ns,
                         const struct row *row, struct running running)
{
    sink_little_endian(sink, type, 4);
    sink_little_endian(sink, time_ns, 8);
    sink_little_endian(sink, row->position, 4);
    sink_little_endian(
        sink,
        row->thread && row->thread->worker >= 0 ? (uint32_t)row->thread->worker : row->position, 4);
    sink_little_endian(sink, running.function, 8);
    sink_little_endian(sink, running.frame, 8);
}

/* Aftermath looks the other CPU up, so one that is not in the export becomes the row itself. */
static uint32_t other_cpu(struct aftermath *aftermath, const struct row *row,
                          const struct record *record)
{
    const struct row *other = record->other;

    if (record->worker >= 0)
        other =
            g_hash_table_lookup(aftermath->workers, export_pair(row->group->index, record->worker));
    return (other ? other : row)->position;
}

static void write_record(struct aftermath *aftermath, struct sink *sink,
                         const struct spool_record *spooled)
{
    const struct record *record = (const void *)spooled->data;

    if (record->type == GLOBAL) {
        sink_little_endian(sink, GLOBAL, 4);
        sink_little_endian(sink, spooled->time, 8);
        sink_little_endian(sink, record->kind, 4);
        return;
    }

    const struct row *row = aftermath->export->rows.all->pdata[spooled->group - 1];
    write_prefix(sink, record->type, spooled->time, row, record->running);
    if (record->type == TRANSFER || record->type == TASK)
        sink_little_endian(sink, record->kind, 4);
    if (record->type == TRANSFER)
        sink_little_endian(sink, other_cpu(aftermath, row, record), 4);
    /* The end of a state, the size of a transfer, the id of a counter, or a frame. */
    sink_little_endian(sink, record->values[0], 8);
    /* The state, or the frame's NUMA node. */
    if (record->type == STATE || record->type == FRAME_PLACE)
        sink_little_endian(sink, record->kind, 4);
    /* When the data was produced, the counter's value, or the frame's size. */
    if (record->type != STATE && record->type != TASK)
        sink_little_endian(sink, record->values[1], record->type == FRAME_PLACE ? 4 : 8);
    if (record->type == TRANSFER)
        sink_little_endian(sink, record->values[2], 8);
}

static void write_header(struct aftermath *aftermath, struct sink *sink)
{
    struct tm date = export_date(aftermath->export, true);

    sink_little_endian(sink, MAGIC, 4);
    sink_little_endian(sink, VERSION, 4);
    sink_little_endian(sink, date.tm_mday, 1);
    sink_little_endian(sink, date.tm_mon + 1, 1);
    sink_little_endian(sink, date.tm_year + 1900, 2);
    sink_little_endian(sink, date.tm_hour, 1);
    sink_little_endian(sink, date.tm_min, 1);
    for (guint series = 0; series < aftermath->counter_ids->len; series++) {
        g_autofree char *name = label_line(dictionary_text(&aftermath->export->series, series));

        sink_little_endian(sink, COUNTER_NAME, 4);
        sink_little_endian(sink, g_array_index(aftermath->counter_ids, uint64_t, series), 8);
        sink_little_endian(sink, strlen(name), 4);
        sink_text(sink, name);
    }
}

static int32_t numa_node_of(const struct row *row)
{
    int32_t node = cr_read_node(row->group->process->stream, row->cpu);

    return MAX(node, 0);
}

/* The format has no place for the names of functions. */
static void write_names(struct aftermath *aftermath)
{
    struct sink *sink = sink_open(aftermath->export->output, ".names");

    for (guint i = 0; i < aftermath->functions->len; i++) {
        const struct cr_trace_name *name = aftermath->functions->pdata[i];
        g_autofree char *label = name ? label_line(name->text) : NULL;

        if (name)
            sink_printf(sink, "0x%" PRIx64 " %s\n", aftermath_address(name), label);
    }
    sink_close(sink);
}

void aftermath_write(struct aftermath *aftermath)
{
    struct export *export = aftermath->export;
    struct sink *sink = sink_open(export->output, "");

    write_header(aftermath, sink);
    for (guint i = 0; i < export->rows.arranged->len; i++) {
        const struct row *row = export->rows.arranged->pdata[i];

        write_prefix(sink, CPU_PLACE, 0, row, (struct running){0});
        sink_little_endian(sink, numa_node_of(row), 4);
    }
    for (const struct spool_record *record; (record = spool_next(aftermath->export->spool));)
        write_record(aftermath, sink, record);
    sink_close(sink);
    if (export->output->stream < 0)
        write_names(aftermath);
}
