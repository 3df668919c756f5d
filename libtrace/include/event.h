/*
 * What a reader of a trace sees. Names, kinds, threads, processes and streams live as long as
 * their reader, and have dense indexes that count from 0 in order of appearance.
 * All text comes from the traced program: it ends in a zero, but may hold any other byte.
 */
#ifndef LIBTRACE_INCLUDE_EVENT_H
#define LIBTRACE_INCLUDE_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRACE_MAX_FIELDS 16
#define TRACE_NO_TIME INT64_MIN /* A time argument that the program gave as unknown. */

/* An event of a type has at least the fields listed, in this order. Its kind may add more. */
enum trace_type {
    TRACE_OTHER, /* A kind that this version has no special use for. */
    TRACE_BEGIN,
    TRACE_END,
    TRACE_MARK,
    TRACE_COUNTER,    /* value:int, and at:time if the program supplied one */
    TRACE_GAUGE,      /* value:float, likewise */
    TRACE_NOTE,       /* text:text */
    TRACE_INTERVAL,   /* track:uint start:time end:time */
    TRACE_CORRECTION, /* at:time */
    TRACE_STATE,      /* The name is the thread's new state; the empty name is "none". */
    TRACE_PHASE,
    TRACE_MEASURE_START,
    TRACE_MEASURE_STOP,
    TRACE_TRACK_CREATE, /* All seven: track:uint */
    TRACE_TRACK_READY,
    TRACE_TRACK_RUN,
    TRACE_TRACK_SUSPEND,
    TRACE_TRACK_RESUME,
    TRACE_TRACK_FINISH,
    TRACE_TRACK_DESTROY,
    TRACE_DEPEND,     /* before:uint after:uint */
    TRACE_STEAL,      /* track:uint worker:int bytes:uint */
    TRACE_PUSH,       /* likewise */
    TRACE_DATA_READ,  /* address:address bytes:uint producer_cpu:int produced:time */
    TRACE_DATA_WRITE, /* address:address bytes:uint */
    TRACE_PLACEMENT,  /* address:address bytes:uint node:int */
    TRACE_FLOW_OUT,   /* id:uint */
    TRACE_FLOW_IN,    /* id:uint */
    TRACE_SEND,       /* peer:int bytes:uint tag:int channel:uint id:uint */
    TRACE_MULTICAST,  /* likewise, one event per receiver */
    TRACE_RECEIVE,    /* likewise */
    /* set:uint reset:uint, then one number per PAPI counter, named after it: its total on this
     * thread since the last reading with reset=1. At a span it follows the begin and precedes the
     * end. */
    TRACE_COUNTERS,
    /* From here on: what the tracer says about the run. These do not count as events. */
    TRACE_NOTICE,      /* text:text */
    TRACE_DROPPED,     /* value:uint, the events that this thread lost just before */
    TRACE_WAIT,        /* value:uint count:uint, nanoseconds spent on a full ring just before */
    TRACE_PAUSE,       /* reach:uint{0=thread,1=process,2=session} */
    TRACE_RESUME,      /* likewise */
    TRACE_THREAD_EXIT, /* clean:uint, 0 if the thread was found dead */
    TRACE_CLOCK,       /* round:uint at:time uncertainty:uint */
    /* These four are the sampler's: see samples.h. */
    TRACE_SAMPLE,    /* stack:uint period_ns:uint. The name is that of the innermost function. */
    TRACE_CPU_STATE, /* state:uint. It holds until the thread's next. */
    TRACE_CPU_USE,   /* running_ns, waiting_ns, kernel_ns, minor_faults, major_faults: all uint */
    /* value:uint doubtful_ns:uint. So many samples and switches of this host are missing, and its
     * threads' states may have been wrong for that long. */
    TRACE_SAMPLES_LOST,
    TRACE_GAP,          /* Stored only: readers see what follows from it. */
    TRACE_NAME_OFF,     /* Stored only. */
    TRACE_PROCESS_EXIT, /* Stored only. */
    TRACE_HOLD,         /* Stored only. */
    TRACE_RELEASE,      /* Stored only. */
    TRACE_TYPE_COUNT,
};

static inline bool trace_type_is_event(enum trace_type type)
{
    return type < TRACE_NOTICE;
}

/* The `reach` of a pause or resume. */
enum trace_reach {
    TRACE_REACH_THREAD,
    TRACE_REACH_PROCESS,
    TRACE_REACH_SESSION,
    TRACE_REACH_CUT, /* The thread was recording, but `corering cut` has left this time out. */
};

/* What a trace that `corering cut` wrote says of itself. Readers keep to its window. */
struct trace_excerpt {
    int64_t start_realtime_ns; /* Time 0 of the next two; 0 if the trace is no cut. */
    int64_t from_ns, to_ns;    /* Inclusive. INT64_MAX for no end. */
    bool lacks_threads;        /* Of its jobs, at some time. */
    bool lacks_start;          /* The oldest files of its source had been deleted. */
    bool has_gaps;             /* It holds only some phases or measurement intervals. */
};

/* The values are the letters that stand for them in a file. */
enum trace_field_type {
    TRACE_INT = 'i',
    TRACE_UINT = 'u',
    TRACE_FLOAT = 'f',
    TRACE_ADDRESS = 'a',
    TRACE_TIME = 't',
    TRACE_TEXT = 's',
};

struct trace_label {
    int64_t value;
    const char *text;
};

struct trace_field {
    const char *name;
    enum trace_field_type type;
    uint32_t label_count;
    const struct trace_label *labels;
};

struct trace_kind {
    const char *name; /* "begin", "send", ...; kinds with different fields share a name. */
    uint32_t index;
    enum trace_type type;
    uint32_t field_count;
    struct trace_field fields[TRACE_MAX_FIELDS];
};

enum trace_activity {
    TRACE_UNCLASSIFIED,
    TRACE_WORKING,
    TRACE_IDLE,
    TRACE_WAITING,
    TRACE_RUNTIME,
    TRACE_COMMUNICATING,
    TRACE_IO,
    TRACE_ACTIVITY_COUNT,
};

/* Equal texts are one name, across all streams. */
struct trace_name {
    const char *text;
    uint32_t length;
    uint32_t index;
    enum trace_activity activity;
};

struct trace_ring {
    int32_t cpu;  /* -1 for a spare ring. */
    int32_t node; /* Its NUMA node, or -1. */
    uint64_t size;
    uint64_t fill; /* Bytes, at the newest chunk read. */
    uint64_t peak_fill;
};

/* A writer's running totals since its stream began, including files deleted since. */
struct trace_totals {
    uint64_t events;
    uint64_t dropped;
    uint64_t late;
    uint64_t waits;
    uint64_t wait_ns;
    uint64_t spare_events;                      /* Those that took the path without rseq. */
    uint64_t samples, lost_samples, cpu_states; /* A sampler's. None of them counts as an event. */
};

/* One collector's or sampler's output. The changing fields are as of the newest chunk read. */
struct trace_stream {
    uint32_t index;
    const char *host;
    const char *session;
    const char *clock;      /* "tsc", "cntvct" or "monotonic" */
    const char *writer;     /* "io_uring" or "pwrite" */
    const char *idle_loops; /* The config's sampling.idle_loops, one glob a line. */
    uint32_t ring_count;
    const struct trace_ring *rings;
    struct trace_totals totals;
    uint64_t bytes;          /* On disk. */
    uint64_t lag_ns;         /* How far the collector was behind the clock. */
    int64_t end_ns;          /* It has recorded everything up to here. */
    int64_t wall_skew_ns;    /* The sum of the wall clock's steps: see census.h. */
    int64_t end_realtime_ns; /* Its host's wall clock at end_ns, since the Unix epoch. */
    bool closed;             /* By its collector. */
    bool rotated_away;       /* Its first files have been deleted. */
    uint64_t events_before;  /* In those files. */
    bool is_sampler;
    bool shares_host;       /* A sampler's, which has the clock and the threads of a collector's. */
    bool is_copy;           /* An earlier stream has the same events. */
    bool aligned;           /* By measurement; otherwise by the host's real-time clock. */
    int64_t uncertainty_ns; /* Of a measured alignment. */
};

struct trace_process {
    uint32_t index;
    uint64_t id; /* The same in every reader, and unique in its stream. */
    const struct trace_stream *stream;
    int32_t pid;
    int32_t parent_pid;
    int32_t rank; /* -1 if it has none. Like a thread's name and worker, it can be set late. */
    uint32_t job; /* From its launcher or CORERING_JOB, or 0: see jobs.h. Set late, too. */
    /* The same once the reader has met a second job, and until then 0: for grouping and naming. */
    uint32_t shown_job;
    const char *command;
    const char *scheduler_id; /* Such as Slurm's job and step, or NULL or "". */
    const char *arguments;    /* Likewise. They are stored only if the config asks. */
    uint64_t birth;           /* The `id` that its collector gave it, or else its own. */
    bool is_alias; /* The other stream of its host defines it too, and events name that one. */
};

#define TRACE_JOB_FORMAT "%08x"

/* What the collector itself reports belongs to a thread and a process with tid and pid 0. */
struct trace_thread {
    uint32_t index;
    uint64_t id; /* Likewise. */
    const struct trace_process *process;
    int32_t tid;
    int32_t worker; /* -1 if it has none. */
    char name[64];
    bool is_alias; /* As for a process. */
};

union trace_arg {
    int64_t i; /* Also times, converted to the trace's own. */
    uint64_t u;
    double f;
    const char *text;
};

enum trace_flag {
    /* An end or suspend that the reader made up, because the real one is not in the trace. Also a
     * thread's pause and resume, made up around a part of the trace that could not be read. */
    TRACE_TRUNCATED = 1 << 0,
    /* Made up at an edge of what is read: a begin, resume, state or phase that was already in force
     * (with its first argument at most), or the end or suspend of one that goes on. */
    TRACE_CLIPPED = 1 << 1,
    /* It concerns a track that is not running on this thread, so the thread's stack is unchanged.
     */
    TRACE_PARKED = 1 << 2,
    /* With TRACE_CLIPPED: the edge is the caller's time window, not the edge of the trace. */
    TRACE_WINDOW = 1 << 3,
    /* Recorded outside the time window, and returned for its supplied time. Its thread may not be
     * alive in the window, and its `track` is not known. */
    TRACE_DISPLACED = 1 << 4,
};

/*
 * Spans are balanced: every TRACE_BEGIN gets one TRACE_END of the same name, nested properly on its
 * track (process and `track`, or the thread where `track` is 0). Likewise on each thread, every
 * run or resume gets one suspend or finish without TRACE_PARKED, nested with the thread's spans.
 */
struct trace_event {
    int64_t time_ns;  /* Since the trace began. Never decreases from one event to the next. */
    int64_t begin_ns; /* Ends, suspends, finishes and clipped events: when it really began. */
    const struct trace_kind *kind;
    const struct trace_name *name;
    enum trace_type type;
    uint16_t arg_count; /* The kind's field count, except for a clipped begin. */
    uint16_t flags;
    const struct trace_thread *thread;
    int32_t cpu;    /* -1 if unknown. */
    uint32_t depth; /* Begins and ends: how many spans enclose it on its track. */
    uint64_t track; /* The track that the thread is running, or 0. */
    const union trace_arg *args;
};

static inline bool trace_marks_cut(const struct trace_event *event)
{
    return (event->type == TRACE_PAUSE || event->type == TRACE_RESUME) &&
           event->args[0].u == TRACE_REACH_CUT;
}

/* The fields that say when an event happened, if its program supplied that: `count` from `first`.
 */
struct trace_time_fields {
    unsigned first, count;
};

static inline struct trace_time_fields trace_supplied_fields(const struct trace_kind *kind)
{
    bool is_value = kind->type == TRACE_COUNTER || kind->type == TRACE_GAUGE;

    if (is_value && kind->field_count > 1 && kind->fields[1].type == TRACE_TIME)
        return (struct trace_time_fields){1, 1};
    if (kind->type == TRACE_INTERVAL)
        return (struct trace_time_fields){1, 2};
    return (struct trace_time_fields){0, kind->type == TRACE_CORRECTION};
}

struct trace_extent {
    int64_t start_ns, end_ns; /* Inclusive. */
};

/* When an event happened. A time that is unknown is that of its recording, or for an interval's
 * start, its end. An interval that ends before it starts has no length. */
static inline struct trace_extent trace_event_extent(const struct trace_event *event)
{
    struct trace_time_fields fields = trace_supplied_fields(event->kind);

    if (!fields.count)
        return (struct trace_extent){event->time_ns, event->time_ns};
    int64_t start = event->args[fields.first].i;
    int64_t end = event->args[fields.first + fields.count - 1].i;
    end = end == TRACE_NO_TIME ? event->time_ns : end;
    start = start == TRACE_NO_TIME ? end : start;
    return (struct trace_extent){start, end > start ? end : start};
}

/* Returns the position of a field, or -1. */
int trace_field_index(const struct trace_kind *kind, const char *name);

/* Returns the label of a value, or NULL. */
const char *trace_field_label(const struct trace_field *field, int64_t value);

#endif
