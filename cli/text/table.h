/* Prints lists of JSON objects as aligned tables on stdout, safe for a terminal. */
#ifndef CLI_TEXT_TABLE_H
#define CLI_TEXT_TABLE_H

#include <jansson.h>
#include <stdbool.h>

#define TABLE_DEFAULT_ROWS 15

enum table_format {
    TABLE_TEXT, /* A string, or an object's label. */
    TABLE_TREE, /* A string, indented by the row's depth. */
    TABLE_COUNT,
    TABLE_NUMBER,
    TABLE_BYTES,
    TABLE_TIME,
    TABLE_MOMENT,
    TABLE_CHANGE, /* A time with its sign. */
    TABLE_PERCENT,
    TABLE_TIME_SHARE, /* A time, with its share of the row's total_ns. */
};

struct table_column {
    const char *title; /* NULL ends the list. */
    const char *key;
    enum table_format format;
    bool optional; /* Left out if every row has 0 or nothing. */
};

/* clang-format off */
#define COLUMN(title, key, format) {title, key, TABLE_##format, false}
#define OPTIONAL(title, key, format) {title, key, TABLE_##format, true}
#define COLUMNS(...) (const struct table_column[]){__VA_ARGS__, {0}}
/* clang-format on */

/* Prints nothing for no rows. The title may be NULL. A `limit` of 0 prints all. */
void table_print(const char *title, const json_t *rows, const struct table_column *columns,
                 size_t limit);

/* One value as a table would show it, to g_free(). */
char *table_value(const json_t *row, const char *key, enum table_format format);

/* Prints `text` after `prefix`, wrapped at blanks and indented to match. */
void table_paragraph(const char *prefix, const char *text);

#endif
