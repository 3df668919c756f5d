/* One row for each collector's or sampler's output, with its totals and losses. */
#include "libread/table.h"

enum {
    HOST,
    KIND,
    EPOCH,
    FIRST,
    END,
    EVENTS,
    SAMPLES,
    DROPPED,
    LOST,
    ROTATED,
    CLOSED,
    COPY,
    CELLS
};

static void finish(void *self)
{
    struct scan *scan = *(struct scan **)self;
    const struct trace_reader *reader = replay_reader(scan->replay);
    struct trace_summary summary;

    trace_summarize(reader, &summary);
    for (uint32_t i = 0; i < summary.stream_count; i++) {
        const struct trace_stream *stream = trace_stream_at(reader, i);

        if (!query_wants_stream(&scan->query, stream))
            continue;

        union cell *row = scan_add_row(scan);
        row[HOST].text = stream->host;
        row[KIND].text = stream->is_sampler ? "sampler" : "collector";
        row[EPOCH].number = summary.start_realtime_ns;
        row[FIRST].number = summary.first_ns;
        row[END].number = stream->end_ns;
        row[EVENTS].number = (int64_t)stream->totals.events;
        row[SAMPLES].number = (int64_t)stream->totals.samples;
        row[DROPPED].number = (int64_t)stream->totals.dropped;
        row[LOST].number = (int64_t)stream->totals.lost_samples;
        row[ROTATED].number = stream->rotated_away;
        row[CLOSED].number = stream->closed;
        row[COPY].number = stream->is_copy;
    }
}

const struct table streams_table = {
    .name = "streams",
    .columns = (const struct column_plan[]){{"host", FROM_TEXT, HOST},
                                            {"kind", FROM_TEXT, KIND},
                                            {"epoch_ns", FROM_INT64, EPOCH},
                                            {"trace_first_ns", FROM_INT64, FIRST},
                                            {"end_ns", FROM_INT64, END},
                                            {"events", FROM_UINT64, EVENTS},
                                            {"samples", FROM_UINT64, SAMPLES},
                                            {"dropped", FROM_UINT64, DROPPED},
                                            {"lost_samples", FROM_UINT64, LOST},
                                            {"start_deleted", FROM_INT32, ROTATED},
                                            {"closed", FROM_INT32, CLOSED},
                                            {"is_copy", FROM_INT32, COPY},
                                            {0}},
    .cell_count = CELLS,
    .timing = TIMING_NEWEST,
    .with_cpu = true,
    .state_size = sizeof(struct scan *),
    .finish = finish,
};
