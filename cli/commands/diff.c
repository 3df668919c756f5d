#include <stdio.h>

#include "analysis/comparison.h"
#include "cli/command.h"
#include "cli/report_command.h"
#include "cli/text/report.h"
#include "cli/text/table.h"

static bool fails_on_slowdown;

/* Editors and shells on Windows add a byte order mark, and some write UTF-16. */
static json_t *parse_saved(const char *text, gsize size, json_error_t *error)
{
    g_autofree char *converted = NULL;

    if (g_str_has_prefix(text, "\xff\xfe") || g_str_has_prefix(text, "\xfe\xff"))
        converted = g_convert(text, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, NULL);
    text = converted ? converted : text;
    text += g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0;

    /* A tool such as jq may have written a sum beyond 64 bits out in full. */
    return json_loads(text, 0, error) ?: json_loads(text, JSON_DECODE_INT_AS_REAL, error);
}

static json_t *load_saved(const char *path)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *text = NULL;
    json_error_t error;
    gsize size;

    if (!g_file_get_contents(path, &text, &size, &failure)) {
        command_warn("%s", failure->message);
        return NULL;
    }

    json_t *report = parse_saved(text, size, &error);
    if (!report) {
        command_warn("%s:%d: neither a trace folder nor a saved report: %s", path, error.line,
                     error.text);
    } else if (!comparison_accepts(report)) {
        command_warn("%s: not the output of `corering report --json`", path);
        g_clear_pointer(&report, json_decref);
    }
    return report;
}

static bool is_saved(const char *path)
{
    return g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_DIR);
}

/* A selection is resolved for one trace, so each side gets its own. `job` may be NULL. */
static json_t *load(const char *path, const GPtrArray *words, const char *job)
{
    struct selection *selection = &report_command.selection;
    char error[TRACE_ERROR_SIZE];

    if (is_saved(path))
        return load_saved(path);
    *selection = (struct selection){0};
    for (guint i = 0; words && i < words->len; i++) {
        g_auto(GStrv) parts = g_strsplit(words->pdata[i], "=", 2);

        if (!g_str_equal(parts[0], "job"))
            selection_set(selection, parts[0], parts[1], error);
    }
    if (job)
        selection_set(selection, "job", job, error);

    json_t *report = report_command_build(path);
    selection_clear(selection);
    return report;
}

/* clang-format off */
#define CHANGES COLUMN("change", "change_ns", CHANGE), COLUMN("by", "change", PERCENT), \
    COLUMN("noise", "noise_ns", TIME), \
    COLUMN("self before", "before_self_ns", TIME), COLUMN("self after", "after_self_ns", TIME)
/* clang-format on */

static const struct table_column *const span_columns =
    COLUMNS(COLUMN("span", "name", TEXT), CHANGES, COLUMN("calls before", "before_count", COUNT),
            COLUMN("calls after", "after_count", COUNT));
static const struct table_column *const function_columns = COLUMNS(
    COLUMN("function", "name", TEXT), CHANGES, COLUMN("samples before", "before_samples", COUNT),
    COLUMN("samples after", "after_samples", COUNT));

/* `sign` is 1 for what got slower and -1 for what got faster. */
static void print_changes(const char *title, const json_t *changes,
                          const struct table_column *columns, int sign, size_t limit)
{
    size_t count = json_array_size(changes);
    json_t *rows = json_array();

    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(changes, sign > 0 ? i : count - 1 - i);

        if (sign * sum_at(row, "change_ns") > 0 && !flag_at(row, "within_noise"))
            json_array_append(rows, row);
    }
    table_print(title, rows, columns, limit);
    json_decref(rows);
}

static json_t *run_row(const json_t *comparison, const char *side)
{
    json_t *row = json_copy(json_object_get(comparison, side));

    json_object_set_new(row, "run", json_string(side));
    return row;
}

static void print(const json_t *comparison, size_t limit)
{
    json_t *runs = json_pack("[oo]", run_row(comparison, "before"), run_row(comparison, "after"));
    g_autofree char *before = table_value(json_array_get(runs, 0), "elapsed_ns", TABLE_TIME);
    g_autofree char *after = table_value(json_array_get(runs, 1), "elapsed_ns", TABLE_TIME);
    g_autofree char *change = table_value(comparison, "change_ns", TABLE_CHANGE);
    const json_t *functions = json_object_get(comparison, "functions");

    printf("The run took %s before and %s after (%s)\n", before, after, change);
    report_print_findings(comparison, "Nothing has changed by more than noise.");
    table_print("Runs", runs,
                COLUMNS(COLUMN("run", "run", TEXT), COLUMN("elapsed", "elapsed_ns", TIME),
                        COLUMN("workers", "workers", COUNT), COLUMN("events", "events", COUNT),
                        OPTIONAL("samples", "samples", COUNT),
                        COLUMN("parallel efficiency", "parallel_efficiency", PERCENT),
                        COLUMN("load balance", "load_balance", PERCENT),
                        COLUMN("communication", "communication_efficiency", PERCENT)),
                0);
    print_changes("Slower functions", functions, function_columns, 1, limit);
    print_changes("Faster functions", functions, function_columns, -1, limit);
    print_changes("Slower", json_object_get(comparison, "spans"), span_columns, 1, limit);
    print_changes("Faster", json_object_get(comparison, "spans"), span_columns, -1, limit);
    json_decref(runs);
}

static int run(char **operands)
{
    const struct selection given = report_command.selection;
    const guint count = g_strv_length(operands), job_count = given.jobs ? given.jobs->len : 0;

    if (job_count > 2)
        return command_misuse("give --job once for both runs, or twice: before and after");
    if (count != 2 && !(count == 1 && job_count == 2))
        return command_misuse("expected two runs: the one before and the one after; for two jobs "
                              "of one trace, give --job twice");

    const char *const runs[] = {operands[0], operands[count - 1]};
    const char *const jobs[] = {job_count ? given.jobs->pdata[0] : NULL,
                                job_count ? given.jobs->pdata[job_count - 1] : NULL};
    if (report_command.selects && is_saved(runs[0]) && is_saved(runs[1]))
        return command_misuse("a selection applies to trace folders, not to saved reports");

    json_t *before = load(runs[0], given.words, jobs[0]);
    json_t *after = before ? load(runs[1], given.words, jobs[1]) : NULL;
    report_command.selection = given;
    json_t *comparison = after ? comparison_build(before, after) : NULL;
    json_decref(before);
    json_decref(after);
    if (!comparison)
        return EXIT_FAILED;

    bool fails = fails_on_slowdown && flag_at(comparison, "slowdown");
    int status = report_command_print(comparison, print);
    if (fails) {
        fflush(stdout);
        command_warn("%s is slower than %s", count == 1 ? jobs[1] : runs[1],
                     count == 1 ? jobs[0] : runs[0]);
    }
    return fails ? EXIT_FAILED : status;
}

COMMAND("diff", run, .summary = "Show what got slower or faster between two runs",
        .details = "Each run is a trace folder, or a file saved from `corering report --json`.\n"
                   "To compare two jobs of one trace, name the folder once and give --job twice.\n",
        .operands = "BEFORE_PATH [AFTER_PATH]",
        .options = OPTIONS({"fail-if-slower", .flag = &fails_on_slowdown,
                            .help = "exit with status 1 if the second run is slower"},
                           {.include = report_command_options}))
