#include "cli/top/sheet.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "libtrace/include/text.h"

enum { MAX_COLUMNS = 16, GAP = 2, NARROWEST = 8, WIDEST = 120 };

static void clear_line(void *line)
{
    g_free(((struct line *)line)->text);
}

struct sheet sheet_new(int width)
{
    struct sheet sheet = {width, g_array_new(FALSE, FALSE, sizeof(struct line))};

    g_array_set_clear_func(sheet.lines, clear_line);
    return sheet;
}

void sheet_clear(struct sheet *sheet)
{
    g_array_unref(sheet->lines);
}

/* Appends `safe`, with a tilde where it is cut. Returns the width that it took. */
static int append_cut(GString *line, const char *safe, int room)
{
    const char *end;
    int width = text_width(safe, room, &end);
    bool cut = *end && room > 0;

    if (cut)
        width = text_width(safe, room - 1, &end) + 1;
    g_string_append_len(line, safe, end - safe);
    g_string_append(line, cut ? "~" : "");
    return width;
}

static void add_line(struct sheet *sheet, enum style style, const char *safe)
{
    GString *text = g_string_new(NULL);

    append_cut(text, safe, sheet->width);
    g_array_append_vals(sheet->lines, &(struct line){g_string_free(text, FALSE), style, false}, 1);
}

void sheet_add(struct sheet *sheet, enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *safe = text_for_terminal(text);
    add_line(sheet, style, safe);
}

static void find_widths(const GPtrArray *rows, const char *alignments, int room, int *widths)
{
    size_t count = strlen(alignments);

    for (uint32_t row = rows->len; row-- > 0;) {
        for (size_t i = 0; i < count; i++) {
            g_autofree char *safe = text_for_terminal(((char **)rows->pdata[row])[i]);
            const char *end;
            int width = text_width(safe, WIDEST, &end);

            if (row > 0 || widths[i] > 0)
                widths[i] = MAX(widths[i], width);
        }
    }
    room += GAP;
    for (size_t i = 0; i < count; i++)
        room -= widths[i] ? widths[i] + GAP : 0;
    for (int *widest; room < 0; room++, --*widest) {
        widest = NULL;
        for (size_t i = 0; i < count; i++) {
            if (alignments[i] == 'L' && widths[i] > (widest ? *widest : NARROWEST))
                widest = &widths[i];
        }
        if (!widest)
            break;
    }
}

void sheet_add_table(struct sheet *sheet, const GPtrArray *rows, const char *alignments)
{
    int widths[MAX_COLUMNS] = {0};

    find_widths(rows, alignments, sheet->width, widths);
    for (uint32_t row = 0; row < rows->len; row++) {
        g_autoptr(GString) line = g_string_new(NULL);

        for (size_t i = 0; alignments[i]; i++) {
            g_autofree char *safe = text_for_terminal(((char **)rows->pdata[row])[i]);
            g_autoptr(GString) cell = g_string_new(NULL);
            int padding = widths[i] - append_cut(cell, safe, widths[i]);
            int before = alignments[i] == 'r' ? padding : 0;

            if (widths[i])
                g_string_append_printf(line, "%*s%s%*s", before, "", cell->str,
                                       padding - before + GAP, "");
        }
        add_line(sheet, row ? STYLE_PLAIN : STYLE_HEADING, g_strchomp(line->str));
    }
}

GPtrArray *sheet_new_table(const char *headings)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

    g_ptr_array_add(rows, g_strsplit(headings, "|", -1));
    return rows;
}

struct units_text sheet_count(double count)
{
    static const char *const suffixes[] = {"", "k", "M", "G", "T"};
    struct units_text result;
    size_t power = 0;

    for (; count >= 999.5 && power + 1 < G_N_ELEMENTS(suffixes); power++)
        count /= 1000;
    snprintf(result.text, sizeof(result.text), "%.3g%s", count, suffixes[power]);
    return result;
}
