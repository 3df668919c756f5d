#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/print_spans.h"
#include "cli/shared_options.h"
#include "cli/text/event.h"
#include "libtrace/include/name_glob.h"
#include "libtrace/include/newest.h"
#include "libtrace/include/units.h"

enum { POLL_US = 25000, BUFFER_SIZE = 64 << 10 };
enum { UNTRIED, WANTED, UNWANTED };

static struct {
    struct trace_options reading;
    struct selection selection;
    int format; /* An enum event_format. */
    bool all, spans, has_shortest, by_wall_clock;
    int64_t longer_than_ns;
    uint32_t top;
} given = {.reading = {.with_cpu = true, .earlier_ns = INT64_MAX, .later_ns = INT64_MAX}};

static bool is_shown(const struct trace_event *event)
{
    bool marks_gap = event->flags & TRACE_TRUNCATED &&
                     (event->type == TRACE_PAUSE || event->type == TRACE_RESUME);
    bool is_no_state = event->type == TRACE_CPU_STATE && !event->name->length;

    return !(event->flags & TRACE_WINDOW) && !marks_gap && !is_no_state &&
           event->type != TRACE_THREAD_EXIT && event->type != TRACE_CLOCK;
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

/* A name filter hides the drops and losses, which may have been of that name. */
static void warn_of_hidden_drops(const struct trace_reader *reader)
{
    struct trace_totals totals = newest_totals(reader);

    if (totals.lost_samples)
        command_warn("%" PRIu64 " samples or context switches were lost from this trace",
                     totals.lost_samples);
    if (totals.dropped)
        command_warn("%" PRIu64 " events of unknown names were dropped from this trace",
                     totals.dropped);
}

/* A reader's own name filter is faster, but leaves out the samplers' streams. */
static bool may_have_samples(const char *directory)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_summary summary;

    newest_summary(directory, &summary, error);
    return summary.sampler_count || (given.reading.follow && !summary.complete);
}

static bool has_wanted_name(GByteArray *verdicts, const char *glob, const struct trace_name *name)
{
    while (verdicts->len <= name->index)
        g_byte_array_append(verdicts, &(guint8){UNTRIED}, 1);
    guint8 *verdict = &verdicts->data[name->index];
    if (*verdict == UNTRIED)
        *verdict = name_matches(glob, name->text) ? WANTED : UNWANTED;
    return *verdict == WANTED;
}

static bool has_wanted_pid(const struct trace_event *event)
{
    return selection_holds_number(&given.selection.pids, event->thread->process->pid);
}

static int run_on_spans(const char *directory)
{
    const struct trace_options *reading = &given.reading;
    g_autoptr(GPtrArray) options = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; given.selection.words && i < given.selection.words->len; i++)
        g_ptr_array_add(options, g_strdup(given.selection.words->pdata[i]));
    if (given.has_shortest)
        g_ptr_array_add(options,
                        g_strdup_printf("longer-than=%" PRId64 "ns", given.longer_than_ns));
    if (reading->name_glob)
        g_ptr_array_add(options, g_strconcat("name=", reading->name_glob, NULL));
    if (reading->follow)
        g_ptr_array_add(options, g_strdup("follow"));
    g_ptr_array_add(options, NULL);
    return print_spans(directory, (const char *const *)options->pdata, given.format, given.top,
                       given.by_wall_clock);
}

static int run_print(char **operands)
{
    const struct trace_options *options = &given.reading;
    const char *directory = operands[0];

    if (given.spans && given.all)
        return command_misuse("--all is for events, and does not go with --spans");
    if (options->follow)
        command_wait_for_trace(directory);
    given.selection.follows = options->follow;
    if (!resolve_selection(&given.selection, directory))
        return EXIT_FAILED;
    given.reading.from_ns = given.selection.from_ns;
    given.reading.to_ns = given.selection.to_ns;
    given.reading.has_to = given.selection.has_to;
    given.reading.processes = given.selection.processes;
    if (given.spans)
        return run_on_spans(directory);
    const char *glob = options->name_glob;
    if (glob && may_have_samples(directory))
        given.reading.name_glob = NULL;
    struct trace_reader *reader = command_open_trace(directory, options);

    if (!reader)
        return EXIT_FAILED;
    struct event_writer *writer = event_writer_new(reader, given.format, given.by_wall_clock);
    g_autoptr(GByteArray) verdicts = g_byte_array_new();
    g_autoptr(GString) buffer = g_string_new(event_writer_heading(writer));
    for (;;) {
        const struct trace_event *event = trace_next(reader);

        if (event && has_wanted_pid(event) &&
            (!glob || has_wanted_name(verdicts, glob, event->name))) {
            struct trace_event line = *event;

            line.time_ns = trace_recorded_ns(reader, event);
            if ((given.all || is_shown(&line)) && happened_in_window(&line, options))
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
    if (glob)
        warn_of_hidden_drops(reader);
    return command_close_trace(reader);
}

static struct choice formats(size_t index)
{
    static const char *const names[] = {"text", "csv", "jsonl", NULL};

    return (struct choice){.name = names[index]};
}

/* A bare number is read as `print` writes it: whole nanoseconds, or seconds with a point. */
static bool set_time(void *ns, const char *option, const char *text, char error[TRACE_ERROR_SIZE])
{
    bool is_bare = *text && !text[strspn(text, "0123456789.")], is_whole = !strchr(text, '.');
    g_autofree char *with_unit = g_strconcat(text, !is_bare ? "" : is_whole ? "ns" : "s", NULL);
    uint64_t parsed;
    char fault[TRACE_ERROR_SIZE] = "that is too late";

    if (!units_parse_duration(with_unit, &parsed, fault) || parsed > INT64_MAX / 4)
        return trace_fail(error, "--%s %s: %s", option, text, fault);
    if (is_bare && is_whole && parsed && parsed < 100000)
        command_warn("--%s %s is taken as nanoseconds; write %ss for seconds", option, text, text);
    *(int64_t *)ns = (int64_t)parsed;
    return true;
}

static bool set_bound(void *selection, const char *option, const char *text,
                      char error[TRACE_ERROR_SIZE])
{
    char fault[TRACE_ERROR_SIZE];
    int64_t ns = 0;

    if (!wall_is_meant(text) && !set_time(&ns, option, text, error))
        return false;
    g_autofree char *value =
        wall_is_meant(text) ? g_strdup(text) : g_strdup_printf("%" PRId64 "ns", ns);
    return selection_set(selection, option, value, fault) ||
           trace_fail(error, "--%s %s: %s", option, text, fault);
}

static bool set_longer_than(void *ns, const char *option, const char *text,
                            char error[TRACE_ERROR_SIZE])
{
    given.has_shortest = true;
    return set_time(ns, option, text, error);
}

static bool set_top(void *top, const char *option, const char *text, char error[TRACE_ERROR_SIZE])
{
    return set_count(top, 0, INT32_MAX, option, text, error);
}

static const struct option_row print_options[] = {
    {"format", 0, "FORMAT", .chosen = &given.format, .choices = formats,
     .help = "text (the default), csv or jsonl"},
    {"follow", 'f', .flag = &given.reading.follow,
     .help = "go on with a live trace until its collector closes it"},
    {.include = job_options, .target = &given.selection},
    {"from", 0, "T", .set = set_bound, .target = &given.selection,
     .help = "start at this time: 1.5s after the trace began, 03:12, '2026-12-29 03:12:05', ISO "
             "8601 with a zone, or -10min; a bare whole number is nanoseconds"},
    {"to", 0, "T", .set = set_bound, .target = &given.selection,
     .help = "end at this time, which is included"},
    {"until", 0, "T", .set = set_bound, .target = &given.selection,
     .help = "the same as --to, and as in report and export"},
    {"wall-clock", .flag = &given.by_wall_clock, .help = "show times as dates and times of day"},
    {"name", 0, "GLOB", .text = &given.reading.name_glob,
     .help = "only events with these names; a sample has the name of its innermost function"},
    {"all", .flag = &given.all,
     .help =
         "also thread exits, clock measurements, unknown CPU states, and begins and ends for the "
         "spans that cross --from and --to"},
    {"spans", .flag = &given.spans,
     .help =
         "one row for each span, with its start, duration, self time and arguments; each option "
         "below implies it"},
    {"longer-than", 0, "T", .set = set_longer_than, .target = &given.longer_than_ns,
     .flag = &given.spans, .help = "only the spans that last longer than T"},
    {"top", 0, "N", .set = set_top, .target = &given.top, .flag = &given.spans,
     .help = "only the N longest spans, the longest first"},
    {0},
};

COMMAND("print", run_print, .summary = "Print the events of a trace", .operands = ONE_TRACE,
        .options = print_options)
