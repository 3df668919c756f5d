#include "libtrace/include/adoption.h"

#include "libtrace/read/stream.h"

static struct catalog *catalog_of(const struct trace_reader *reader)
{
    return &reader_playback(reader)->shared.catalog;
}

uint32_t trace_name_count(const struct trace_reader *reader)
{
    return catalog_of(reader)->lists[DEFINES_NAME].count;
}

uint32_t trace_call_count(const struct trace_reader *reader)
{
    return reader_playback(reader)->shared.calls.count;
}

struct trace_origin trace_origin_of(const struct trace_name *name)
{
    const struct origin *origin = &((const struct catalog_name *)name)->origin;

    return (struct trace_origin){origin->qualifier_length, origin->path_hash, origin->build_hash,
                                 origin->file_name};
}

const struct trace_name *trace_adopt_name(struct trace_reader *reader, const char *text,
                                          enum trace_activity activity,
                                          const struct trace_origin *origin)
{
    struct origin own = {0};

    if (origin)
        own = (struct origin){0, origin->qualifier_length, origin->path_hash, origin->build_hash,
                              origin->file_name};
    return catalog_adopt_name(catalog_of(reader),
                              &(struct definition){DEFINES_NAME, 0, text, .activity = activity},
                              own.file_name ? &own : NULL);
}

const struct trace_call *trace_adopt_call(struct trace_reader *reader,
                                          const struct trace_call *model)
{
    return calls_adopt(&reader_playback(reader)->shared.calls, catalog_of(reader), model);
}

const struct trace_thread *trace_adopt_thread(struct trace_reader *reader,
                                              const struct trace_thread *model, bool describes)
{
    return catalog_adopt_thread(catalog_of(reader), model, describes);
}

void trace_adopt_counts(struct trace_reader *reader, const struct trace_summary *other)
{
    struct trace_summary *counts = &reader_playback(reader)->counts;

    counts->events += other->events;
    counts->dropped += other->dropped;
    counts->late += other->late;
    counts->waits += other->waits;
    counts->wait_ns += other->wait_ns;
    counts->truncated_spans += other->truncated_spans;
    counts->unmatched_ends += other->unmatched_ends;
    counts->damaged_places += other->damaged_places;
    counts->missed_places += other->missed_places;
    counts->missed_events += other->missed_events;
}
