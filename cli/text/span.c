#include "cli/text/span.h"

#include <inttypes.h>
#include <stdio.h>

#include "libtrace/include/units.h"

enum { START, DURATION, SELF, HOST, PID, TID, RANK, NAME, ARGS, TRACK, FLAGS, SHOWN };

struct span_writer {
    const struct cr_batch *batch;
    enum event_format format;
    const struct cr_column *shown[SHOWN];
    GHashTable *escaped; /* By address, for the texts of this batch. */
};

struct span_writer *span_writer_new(const struct cr_reader *reader, enum event_format format)
{
    static const char *const names[SHOWN] = {"start_ns", "duration_ns", "self_ns", "host",
                                             "pid",      "tid",         "rank",    "name",
                                             "args",     "track",       "flags"};
    struct span_writer *writer = g_new(struct span_writer, 1);

    *writer = (struct span_writer){cr_read_batch(reader), format,
                                   .escaped = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (int i = 0; i < SHOWN; i++)
        writer->shown[i] = cr_read_column(reader, names[i]);
    return writer;
}

void span_writer_free(struct span_writer *writer)
{
    g_hash_table_unref(writer->escaped);
    g_free(writer);
}

void span_writer_restart(struct span_writer *writer)
{
    g_hash_table_remove_all(writer->escaped);
}

void span_put_heading(const struct cr_batch *batch, enum event_format format, GString *out)
{
    if (format == EVENT_TEXT)
        g_string_append_printf(out, "%14s %10s %10s  %s\n", "start", "duration", "self",
                               "host pid/tid, name and arguments");
    for (size_t i = 0; format == EVENT_CSV && i < batch->column_count; i++)
        g_string_append_c(g_string_append(out, batch->columns[i]->name),
                          i + 1 < batch->column_count ? ',' : '\n');
}

static const char *text_at(struct span_writer *writer, const struct cr_column *column, size_t row)
{
    return event_escape_once(writer->escaped, writer->format, cr_column_text(column, row));
}

static int64_t number_at(const struct cr_column *column, size_t row)
{
    return column->type == CR_COLUMN_INT32 ? ((const int32_t *)column->values)[row]
                                           : ((const int64_t *)column->values)[row];
}

static void put_text(struct span_writer *writer, size_t row, GString *out)
{
    const struct cr_column *const *shown = writer->shown;
    int64_t start_ns = number_at(shown[START], row);

    g_string_append_printf(
        out, "%4" PRId64 ".%09" PRId64 " %10s %10s  %s %" PRId64 "/%" PRId64, start_ns / 1000000000,
        start_ns % 1000000000, units_duration(number_at(shown[DURATION], row)).text,
        units_duration(number_at(shown[SELF], row)).text, text_at(writer, shown[HOST], row),
        number_at(shown[PID], row), number_at(shown[TID], row));
    if (number_at(shown[RANK], row) >= 0)
        g_string_append_printf(out, " rank %" PRId64, number_at(shown[RANK], row));
    g_string_append(g_string_append(out, "  "), text_at(writer, shown[NAME], row));
    if (!g_str_equal(cr_column_text(shown[ARGS], row), "{}"))
        g_string_append(g_string_append_c(out, ' '), text_at(writer, shown[ARGS], row));
    if (number_at(shown[TRACK], row))
        g_string_append_printf(out, " [track %" PRIu64 "]", (uint64_t)number_at(shown[TRACK], row));
    if (*cr_column_text(shown[FLAGS], row))
        g_string_append_printf(out, " [%s]", cr_column_text(shown[FLAGS], row));
}

static void put_value(struct span_writer *writer, const struct cr_column *column, size_t row,
                      GString *out)
{
    char digits[24];

    if (column == writer->shown[ARGS] && writer->format == EVENT_JSONL)
        g_string_append(out, cr_column_text(column, row));
    else if (column->type == CR_COLUMN_TEXT)
        g_string_append(out, text_at(writer, column, row));
    else
        g_string_append_len(out, digits,
                            snprintf(digits, sizeof digits,
                                     column->type == CR_COLUMN_UINT64 ? "%" PRIu64 : "%" PRId64,
                                     number_at(column, row)));
}

void span_writer_put(struct span_writer *writer, size_t row, GString *out)
{
    bool is_json = writer->format == EVENT_JSONL;

    if (writer->format == EVENT_TEXT)
        put_text(writer, row, out);
    for (size_t i = 0; writer->format != EVENT_TEXT && i < writer->batch->column_count; i++) {
        const struct cr_column *column = writer->batch->columns[i];

        if (i || is_json)
            g_string_append_c(out, i ? ',' : '{');
        if (is_json)
            g_string_append(g_string_append(g_string_append_c(out, '"'), column->name), "\":");
        put_value(writer, column, row, out);
    }
    g_string_append(out, is_json ? "}\n" : "\n");
}
