#include "export/paraver/files.h"

#include <inttypes.h>
#include <time.h>

#include "export/common/labels.h"
#include "export/common/sink.h"

enum { MAX_ROWS = 65534, MAX_CPUS = 65534 };

static struct node *node_of(struct paraver *paraver, const struct row *row)
{
    const struct cr_trace_stream *stream = row->group->process->stream;
    struct node *node = ELEMENT(paraver->nodes, struct node, stream->index);

    node->stream = stream;
    return node;
}

struct place paraver_place(struct paraver *paraver, const struct row *row, int32_t cpu)
{
    struct node *node = node_of(paraver, row);

    cpu = cpu < MAX_CPUS ? MAX(cpu, -1) : -1;
    node->cpu_count = MAX(node->cpu_count, (uint32_t)(cpu + 1));
    return (struct place){row, cpu};
}

/* Returns the number of CPUs in all. */
static uint32_t number_nodes(struct paraver *paraver, uint32_t *node_count)
{
    const GPtrArray *rows = paraver->export->rows.all;
    uint32_t cpus = 0;

    for (guint i = 0; i < rows->len; i++)
        paraver_place(paraver, rows->pdata[i], 0);
    for (guint i = 0; i < paraver->nodes->len; i++) {
        struct node *node = &g_array_index(paraver->nodes, struct node, i);

        node->number = node->stream ? ++*node_count : 0;
        node->first_cpu = cpus + 1;
        cpus += node->cpu_count;
    }
    return cpus;
}

static void write_row_names(struct paraver *paraver, uint32_t node_count, uint32_t cpu_count)
{
    const struct rows *rows = &paraver->export->rows;
    struct sink *sink = sink_open(paraver->export->output, ".row");
    g_autoptr(GString) nodes = g_string_new(NULL);
    g_autoptr(GString) tasks = g_string_new(NULL);

    sink_printf(sink, "LEVEL CPU SIZE %" PRIu32 "\n", cpu_count);
    for (guint i = 0; i < paraver->nodes->len; i++) {
        const struct node *node = &g_array_index(paraver->nodes, struct node, i);
        g_autofree char *host = node->stream ? label_line(node->stream->host) : NULL;

        for (uint32_t cpu = 0; cpu < node->cpu_count; cpu++)
            sink_printf(sink, "%" PRIu32 ".%s\n", cpu + 1, host);
        if (host)
            g_string_append_printf(nodes, "%s\n", host);
    }
    sink_printf(sink, "\nLEVEL NODE SIZE %" PRIu32 "\n%s", node_count, nodes->str);
    sink_printf(sink, "\nLEVEL THREAD SIZE %u\n", rows->arranged->len);
    for (guint i = 0; i < rows->arranged->len; i++) {
        const struct row *row = rows->arranged->pdata[i];
        g_autofree char *name = row_name(row), *label = label_line(name);
        g_autofree char *group = row_group_name(row->group), *group_label = label_line(group);

        sink_printf(sink, "THREAD 1.%" PRIu32 ".%" PRIu32 " %s\n", row->group->position + 1,
                    row->group_position + 1, label);
        if (row->group_position == 0)
            g_string_append_printf(tasks, "%s\n", group_label);
    }
    sink_printf(sink, "\nLEVEL TASK SIZE %u\n%s", rows->groups->len, tasks->str);
    sink_close(sink);
}

static void write_header(struct paraver *paraver, struct sink *sink, uint32_t node_count)
{
    const struct rows *rows = &paraver->export->rows;
    const GPtrArray *communicators = paraver->communicators.all;
    struct tm date = export_date(paraver->export, true);
    char when[32];

    strftime(when, sizeof(when), "%d/%m/%Y at %H:%M", &date);
    sink_printf(sink, "#Paraver (%s):%" PRId64 "_ns:%" PRIu32, when,
                MAX(paraver->export->last_ns, 1), node_count);
    for (guint i = 0; i < paraver->nodes->len; i++) {
        const struct node *node = &g_array_index(paraver->nodes, struct node, i);

        if (node->stream)
            SINK_NUMBERS(sink, node->number == 1 ? '(' : ',', node->cpu_count);
    }
    sink_printf(sink, "):1:%u", rows->groups->len);
    for (guint i = 0; i < rows->arranged->len; i++) {
        const struct row *row = rows->arranged->pdata[i];

        if (row->group_position == 0)
            sink_printf(sink, "%c%" PRIu32 ":%" PRIu32, i == 0 ? '(' : ',', row->group->row_count,
                        node_of(paraver, row)->number);
    }
    sink_printf(sink, communicators->len ? "),%u\n" : ")\n", communicators->len);
    for (guint i = 0; i < communicators->len; i++) {
        const GPtrArray *members = ((struct communicator *)communicators->pdata[i])->members;

        sink_printf(sink, "c:1:%u:%u", i + 1, members->len);
        for (guint rank = 0; rank < members->len; rank++)
            SINK_NUMBERS(sink, ':', ((struct row *)members->pdata[rank])->group->position + 1);
        sink_text(sink, "\n");
    }
}

static void write_place(struct paraver *paraver, struct sink *sink, struct place place)
{
    uint32_t cpu = place.cpu < 0 ? 0 : node_of(paraver, place.row)->first_cpu + place.cpu;

    SINK_NUMBERS(sink, ':', cpu, 1, place.row->group->position + 1, place.row->group_position + 1);
}

static void write_records(struct paraver *paraver, uint32_t node_count)
{
    struct sink *sink = sink_open(paraver->export->output, ".prv");

    write_header(paraver, sink, node_count);
    for (const struct spool_record *spooled; (spooled = spool_next(paraver->export->spool));) {
        const struct line *record = (const void *)spooled->data;

        sink_unsigned(sink, record->kind);
        write_place(paraver, sink, record->place);
        SINK_NUMBERS(sink, ':', spooled->time);
        if (record->kind == MESSAGE) {
            SINK_NUMBERS(sink, ':', spooled->time);
            write_place(paraver, sink, record->receiver);
        }
        sink_numbers(sink, ':', record->numbers, record->count);
        sink_text(sink, "\n");
    }
    sink_close(sink);
}

void paraver_write(struct paraver *paraver)
{
    const GPtrArray *rows = paraver->export->rows.all;
    uint32_t node_count = 0, cpu_count = number_nodes(paraver, &node_count);

    if (rows->len > MAX_ROWS || cpu_count > MAX_CPUS)
        output_fail(paraver->export->output,
                    "Paraver shows at most %d threads and as many CPUs, and this export has %u and "
                    "%" PRIu32 ": select a time window or some ranks",
                    MAX_ROWS, rows->len, cpu_count);
    communicators_arrange(&paraver->communicators);
    write_records(paraver, node_count);
    write_row_names(paraver, node_count, cpu_count);
}
