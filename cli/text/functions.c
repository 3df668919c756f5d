#include "cli/text/functions.h"

#include <stdio.h>

#include "analysis/analysis.h"
#include "cli/text/table.h"

/* clang-format off */
#define SELF COLUMN("self", "self_ns", TIME), COLUMN("share", "self_share", PERCENT)
#define TOTAL COLUMN("total", "total_ns", TIME), COLUMN("share", "total_share", PERCENT)
/* clang-format on */

/* The name of its source file and its hottest line, or else that of its object. */
static char *place_of(const json_t *function)
{
    const json_t *line = json_array_get(json_object_get(function, "lines"), 0);
    const char *path = line ? string_at(line, "file") : string_at(function, "object");
    g_autofree char *name = *path ? g_path_get_basename(path) : g_strdup("-");

    return line ? g_strdup_printf("%s:%.0f", name, number_at(line, "line")) : g_strdup(name);
}

/* Copies those that have some time under `key`, with the texts that a table shows. */
static json_t *rows_of(const json_t *functions, const char *key)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < json_array_size(functions); i++) {
        json_t *function = json_array_get(functions, i);

        if (sum_at(function, key) == 0)
            continue;

        json_t *row = json_copy(function);
        g_autofree char *place = place_of(row);
        g_autofree char *name = g_strconcat(string_at(row, "name"),
                                            flag_at(row, "inlined") ? " (inlined)" : NULL, NULL);
        put_string(row, "place", place);
        put_string(row, "name", name);
        json_array_append_new(rows, row);
    }
    report_sort(rows, key);
    return rows;
}

void functions_print(const char *whose, const json_t *functions, size_t limit)
{
    g_autofree char *title =
        g_strdup_printf("Functions%s%s, by self time", *whose ? " " : "", whose);
    json_auto_t *rows = rows_of(functions, "self_ns");

    table_print(title, rows,
                COLUMNS(COLUMN("function", "name", TEXT), SELF, COLUMN("samples", "samples", COUNT),
                        COLUMN("total", "total_ns", TIME),
                        OPTIONAL("not work", "overhead_ns", TIME), COLUMN("where", "place", TEXT)),
                limit);
}

static void print_by_total(const char *title, const json_t *functions, size_t limit)
{
    json_auto_t *rows = rows_of(functions, "total_ns");

    table_print(title, rows,
                COLUMNS(COLUMN("function", "name", TEXT), TOTAL,
                        COLUMN("samples", "total_samples", COUNT),
                        OPTIONAL("self", "self_ns", TIME), COLUMN("where", "place", TEXT)),
                limit);
}

void functions_print_all(const json_t *report, size_t limit)
{
    const json_t *functions = json_object_get(report, "functions");
    const char *inside = string_at(json_object_get(report, "samples"), "inside");
    g_autofree char *whose = inside ? g_strdup_printf("inside \"%s\"", inside) : g_strdup("");
    g_autofree char *title =
        g_strdup_printf("Functions%s%s, with all that they call", inside ? " " : "", whose);

    functions_print(whose, functions, limit);
    print_by_total(title, functions, limit);
}

void functions_print_neighbours(const json_t *function, size_t limit)
{
    if (!json_is_object(function))
        return;

    g_autofree char *name = table_value(function, "name", TABLE_TEXT);
    g_autofree char *total = table_value(function, "total_ns", TABLE_TIME);
    g_autofree char *self = table_value(function, "self_ns", TABLE_TIME);
    g_autofree char *callers = g_strconcat("Callers of ", name, NULL);
    g_autofree char *callees = g_strconcat("Called by ", name, NULL);

    printf("\n%s took %s, of which %s in itself\n", name, total, self);
    print_by_total(callers, json_object_get(function, "callers"), limit);
    print_by_total(callees, json_object_get(function, "callees"), limit);
    table_print("Its hottest lines", json_object_get(function, "lines"),
                COLUMNS(COLUMN("file", "file", TEXT), COLUMN("line", "line", COUNT),
                        COLUMN("self", "self_ns", TIME)),
                limit);
}
