/* An OTF2 archive being written, with its definitions. Those of events are made on first use. */
#ifndef EXPORT_OTF2_ARCHIVE_H
#define EXPORT_OTF2_ARCHIVE_H

#include <otf2/otf2.h>

#include "export/common/communicators.h"
#include "export/exporter.h"

#define ARCHIVE_NAME "traces"

/* The room of a row that this format asks for. */
struct location {
    uint32_t id;
    bool communicates;
    uint64_t event_count; /* To be set before archive_close(). */
};

static inline struct location *archive_location(const struct row *row)
{
    return (struct location *)row->own;
}

struct archive {
    struct export *export;
    const struct communicators *communicators;
    OTF2_Archive *handle;
    OTF2_GlobalDefWriter *definitions;
    GPtrArray *locations; /* Rows, by id. */
    uint32_t speaker_count, participant_count;
    struct dictionary strings, regions, attributes, metrics;
};

/* Numbers the locations; a communicator's id is its index. Returns false after output_fail(), by
 * which libotf2's own errors are reported too. Close it either way. */
bool archive_open(struct archive *archive, struct export *export,
                  const struct communicators *communicators);
void archive_close(struct archive *archive);

uint32_t archive_rank(const struct communicator *communicator, const struct row *row);

OTF2_StringRef archive_string(struct archive *archive, const char *text);
OTF2_RegionRef archive_region(struct archive *archive, const char *name, OTF2_RegionRole role,
                              OTF2_Paradigm paradigm);
OTF2_AttributeRef archive_attribute(struct archive *archive, const char *name, OTF2_Type type);
OTF2_MetricRef archive_metric(struct archive *archive, const char *name, enum point_kind kind);

static inline OTF2_Type archive_metric_type(enum point_kind kind)
{
    return kind == POINT_GAUGE     ? OTF2_TYPE_DOUBLE
           : kind == POINT_COUNTER ? OTF2_TYPE_INT64
                                   : OTF2_TYPE_UINT64;
}

#endif
