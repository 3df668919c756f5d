#include "export/export.h"

#include "export/common/feed.h"

enum { EVENTS_PER_STEP = 1 << 16 };

static bool check(const struct output *output, char error[TRACE_ERROR_SIZE])
{
    return output_is_sound(output) ||
           trace_fail(error, "%s", output->error ?: "the export was interrupted");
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
                       struct replay *replay, struct replay_totals *totals)
{
    const struct selection *selection = request->selection;
    uint64_t limit = request->on_too_many ? request->format->viewer_events : 0;
    int64_t fitting_ns = 0;

    for (bool more = true; more && output_is_sound(output);) {
        struct trace_summary summary;

        more = replay_step(replay, EVENTS_PER_STEP) == REPLAY_MORE;
        replay_count(replay, totals);
        /* With a margin, since the caller rounds the window. */
        if (totals->events <= limit - limit / 100)
            fitting_ns = totals->last_ns;
        if (limit && totals->events > limit) {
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
                                 .on_problem = request->on_problem,
                                 .context = output->context};
    struct replay *replay = replay_open(request->trace, &how, error);

    if (!replay)
        return false;

    struct feed *feed = feed_start(request->format, replay, request->selection, output);
    start_stage(output, "exporting");
    replay_all(request, output, replay, totals);
    start_stage(output, "sorting");
    feed_finish(feed);
    replay_close(replay);
    return (output_is_sound(output) && output_commit(output)) || check(output, error);
}
