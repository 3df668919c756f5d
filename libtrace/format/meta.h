/* The columns that describe a chunk's events and its stream, written and read. */
#ifndef LIBTRACE_FORMAT_META_H
#define LIBTRACE_FORMAT_META_H

#include "libtrace/format/bytes.h"
#include "libtrace/format/format.h"
#include "libtrace/include/stream_settings.h"

/* ---- COLUMN_DEFINITIONS and COLUMN_VOCABULARY: all that the chunk mentions ---- */

enum definition_type {
    DEFINES_NAME,
    DEFINES_KIND,
    DEFINES_PROCESS,
    DEFINES_THREAD,
    DEFINITION_TYPES
};

struct definition {
    enum definition_type type;
    uint32_t id; /* Its number in the segment. */
    const char *text;
    union {
        uint32_t activity;
        struct cursor kind;
        struct {
            uint64_t identity;
            int32_t pid, parent_pid, rank;
        } process;
        struct {
            uint64_t identity;
            uint32_t process; /* Defined earlier in the column. */
            int32_t tid, worker;
        } thread;
    };
};

void definition_put(struct bytes *out, const struct definition *definition);
bool definition_get(struct cursor *cursor, struct definition *definition); /* False at the end. */

/* ---- Ticks ---- */

#define CLOCK_RATE_ONE (1ull << 32) /* One nanosecond a tick, in 32.32 fixed point. */

struct clock_sample {
    uint64_t ticks;
    int64_t ns; /* CLOCK_MONOTONIC */
};

static inline double clock_rate_between(struct clock_sample first, struct clock_sample second)
{
    return (double)(second.ns - first.ns) / (double)(int64_t)(second.ticks - first.ticks);
}

/* ---- COLUMN_STATUS: in every chunk ---- */

struct clock_point {
    uint64_t round; /* 0 if there is none. */
    int64_t ns;
    uint64_t uncertainty_ns;
};

struct ring_status {
    uint64_t position; /* Where the next chunk takes up. */
    uint64_t fill;
    uint64_t peak_fill;
};

/* How far supplied times lie before the start of their chunk, and after its end. */
struct supplied_reach {
    int64_t behind_ns, ahead_ns;
};

#define SUPPLIED_UNKNOWN_NS FORMAT_MAX_NS

struct status {
    struct trace_totals totals;
    uint64_t lag_ns;
    uint64_t stranded; /* Events that could not be written before the collector stopped. */
    uint64_t program_ns_per_tick; /* The rate of cr_now(), and so of time fields. */
    int64_t monotonic_offset_ns;  /* The stream's time less the host's CLOCK_MONOTONIC. */
    int64_t wall_skew_ns;         /* The host's CLOCK_REALTIME less time 0 and the stream's time. */
    struct clock_point first_clock, last_clock;
    struct supplied_reach reach, farthest; /* In this chunk, and in any of the stream so far. */
    size_t ring_count, ring_capacity;
    struct ring_status *rings;
};

void status_put(struct bytes *out, const struct status *status);
bool status_get(struct cursor cursor, struct status *status);

/* COLUMN_SUPPLIED holds `reach` and `farthest`. Without it, they are unknown. */
void status_put_reach(struct bytes *out, const struct status *status);
bool status_get_reach(struct cursor cursor, struct status *status);

/* COLUMN_WALL_SKEW is left out while it is 0. */
void status_put_skew(struct bytes *out, const struct status *status);
bool status_get_skew(struct cursor cursor, struct status *status);

/* What a time field would hold for the start of the chunk. */
static inline uint64_t status_start_word(const struct status *status,
                                         const struct chunk_header *header)
{
    return (unsigned __int128)header->start_ticks * status->program_ns_per_tick >> 32;
}

/* A time field's value as a time of the stream. */
int64_t status_time_field_ns(const struct status *status, const struct chunk_header *header,
                             uint64_t value);

/* ---- COLUMN_EXCERPT: in the key chunks of a cut ---- */

void excerpt_put(struct bytes *out, const struct trace_excerpt *excerpt);
bool excerpt_get(struct cursor cursor, struct trace_excerpt *excerpt);

/* ---- COLUMN_STREAM: in key chunks ---- */

struct stream_facts {
    char host[256], session[256], clock[32], writer[32];
    char idle_loops[STREAM_IDLE_LOOPS_SIZE];
    size_t ring_count, ring_capacity;
    struct trace_ring *rings; /* Their cpu, node and size. */
};

void stream_facts_put(struct bytes *out, const struct stream_facts *facts);
bool stream_facts_get(struct cursor cursor, struct stream_facts *facts);

#endif
