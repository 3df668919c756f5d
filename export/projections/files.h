/* The files of a Projections export, and the records that they are written from. */
#ifndef EXPORT_PROJECTIONS_FILES_H
#define EXPORT_PROJECTIONS_FILES_H

#include "export/exporter.h"

enum record_type {
    SENT = 1,
    ENTRY_BEGINS,
    ENTRY_ENDS,
    RUN_BEGINS = 6,
    RUN_ENDS,
    INTERRUPTION_BEGINS,
    INTERRUPTION_ENDS,
    TRACING_ON = 11,
    TRACING_OFF,
    INSTANT,
    IDLE_BEGINS,
    IDLE_ENDS,
    PACK_BEGINS,
    UNPACK_BEGINS = 18,
    USER_INTEGER = 26,
    MEMORY,
    NOTE,
    NOTE_OVER,
    PHASE_ENDS,
    STATISTIC = 32,
    BRACKET_BEGINS = 98,
    BRACKET_ENDS,
    BRACKET,
    /* These have no line. They change what later lines of entries say. */
    CAUSE,
    READING,
};

/* In the spool, grouped by the index of its row. The text of a note follows it. */
struct record {
    enum record_type type;
    uint32_t id;              /* Of an entry, a user event, a statistic or a PAPI counter. */
    const struct row *source; /* Of a cause. */
    int64_t serial;           /* Of a message; or the start of a bracket. */
    union cr_trace_arg value; /* Bytes, an object's index, a nesting, a point or another time. */
};

struct projections {
    struct export *export;
    uint64_t order; /* Even, so that a record can later be slipped in before another. */
    struct dictionary entries, events, statistics, counters;
    uint32_t phases;
};

/* Each row's own room starts with its count of lines. */
void projections_write(struct projections *projections);

#endif
