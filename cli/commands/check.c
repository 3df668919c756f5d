#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "libtrace/include/text.h"
#include "libtrace/include/units.h"

static void print_problem(void *context, enum trace_problem problem, const char *message)
{
    static const char *const words[] = {
        [TRACE_UNFINISHED] = "incomplete", [TRACE_DAMAGE] = "damage", [TRACE_MISSED] = "missed"};
    g_autofree char *safe = text_for_terminal(message);

    (void)context;
    printf("%s: %s\n", words[problem], safe);
}

/* Whether keep_size or a person deleted them, the trace does not say. */
static void print_deleted(const struct trace_reader *reader, const struct trace_summary *summary)
{
    uint64_t events = 0;
    bool rotated = false;

    for (uint32_t i = 0; i < summary->stream_count; i++) {
        const struct trace_stream *stream = trace_stream_at(reader, i);

        rotated |= stream->rotated_away;
        events += stream->rotated_away ? stream->events_before : 0;
    }
    if (rotated)
        printf("; the oldest files, with %s, have been deleted", units_count(events, "event").text);
    if (summary->missed_events)
        printf("; %" PRIu64 " events were deleted before they could be checked",
               summary->missed_events);
}

static int run_check(char **operands)
{
    struct trace_summary summary;
    uint64_t samples = 0, lost = 0;
    struct trace_reader *reader = command_open_trace(
        operands[0], &(struct trace_options){.with_cpu = true, .on_problem = print_problem});

    if (!reader)
        return EXIT_FAILED;
    for (const struct trace_event *event; (event = trace_next(reader));) {
        samples += event->type == TRACE_SAMPLE;
        lost += event->type == TRACE_SAMPLES_LOST ? event->args[0].u : 0;
    }
    trace_summarize(reader, &summary);
    printf("%s: %s, %" PRIu64 " dropped",
           summary.damaged_places ? "damaged"
           : summary.complete     ? "ok"
                                  : "incomplete",
           units_count(summary.events, "event").text, summary.dropped);
    if (summary.sampler_count)
        printf(", %s, %" PRIu64 " lost", units_count(samples, "sample").text, lost);
    if (summary.damaged_places)
        printf(", %s", units_count(summary.damaged_places, "damaged place").text);
    print_deleted(reader, &summary);
    if (summary.copied_streams)
        printf("; %u host %s again", summary.copied_streams,
               summary.copied_streams == 1 ? "folder is a copy of another, and counts"
                                           : "folders are copies of others, and count");
    puts(summary.complete
             ? ""
             : "; not closed, so its collector is running, or was killed (see `corering recover`)");
    return command_close_trace(reader);
}

COMMAND("check", run_check, .summary = "Verify every checksum and event of a trace",
        .details = "Exits with 1 if there is damage. An unfinished end is reported, but is none.\n",
        .operands = ONE_TRACE)
