/* Lines of text with a style each, safe for a terminal, and tables that are laid out into them. */
#ifndef CLI_TOP_SHEET_H
#define CLI_TOP_SHEET_H

#include <glib.h>
#include <stdbool.h>

#include "libtrace/include/units.h"

#define SHEET_UNLIMITED 1000000

enum style { STYLE_PLAIN, STYLE_TITLE, STYLE_HEADING, STYLE_QUIET, STYLE_WARNING, STYLE_ALARM };

struct line {
    char *text;
    enum style style;
    bool selected;
};

struct sheet {
    int width;
    GArray *lines;
};

struct sheet sheet_new(int width);
void sheet_clear(struct sheet *sheet);
void sheet_add(struct sheet *sheet, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The rows of a table, so far only its headings, which are given with | between them. */
GPtrArray *sheet_new_table(const char *headings);

/* A row of strings that the table takes over. */
#define SHEET_ADD_ROW(rows, ...)                                                                   \
    do {                                                                                           \
        char *cells[] = {__VA_ARGS__, NULL};                                                       \
        g_ptr_array_add(rows, g_memdup2(cells, sizeof(cells)));                                    \
    } while (0)

/* A count in three digits: "1.25M". */
struct units_text sheet_count(double count);

/* Adds a table. `alignments` has a letter for each column: r for right, l for left, and L for left
 * with a width that gives way. A column with no text below its heading is left out. */
void sheet_add_table(struct sheet *sheet, const GPtrArray *rows, const char *alignments);

static inline struct line *sheet_line(const struct sheet *sheet, unsigned index)
{
    return &g_array_index(sheet->lines, struct line, index);
}

#endif
