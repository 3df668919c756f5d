#include <getopt.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/text.h"

static void print_problem(void *context, enum trace_problem problem, const char *message)
{
    g_autofree char *safe = text_for_terminal(message);

    (void)context;
    printf("%s: %s\n", problem == TRACE_DAMAGE ? "damage" : "incomplete", safe);
}

static int run_check(int argc, char **argv)
{
    struct trace_summary summary;

    if (getopt_long(argc, argv, "", (const struct option[]){{0}}, NULL) != -1)
        return command_misuse(NULL);
    if (argc - optind != 1)
        return command_misuse("give one trace folder");
    struct trace_reader *reader =
        command_open_trace(argv[optind], &(struct trace_options){.on_problem = print_problem});
    if (!reader)
        return EXIT_FAILED;
    while (trace_next(reader))
        continue;
    trace_summarize(reader, &summary);
    printf("%s: %" PRIu64 " events, %" PRIu64 " dropped",
           summary.damaged_places ? "damaged"
           : summary.complete     ? "ok"
                                  : "incomplete",
           summary.events, summary.dropped);
    if (summary.damaged_places)
        printf(", %" PRIu64 " damaged places", summary.damaged_places);
    puts(summary.complete
             ? ""
             : "; not closed, so its collector is running, or was killed (see `corering recover`)");
    return command_close_trace(reader);
}

COMMAND(.name = "check", .summary = "Verify every checksum and event of a trace", .usage = "DIR",
        .run = run_check,
        .help = "Exits with 1 if there is damage. An unfinished tail is reported, but is none.\n")
