#include "libtrace/include/newest.h"

#include <glib.h>

struct trace_reader *newest_open(const char *directory, char error[TRACE_ERROR_SIZE])
{
    struct trace_reader *reader =
        trace_open(directory, &(struct trace_options){.last_ns = 1}, error);

    while (reader && trace_next(reader))
        ;
    return reader;
}

bool newest_summary(const char *directory, struct trace_summary *summary,
                    char error[TRACE_ERROR_SIZE])
{
    struct trace_reader *reader = trace_open(directory, NULL, error);

    *summary = (struct trace_summary){0};
    if (!reader)
        return false;
    trace_summarize(reader, summary);
    trace_close(reader);
    return true;
}

struct trace_totals newest_totals(const struct trace_reader *reader)
{
    struct trace_summary summary;
    struct trace_totals sum = {0};

    trace_summarize(reader, &summary);
    for (uint32_t i = 0; i < summary.stream_count; i++) {
        const struct trace_totals *totals = &trace_stream_at(reader, i)->totals;

        sum.events += totals->events;
        sum.dropped += totals->dropped;
        sum.late += totals->late;
        sum.waits += totals->waits;
        sum.spare_events += totals->spare_events;
        sum.samples += totals->samples;
        sum.lost_samples += totals->lost_samples;
        sum.cpu_states += totals->cpu_states;
    }
    return sum;
}

double newest_ring_fill(const struct trace_stream *stream)
{
    double fullest = 0;

    for (uint32_t i = 0; i < stream->ring_count; i++)
        fullest = MAX(fullest, (double)stream->rings[i].fill / MAX(stream->rings[i].size, 1));
    return fullest;
}

int64_t newest_age_ns(const struct trace_summary *summary)
{
    int64_t end_us = summary->end_realtime_ns / 1000;

    return CLAMP(g_get_real_time() - end_us, 0, INT64_MAX / 2000) * 1000;
}
