#include "cli/text/table.h"

#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/json.h"
#include "libtrace/include/text.h"
#include "libtrace/include/units.h"

enum { MAX_COLUMNS = 24, MAX_TEXT_WIDTH = 60, MAX_INDENT = 40, LINE_WIDTH = 100 };

static int width_of(const char *text)
{
    const char *end;

    return text_width(text, INT_MAX, &end);
}

/* Long names tend to differ at their ends, so the middle goes. */
static char *shorten(const char *text)
{
    g_autofree char *safe = text_for_terminal(text);
    glong length = g_utf8_strlen(safe, -1), kept = (MAX_TEXT_WIDTH - 3) / 2;

    if (length <= MAX_TEXT_WIDTH)
        return g_steal_pointer(&safe);
    return g_strdup_printf("%.*s...%s", (int)(g_utf8_offset_to_pointer(safe, kept) - safe), safe,
                           g_utf8_offset_to_pointer(safe, length - kept));
}

static char *format_number(double value)
{
    if (fabs(value) >= 1000 && fabs(value) < 1e15)
        return g_strdup_printf("%.0f", value);
    return g_strdup_printf("%.4g", value);
}

static char *format_count(const json_t *value)
{
    return json_is_real(value)
               ? g_strdup_printf("%.15g", json_real_value(value))
               : g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
}

char *table_value(const json_t *row, const char *key, enum table_format format)
{
    const json_t *value = json_object_get(row, key);
    trace_sum integer = sum_from_json(value);

    if (json_is_object(value))
        value = json_object_get(value, "label");
    if (!value || json_is_null(value))
        return g_strdup("-");
    if (json_is_string(value)) {
        g_autofree char *text = shorten(json_string_value(value));
        json_int_t depth =
            format == TABLE_TREE ? json_integer_value(json_object_get(row, "depth")) : 0;

        return g_strdup_printf("%*s%s", 2 * (int)MIN(depth, MAX_INDENT), "", text);
    }
    switch (format) {
    case TABLE_NUMBER:
        return json_is_integer(value) ? format_count(value)
                                      : format_number(json_number_value(value));
    case TABLE_BYTES:
        return g_strdup(units_size(integer).text);
    case TABLE_TIME:
        return g_strconcat(flag_at(row, "at_least") ? "at least " : "",
                           units_duration(integer).text, NULL);
    case TABLE_MOMENT:
        return g_strdup(units_moment(integer).text);
    case TABLE_CHANGE:
        return g_strconcat(integer > 0 ? "+" : "", units_duration(integer).text, NULL);
    case TABLE_PERCENT:
        return g_strdup_printf("%.1f%%", 100 * json_number_value(value));
    case TABLE_TIME_SHARE: {
        double total = number_at(row, "total_ns");

        return g_strdup_printf("%s %3.0f%%", units_duration(integer).text,
                               total > 0 ? 100 * (double)integer / total : 0);
    }
    default:
        return format_count(value);
    }
}

static bool has_content(const json_t *rows, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_object_get(json_array_get(rows, i), key);

        if (json_is_number(value) ? json_number_value(value) != 0 : value && !json_is_null(value))
            return true;
    }
    return false;
}

static void print_line(char *const *cells, const struct table_column *const *columns,
                       const int *widths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int padding = widths[i] - width_of(cells[i]);
        bool left = columns[i]->format == TABLE_TEXT || columns[i]->format == TABLE_TREE;

        printf("  %*s%s%*s", left ? 0 : padding, "", cells[i], left && i + 1 < count ? padding : 0,
               "");
    }
    putchar('\n');
}

void table_print(const char *title, const json_t *rows, const struct table_column *columns,
                 size_t limit)
{
    size_t all = json_array_size(rows), shown = limit ? MIN(limit, all) : all, count = 0;
    const struct table_column *used[MAX_COLUMNS];
    int widths[MAX_COLUMNS] = {0};
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);

    if (all == 0)
        return;
    for (; columns->title && count < MAX_COLUMNS; columns++) {
        if (!columns->optional || has_content(rows, shown, columns->key))
            used[count++] = columns;
    }
    for (size_t line = 0; line <= shown; line++) {
        for (size_t i = 0; i < count; i++) {
            char *cell =
                line ? table_value(json_array_get(rows, line - 1), used[i]->key, used[i]->format)
                     : shorten(used[i]->title);

            widths[i] = MAX(widths[i], width_of(cell));
            g_ptr_array_add(cells, cell);
        }
    }

    g_autofree char *safe_title = title ? text_for_terminal(title) : NULL;
    if (title)
        printf("\n%s\n", safe_title);
    for (size_t line = 0; line <= shown; line++)
        print_line((char **)cells->pdata + line * count, used, widths, count);
    if (shown < all)
        printf("  ... and %zu more (--top 0 shows all)\n", all - shown);
}

void table_paragraph(const char *prefix, const char *text)
{
    g_autofree char *safe = text_for_terminal(text);
    int indent = (int)strlen(prefix), column = indent;

    fputs(prefix, stdout);
    for (const char *word = safe; *word;) {
        const char *end = strchrnul(word + 1, ' ');

        /* A number stays with its unit. */
        if (*end && g_ascii_isdigit(end[-1]))
            end = strchrnul(end + 1, ' ');

        g_autofree char *piece = g_strndup(word, (size_t)(end - word));
        bool breaks = column > indent && column + width_of(piece) > LINE_WIDTH;
        if (breaks) {
            printf("\n%*s", indent, "");
            column = indent;
        }
        fputs(piece + breaks, stdout);
        column += width_of(piece + breaks);
        word = end;
    }
    putchar('\n');
}
