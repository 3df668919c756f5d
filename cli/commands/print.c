#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/text/event.h"

enum { POLL_US = 25000, START_POLLS = 120, BUFFER_SIZE = 64 << 10 };

static bool is_shown(const struct trace_event *event)
{
    bool marks_gap = event->flags & TRACE_TRUNCATED &&
                     (event->type == TRACE_PAUSE || event->type == TRACE_RESUME);

    return !(event->flags & TRACE_WINDOW) && !marks_gap && event->type != TRACE_THREAD_EXIT &&
           event->type != TRACE_CLOCK;
}

static bool happened_in_window(const struct trace_event *event, const struct trace_options *options)
{
    struct trace_extent extent = trace_event_extent(event);

    return (options->from_ns == 0 || extent.end_ns >= options->from_ns) &&
           (!options->has_to || extent.start_ns <= options->to_ns);
}

static bool flush(GString *buffer)
{
    fwrite(buffer->str, 1, buffer->len, stdout);
    g_string_truncate(buffer, 0);
    return fflush(stdout) == 0;
}

/* A name filter hides the drops, which may have been of that name. */
static void warn_of_hidden_drops(const struct trace_reader *reader)
{
    struct trace_summary summary;
    uint64_t dropped = 0;

    trace_summarize(reader, &summary);
    for (uint32_t i = 0; i < summary.stream_count; i++)
        dropped += trace_stream_at(reader, i)->totals.dropped;
    if (dropped)
        command_warn("%" PRIu64 " events of unknown names were dropped from this trace", dropped);
}

/* A follower is often started together with its job. */
static void wait_for_trace(const char *directory)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = NULL;

    for (int polls = 0; polls < START_POLLS && !(reader = trace_open(directory, NULL, error));
         polls++)
        g_usleep(POLL_US);
    trace_close(reader);
}

static int print_events(const char *directory, const struct trace_options *options,
                        enum event_format format, bool all)
{
    if (options->follow)
        wait_for_trace(directory);
    struct trace_reader *reader = command_open_trace(directory, options);

    if (!reader)
        return EXIT_FAILED;
    struct event_writer *writer = event_writer_new(format);
    g_autoptr(GString) buffer = g_string_new(event_writer_heading(writer));
    for (;;) {
        const struct trace_event *event = trace_next(reader);

        if (event) {
            struct trace_event line = *event;

            line.time_ns = trace_recorded_ns(reader, event);
            if ((all || is_shown(&line)) && happened_in_window(&line, options))
                event_writer_put(writer, &line, buffer);
        }
        if ((!event || buffer->len >= BUFFER_SIZE) && !flush(buffer))
            break;
        if (!event && trace_finished(reader))
            break;
        if (!event)
            g_usleep(POLL_US);
    }
    event_writer_free(writer);
    if (options->name_glob)
        warn_of_hidden_drops(reader);
    return command_close_trace(reader);
}

static int run_print(int argc, char **argv)
{
    static const char *const formats[] = {"text", "csv", "jsonl"};
    static const struct option choices[] = {
        {"format", required_argument, NULL, 'F'}, {"follow", no_argument, NULL, 'f'},
        {"from", required_argument, NULL, 'b'},   {"to", required_argument, NULL, 'e'},
        {"until", required_argument, NULL, 'e'},  {"name", required_argument, NULL, 'n'},
        {"all", no_argument, NULL, 'a'},          {0}};
    struct trace_options options = {.earlier_ns = INT64_MAX, .later_ns = INT64_MAX};
    size_t format = EVENT_TEXT;
    bool all = false;

    for (int choice; (choice = getopt_long(argc, argv, "f", choices, NULL)) != -1;) {
        switch (choice) {
        case 'F':
            for (format = 0; g_ascii_strcasecmp(optarg, formats[format]) != 0;)
                if (++format == G_N_ELEMENTS(formats))
                    return command_misuse("--format %s: expected text, csv or jsonl", optarg);
            break;
        case 'f':
            options.follow = true;
            break;
        case 'b':
            if (!command_parse_time("--from", optarg, &options.from_ns))
                return EXIT_USAGE;
            break;
        case 'e':
            options.has_to = true;
            if (!command_parse_time("--to", optarg, &options.to_ns))
                return EXIT_USAGE;
            break;
        case 'n':
            options.name_glob = optarg;
            break;
        case 'a':
            all = true;
            break;
        default:
            return command_misuse(NULL);
        }
    }
    if (argc - optind != 1)
        return command_misuse("give one trace folder");
    if (options.has_to && options.to_ns < options.from_ns)
        return command_misuse("--to is before --from");
    return print_events(argv[optind], &options, format, all);
}

COMMAND(.name = "print", .summary = "Print the events of a trace", .run = run_print,
        .usage = "DIR [--format text|csv|jsonl] [--follow] [--from T] [--to T] [--name GLOB]",
        .help = "      --format F   text (the default), csv or jsonl\n"
                "  -f, --follow     go on with a live trace until its collector closes it\n"
                "      --from T     times since the trace began, such as 1.5s or 200ms; a bare\n"
                "      --to T       whole number is nanoseconds. Both ends are included\n"
                "      --until T    the same as --to, and as in report and export\n"
                "      --name GLOB  only events with these names\n"
                "      --all        also thread exits, clock measurements, and begins and ends\n"
                "                   for the spans that cross --from and --to\n")
