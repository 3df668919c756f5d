/* What a format implements, and what it is given. common/feed.c makes the calls, and formats.h
 * lists the formats. */
#ifndef EXPORT_EXPORTER_H
#define EXPORT_EXPORTER_H

#include "export/common/dictionary.h"
#include "export/common/output.h"
#include "export/common/rows.h"
#include "export/common/spool.h"

struct export
{
    struct output *output;
    struct cr_reader *reader;
    struct pool pool;    /* It is cleared after finish(). */
    struct spool *spool; /* For a format that must sort what it writes. */
    struct rows rows;
    struct dictionary series; /* The names of counters and gauges. */
    int64_t start_realtime_ns;
    int64_t from_ns, to_ns;  /* Times that the program supplied are kept within these. */
    uint32_t interval_names; /* The names on bands of intervals have lower indexes. */
    int64_t last_ns;         /* The latest time reported so far. */
    uint64_t serial;         /* That of the latest event. */
};

enum point_kind { POINT_COUNTER, POINT_GAUGE, POINT_HARDWARE };

/* One value of a counter, a gauge or a PAPI counter. Its time may lie in the past. */
struct point {
    enum point_kind kind;
    const char *name;
    uint32_t series; /* Its name's number in export->series. */
    int64_t time_ns;
    union cr_trace_arg value;
    uint64_t increase; /* Of a PAPI counter, since this thread's reading before. */
    bool of_process;
};

/* A call stack that the sampler saw. */
struct stack_sample {
    const struct cr_trace_call *call;
    int64_t time_ns, period_ns;
};

/*
 * Only finish() is required. On each row, the times of open() and close() never
 * decrease. A task that moves closes its frames on one thread and opens them again on the next;
 * `event` is NULL where an edge has none of its own.
 */
struct exporter {
    const char *name;
    const char *purpose; /* Who reads it, and which files it makes. */
    const char *missing; /* The library that it needs, if this build was made without it. */
    enum output_layout layout;
    const char *main_file; /* See output_open(). */
    const char *viewer;
    uint64_t viewer_events; /* More than this earns a warning, unless it is 0. */
    size_t
        state_size;  /* Of `self`, which starts with a pointer to the export, and is else zeros. */
    size_t row_size; /* Of row->own. */
    double gauge_step;    /* If not 0, it stores a gauge as a 64-bit count of these. */
    bool shows_collector; /* It has a row for what the collector itself reports. */
    bool
        shows_intervals; /* Intervals come as frames on bands, after all else. A GPU's always do. */
    bool shows_course;   /* So do states and phases, as they happen. */

    /* For a format that holds either spans or stack samples: the calls that write the samples. */
    const struct exporter *of_samples;
    bool prefers_samples;

    void (*start)(void *self);

    /* In place of all but finish(): each event as the reader gives it. */
    void (*raw)(void *self, const struct cr_trace_event *event);

    void (*add_row)(void *self, struct row *row);

    /* The frame is on top of the row during both. */
    void (*open)(void *self, struct row *row, int64_t time_ns, const struct cr_trace_event *event);
    void (*close)(void *self, struct row *row, int64_t time_ns, const struct cr_trace_event *event);

    /* The row's frames, activity or state have changed. Several changes may share a time. */
    void (*changed)(void *self, struct row *row, int64_t time_ns);

    /* Counters, gauges and PAPI readings. Without it they come as events. */
    void (*point)(void *self, struct row *row, const struct point *point);

    /* Without it, the samplers' streams are not read. With it and shows_course, the CPU states of
     * threads come as frames on bands. */
    void (*stack_sample)(void *self, struct row *row, const struct stack_sample *sample);

    /* Every event that is not covered above. */
    void (*event)(void *self, struct row *row, const struct cr_trace_event *event);

    /* Directly after the event of its later end, if both ends are exported. */
    void (*message)(void *self, struct row *from, struct row *to,
                    const struct cr_trace_message *message);

    /* Writes the rest, also after a failure. There is at least one row, and they are arranged. */
    void (*finish)(void *self);
};

/* A time argument, moved into the selection. An unknown one is the time of its event. */
static inline int64_t export_time(const struct export *export, const struct cr_trace_event *event,
                                  unsigned argument)
{
    int64_t time_ns = event->args[argument].i;

    return time_ns == CR_TRACE_NO_TIME ? event->time_ns
                                       : CLAMP(time_ns, export->from_ns, export->to_ns);
}

/* Its own, within the times that a viewer can show. */
static inline void export_interval(const struct export *export, const struct cr_trace_event *event,
                                   int64_t *start_ns, int64_t *end_ns)
{
    *start_ns = CLAMP(event->start_ns, export->from_ns, export->to_ns);
    *end_ns = CLAMP(event->end_ns, export->from_ns, export->to_ns);
}

static inline bool export_is_message_end(enum cr_trace_type type)
{
    return type >= CR_TRACE_FLOW_OUT && type <= CR_TRACE_RECEIVE;
}

/* A key for a GHashTable of plain pointers. Only its low half is hashed, so that holds both. */
static inline void *export_pair(uint32_t high, uint32_t low)
{
    return GSIZE_TO_POINTER((size_t)high << 32 | (uint32_t)(high * 2654435761u + low));
}

/* An item of an array of uint32_t, which grows with zeros to hold it. */
static inline uint32_t *export_slot(GArray *array, uint32_t index)
{
    if (index >= array->len)
        g_array_set_size(array, index + 1);
    return &g_array_index(array, uint32_t, index);
}

/* The nearest integer that there is. Not for NaN. */
static inline int64_t export_round(double value)
{
    return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : __builtin_llround(value);
}

/* Its number in export->series. */
static inline uint32_t export_series(struct export *export, const char *name, const char *kind)
{
    return dictionary_number_by_kind(&export->series, name, kind);
}

/* When the trace began, in the local time zone or in UTC. */
struct tm export_date(const struct export *export, bool local);

#endif
