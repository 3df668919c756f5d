/* An OTF2 archive being written, with its definitions. Those of events are made on first use. */
#ifndef CLI_EXPORT_OTF2_ARCHIVE_H
#define CLI_EXPORT_OTF2_ARCHIVE_H

#include <otf2/otf2.h>

#include "cli/export/communicators.h"
#include "cli/export/exporter.h"

#define ARCHIVE_NAME "traces"

struct archive {
    struct export *export;
    OTF2_Archive *handle;
    OTF2_GlobalDefWriter *definitions;
    struct dictionary strings, regions, attributes, metrics;
};

/* Returns false after output_fail(), as which libotf2's own errors come too. Close it either way.
 */
bool archive_open(struct archive *archive, struct export *export);

/* `event_counts` are by row. A row's location has its position for an id, and a communicator its
 * index. */
void archive_close(struct archive *archive, const struct communicators *communicators,
                   const uint64_t *event_counts);

OTF2_StringRef archive_string(struct archive *archive, const char *text);
OTF2_RegionRef archive_region(struct archive *archive, const char *name, OTF2_RegionRole role,
                              OTF2_Paradigm paradigm);
OTF2_AttributeRef archive_attribute(struct archive *archive, const char *name, OTF2_Type type);
OTF2_MetricRef archive_metric(struct archive *archive, const char *name, enum sample_kind kind);

static inline OTF2_Type archive_metric_type(enum sample_kind kind)
{
    return kind == SAMPLE_GAUGE     ? OTF2_TYPE_DOUBLE
           : kind == SAMPLE_COUNTER ? OTF2_TYPE_INT64
                                    : OTF2_TYPE_UINT64;
}

#endif
