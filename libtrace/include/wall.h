/* Times of day, as people type and read them, and where they lie in a trace. The zone is TZ's. */
#ifndef LIBTRACE_INCLUDE_WALL_H
#define LIBTRACE_INCLUDE_WALL_H

#include "libtrace/include/census.h"

struct wall_time {
    enum {
        WALL_NONE,
        WALL_AGO,         /* `ns` before now. */
        WALL_TIME_OF_DAY, /* `seconds` after a midnight. */
        WALL_DATE,        /* `seconds` since 1970-01-01 00:00, on the same clock. */
    } sort;
    int64_t seconds, ns;
    int64_t precision_ns; /* 03:12 stands for a whole minute. */
    bool has_zone;
    int32_t zone_seconds; /* East of UTC. */
    char text[64];
};

/* Whether the text is meant as such a time, and not as a duration. */
bool wall_is_meant(const char *text);

/* An error says what is wrong and what was expected. The caller adds whose text it was. */
bool wall_parse(const char *text, struct wall_time *time, char error[TRACE_ERROR_SIZE]);

/* A trace's own clock. */
struct wall_clock {
    const struct trace_summary *summary;
    const struct trace_census *census;
};

/* A time of the trace, in nanoseconds since the Unix epoch. */
int64_t wall_at(struct wall_clock clock, int64_t trace_ns);

/* Where to look for a time. */
struct wall_search {
    struct trace_extent kept;
    struct trace_extent likely; /* Of several answers, one that lies here is taken. */
    /* A time without a date may instead be the first such after, or the last before, a known time
     * of the trace. 0 for neither, else 1 or -1. */
    int direction;
    int64_t known_ns;
};

/* The result may lie outside what is kept. An error for a time that never was or is ambiguous. */
bool wall_find(struct wall_clock clock, const struct wall_time *time,
               const struct wall_search *search, int64_t *trace_ns, char error[TRACE_ERROR_SIZE]);

enum wall_style {
    WALL_SECONDS, /* 2026-12-29 03:12:05 */
    WALL_ZONED,   /* 2026-12-29 03:12:05+01:00 */
    WALL_EXACT,   /* 2026-12-29T03:12:05.123456789+01:00 */
};

struct wall_text {
    char text[128];
};

struct wall_text wall_format(int64_t realtime_ns, enum wall_style style);

/* "from ... to ...", of two times of the trace. */
struct wall_text wall_range(struct wall_clock clock, struct trace_extent extent);

#endif
