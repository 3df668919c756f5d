#include "export/export.h"

#include "export/common/feed.h"
#include "libtrace/include/newest.h"

enum { EVENTS_PER_STEP = 1 << 16 };

static bool check(const struct output *output, char error[TRACE_ERROR_SIZE])
{
    return output_is_sound(output) ||
           trace_fail(error, "%s", output->error ?: "the export was interrupted");
}

bool export_choose(struct export_request *request, bool wants_samples, const struct output *output,
                   char error[TRACE_ERROR_SIZE])
{
    const struct exporter *format = request->variant = request->format;
    struct trace_reader *reader = newest_open(request->trace, error);

    if (!reader)
        return false;

    struct trace_totals totals = newest_totals(reader);
    struct trace_summary summary;
    trace_summarize(reader, &summary);
    trace_close(reader);
    request->has_sampler = summary.sampler_count > 0;
    if (wants_samples && !request->has_sampler)
        return trace_fail(error, "%s has no samples; record them with --trace cpu", request->trace);
    if (format->of_samples &&
        (wants_samples || (totals.samples && (format->prefers_samples || !totals.events))))
        request->variant = format->of_samples;
    if (request->variant->stack_sample || !totals.samples)
        return true;

    g_autofree char *warning =
        g_strdup_printf("this export leaves out the trace's samples; %s",
                        format->of_samples ? "--samples writes them in place of the spans"
                                           : "perfetto, pprof and folded can hold them");
    output_warn(output, warning);
    return true;
}

bool export_open(const struct export_request *request, const char *path, struct output *output,
                 char error[TRACE_ERROR_SIZE])
{
    const struct exporter *format = request->format;

    output->stream = -1;
    if (format->missing)
        return trace_fail(error, "this corering was built without %s", format->missing);
    output_open(output, path, format->layout, format->main_file, request->trace);
    return check(output, error);
}

static void start_stage(const struct output *output, const char *stage)
{
    if (output->on_stage)
        output->on_stage(output->context, stage);
}

static void replay_all(const struct export_request *request, struct output *output,
                       const struct feed *feed, struct replay *replay, struct replay_totals *totals)
{
    const struct selection *selection = request->selection;
    uint64_t limit = request->on_too_many ? request->format->viewer_events : 0;
    int64_t fitting_ns = 0;

    for (bool more = true; more && output_is_sound(output);) {
        struct trace_summary summary;

        more = replay_step(replay, EVENTS_PER_STEP) == REPLAY_MORE;
        replay_count(replay, totals);

        uint64_t events = totals->events + totals->samples + feed_cpu_states(feed);
        /* With a margin, since the caller rounds the window. */
        if (events <= limit - limit / 100)
            fitting_ns = totals->last_ns;
        if (limit && events > limit) {
            request->on_too_many(output->context, request->format, totals->first_ns,
                                 MAX(fitting_ns, totals->first_ns));
            limit = 0;
        }
        trace_summarize(replay_reader(replay), &summary);

        int64_t end_ns = selection->has_to ? MIN(selection->to_ns, summary.end_ns) : summary.end_ns;
        output_progress(output, (double)(totals->last_ns - totals->first_ns) /
                                    (double)MAX(end_ns - totals->first_ns, 1));
    }
}

bool export_write(const struct export_request *request, struct output *output,
                  struct replay_totals *totals, char error[TRACE_ERROR_SIZE])
{
    struct replay_options how = {.selection = request->selection,
                                 .with_cpu = request->variant->stack_sample,
                                 .on_problem = request->on_problem,
                                 .context = output->context};
    struct replay *replay = replay_open(request->trace, &how, error);

    if (!replay)
        return false;

    struct feed *feed = feed_start(request->variant, replay, request->selection, output);
    start_stage(output, "exporting");
    replay_all(request, output, feed, replay, totals);
    start_stage(output, "sorting");
    feed_finish(feed);
    replay_close(replay);
    return (output_is_sound(output) && output_commit(output)) || check(output, error);
}
