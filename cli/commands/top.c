/* corering top: what a job is doing now. */
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/session.h"
#include "cli/shared_options.h"
#include "cli/top/screen.h"
#include "libtrace/include/newest.h"

enum { ONCE_PATIENCE_US = 20 * 1000 * 1000 };

static struct {
    const char *session, *filter;
    struct selection selection;
    int order;
    bool once;
} given = {.filter = ""};

static void print_once(const struct watch *watch, struct dashboard dashboard)
{
    struct sheet sheet = sheet_new(SHEET_UNLIMITED);

    json_decref(monitor_result(dashboard.monitor, ONCE_PATIENCE_US));
    dashboard.height = SHEET_UNLIMITED;
    dashboard_draw(&dashboard, watch, &sheet);
    for (unsigned i = 0; i < sheet.lines->len; i++)
        puts(sheet_line(&sheet, i)->text);
    sheet_clear(&sheet);
}

static int show(const char *directory, struct dashboard dashboard, bool once)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_summary summary;
    bool succeeded = true;

    given.selection.follows = !once;
    if (!resolve_selection(&given.selection, directory))
        return EXIT_FAILED;

    struct watch *watch = watch_open(directory, &given.selection, error);
    if (!watch)
        return command_fail("%s", error);
    trace_summarize(replay_reader(watch->replay), &summary);
    dashboard.grown_us = g_get_monotonic_time() - newest_age_ns(&summary) / 1000;
    dashboard.monitor =
        monitor_start(directory, &given.selection, once ? MONITOR_QUICK_LOOK : MONITOR_LONG_LOOK);
    if (once)
        print_once(watch, dashboard);
    else
        succeeded = screen_run(watch, dashboard, error);
    monitor_stop(dashboard.monitor);
    watch_close(watch);
    if (!succeeded)
        return command_fail("%s", error);
    if (once && summary.damaged_places)
        return command_fail("part of the trace cannot be read; `corering check` says why");
    return EXIT_DONE;
}

static int run_top(char **operands)
{
    struct dashboard dashboard = {.filter = given.filter, .order = given.order};
    bool once = given.once || !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO);

    if (g_strv_length(operands) > (given.session ? 0 : 1))
        return command_misuse("name one trace folder or one session");
    if (!g_utf8_validate(given.filter, -1, NULL))
        return command_misuse("--filter: expected UTF-8");
    setlocale(LC_CTYPE, "");
    if (*operands)
        return show(*operands, dashboard, once);

    struct session *session = session_open(given.session ?: shm_current_session());
    g_autofree char *directory = session ? session_directory(session) : NULL;
    session_close(session);
    return directory ? show(directory, dashboard, once) : EXIT_FAILED;
}

static struct choice orders(size_t index)
{
    return (struct choice){.name = index < ORDER_COUNT ? order_names[index] : NULL};
}

static const struct option_row options[] = {
    {"session", 's', "SESSION", .text = &given.session,
     .help = "show its trace, in place of DIR (default: the current session)"},
    {"once", .flag = &given.once,
     .help = "print plain text once, as also happens without a terminal"},
    {"sort", 0, "KEY", .chosen = &given.order, .choices = orders,
     .help = "rank (the default), time, busy or span"},
    {"filter", 0, "TEXT", .text = &given.filter,
     .help = "only the threads, spans and values that hold TEXT"},
    {.include = job_options, .target = &given.selection},
    {.include = window_options, .target = &given.selection},
    {0},
};

COMMAND("top", run_top, .summary = "Show what a job is doing now", .operands = "[DIR]",
        .options = options)
