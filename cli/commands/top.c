/* corering top: what a job is doing now. */
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/top/screen.h"
#include "libtrace/include/newest.h"

static void print_once(const struct watch *watch, struct dashboard dashboard)
{
    struct sheet sheet = sheet_new(SHEET_UNLIMITED);

    dashboard.height = SHEET_UNLIMITED;
    dashboard_draw(&dashboard, watch, &sheet);
    for (unsigned i = 0; i < sheet.lines->len; i++)
        puts(sheet_line(&sheet, i)->text);
    sheet_clear(&sheet);
}

static int show(const char *directory, struct dashboard dashboard, bool once)
{
    char error[TRACE_ERROR_SIZE];
    struct watch *watch = watch_open(directory, error);
    struct trace_summary summary;
    bool succeeded = true;

    if (!watch)
        return command_fail("%s", error);
    trace_summarize(replay_reader(watch->replay), &summary);
    dashboard.grown_us = g_get_monotonic_time() - newest_age_ns(&summary) / 1000;
    if (once)
        print_once(watch, dashboard);
    else
        succeeded = screen_run(watch, dashboard, error);
    watch_close(watch);
    if (!succeeded)
        return command_fail("%s", error);
    if (once && summary.damaged_places)
        return command_fail("part of the trace cannot be read; `corering check` says why");
    return EXIT_DONE;
}

static bool parse_order(const char *text, enum order *order)
{
    for (*order = 0; *order < ORDER_COUNT; ++*order) {
        if (strcmp(order_names[*order], text) == 0)
            return true;
    }
    return false;
}

static int run_top(int argc, char **argv)
{
    static const struct option options[] = {
        {"once", no_argument, NULL, 'o'},
        {"sort", required_argument, NULL, 'S'},
        {"filter", required_argument, NULL, 'f'},
        {"session", required_argument, NULL, 's'},
        {0},
    };
    struct dashboard dashboard = {.filter = ""};
    const char *session = NULL;
    bool once = !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO);

    for (int option; (option = getopt_long(argc, argv, "s:", options, NULL)) != -1;) {
        if (option == 'o')
            once = true;
        else if (option == 'f')
            dashboard.filter = optarg;
        else if (option == 's')
            session = optarg;
        else if (option != 'S')
            return command_misuse(NULL);
        else if (!parse_order(optarg, &dashboard.order))
            return command_misuse("--sort %s: expected rank, time, busy or span", optarg);
    }
    if (argc - optind > (session ? 0 : 1))
        return command_misuse("name one trace folder or one session");
    if (!g_utf8_validate(dashboard.filter, -1, NULL))
        return command_misuse("--filter: expected UTF-8");
    setlocale(LC_CTYPE, "");

    g_autofree char *directory =
        optind < argc ? g_strdup(argv[optind]) : command_session_directory(session);
    return directory ? show(directory, dashboard, once) : EXIT_FAILED;
}

COMMAND(.name = "top", .summary = "Show what a job is doing now",
        .usage = "[DIR | -s SESSION] [--once] [--sort KEY] [--filter TEXT]",
        .help =
            "  -s, --session NAME   the session whose trace to show (default: the current one)\n"
            "  --once               print plain text once, as also happens without a terminal\n"
            "  --sort KEY           rank (the default), time, busy or span\n"
            "  --filter TEXT        only the threads, spans and values that hold TEXT\n",
        .run = run_top)
