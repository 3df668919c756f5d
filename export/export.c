#include "export/export.h"

#include "export/common/feed.h"
#include "libtrace/include/error.h"

static bool check(const struct output *output, char error[CR_READ_ERROR_SIZE])
{
    return output_is_sound(output) ||
           trace_fail(error, "%s", output->error ?: "the export was interrupted");
}

double export_fraction_read(const struct cr_summary *read)
{
    const int64_t end_ns = MIN(read->until_ns, read->end_ns);

    return (double)(read->last_ns - read->first_ns) / (double)MAX(end_ns - read->first_ns, 1);
}

struct totals {
    uint64_t events, samples;
    bool has_sampler;
};

static void add_streams(const struct cr_reader *reader, struct totals *totals)
{
    const uint64_t *events = cr_read_column(reader, "events")->values;
    const uint64_t *samples = cr_read_column(reader, "samples")->values;
    const struct cr_column *kinds = cr_read_column(reader, "kind");

    for (size_t row = 0; row < cr_read_batch(reader)->row_count; row++) {
        totals->events += events[row];
        totals->samples += samples[row];
        totals->has_sampler |= g_str_equal(cr_column_text(kinds, row), "sampler");
    }
}

bool export_choose(struct export_request *request, bool wants_samples, const struct output *output,
                   char error[CR_READ_ERROR_SIZE])
{
    const struct exporter *format = request->variant = request->format;
    struct cr_reader *reader = cr_read_open(request->trace, "streams", NULL, error);
    struct totals totals = {0};

    if (!reader)
        return false;
    while (cr_read_next(reader) == CR_READ_ROWS)
        add_streams(reader, &totals);
    cr_read_close(reader);
    request->has_sampler = totals.has_sampler;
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
                 char error[CR_READ_ERROR_SIZE])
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

static void read_all(const struct export_request *request, struct output *output,
                     const struct feed *feed)
{
    struct cr_reader *reader = feed_reader(feed);
    uint64_t limit = request->on_too_many ? request->format->viewer_events : 0;
    int64_t fitting_ns = 0;

    for (enum cr_read_status status;
         output_is_sound(output) && (status = cr_read_next(reader)) != CR_READ_END;) {
        if (status == CR_READ_FAILED) {
            output_fail(output, "%s", cr_read_message(reader));
            return;
        }
        if (status != CR_READ_ROWS && request->on_problem)
            request->on_problem(output->context, status, cr_read_message(reader));

        const struct cr_summary *read = cr_read_summary(reader);
        uint64_t events = read->events + read->samples + feed_cpu_states(feed);
        /* With a margin, since the caller rounds the window. */
        if (events <= limit - limit / 100)
            fitting_ns = read->last_ns;
        if (limit && events > limit) {
            request->on_too_many(output->context, request->format, read->first_ns,
                                 MAX(fitting_ns, read->first_ns));
            limit = 0;
        }
        output_progress(output, export_fraction_read(read));
    }
}

bool export_write(const struct export_request *request, struct output *output,
                  struct cr_summary *summary, char error[CR_READ_ERROR_SIZE])
{
    struct feed *feed =
        feed_start(request->variant, request->trace, request->options, output, error);

    if (!feed)
        return false;
    start_stage(output, "exporting");
    read_all(request, output, feed);
    *summary = *cr_read_summary(feed_reader(feed));
    start_stage(output, "sorting");
    feed_finish(feed);
    return (output_is_sound(output) && output_commit(output)) || check(output, error);
}
