/*
 * What cr_read_visit() shows of a trace: all that happens, in one order of time, with typed
 * arguments. Include <corering/read.h>, which includes this.
 *
 * Names, kinds, threads, processes, streams and calls keep their addresses until the reader is
 * closed, and each sort has indexes that count from 0. All else lasts for one callback. Times are
 * nanoseconds since the trace began. Texts are the traced program's, and may hold any byte.
 *
 * Later versions add flags, add values at the end of the enums, and add members at the end of the
 * structs. So skip what you do not know, draw nothing from the order of an enum, and start a
 * visitor from zeros. The three limits below never change, nor do labels, fields and arguments,
 * which come in arrays.
 */
#ifndef CORERING_VISITOR_H
#define CORERING_VISITOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CR_TRACE_MAX_FIELDS 16
#define CR_TRACE_MAX_CALL_DEPTH 8192
#define CR_TRACE_NO_TIME INT64_MIN /* A time argument that the program gave as unknown. */

/* Not a value. It fixes the size of each enum, and lets it hold those of later versions in C++. */
#define CR_ENUM_ROOM_ 0x7fffffff

enum cr_trace_activity {
    CR_TRACE_UNCLASSIFIED, /* Of a thread: it is paused, has exited or is not selected. */
    CR_TRACE_WORKING,
    CR_TRACE_IDLE,
    CR_TRACE_WAITING,
    CR_TRACE_RUNTIME,
    CR_TRACE_COMMUNICATING,
    CR_TRACE_IO,
    CR_TRACE_ACTIVITY_ROOM_ = CR_ENUM_ROOM_
};

/* Equal texts are one name. */
struct cr_trace_name {
    const char *text;
    uint32_t length;
    uint32_t index;
    enum cr_trace_activity activity;
};

/* One collector's or sampler's output. */
struct cr_trace_stream {
    uint32_t index;
    const char *host;
};

/* Its rank and job, and a thread's worker and name, may be set after its first events. */
struct cr_trace_process {
    uint32_t index;
    uint64_t id; /* Unique in its stream. The same in all readers that have no sample(). */
    const struct cr_trace_stream *stream;
    int32_t pid; /* 0 for the collector's own. */
    int32_t parent_pid;
    int32_t rank;       /* Or -1. */
    uint32_t job;       /* From its launcher or CORERING_JOB, or 0. */
    uint32_t shown_job; /* The same once the reader has met a second job, and until then 0. */
    const char *command;
};

struct cr_trace_thread {
    uint32_t index;
    uint64_t id;
    const struct cr_trace_process *process;
    int32_t tid;
    int32_t worker; /* Or -1. */
    char name[64];
};

/* ---- Events ---- */

/* An event of a type has the fields listed, in this order. Its kind may add more. */
enum cr_trace_type {
    CR_TRACE_OTHER, /* Known only by its kind. A later version may give it a type. */
    CR_TRACE_BEGIN,
    CR_TRACE_END,
    CR_TRACE_MARK,
    CR_TRACE_COUNTER,    /* value:int, and at:time if the program supplied one */
    CR_TRACE_GAUGE,      /* value:float, likewise */
    CR_TRACE_NOTE,       /* text:text */
    CR_TRACE_INTERVAL,   /* track:uint start:time end:time */
    CR_TRACE_CORRECTION, /* at:time */
    CR_TRACE_STATE,      /* The name is the thread's new state, or empty for none. */
    CR_TRACE_PHASE,
    CR_TRACE_MEASURE_START,
    CR_TRACE_MEASURE_STOP,
    CR_TRACE_TRACK_CREATE, /* All seven: track:uint */
    CR_TRACE_TRACK_READY,
    CR_TRACE_TRACK_RUN,
    CR_TRACE_TRACK_SUSPEND,
    CR_TRACE_TRACK_RESUME,
    CR_TRACE_TRACK_FINISH,
    CR_TRACE_TRACK_DESTROY,
    CR_TRACE_DEPEND,       /* before:uint after:uint */
    CR_TRACE_STEAL,        /* track:uint worker:int bytes:uint */
    CR_TRACE_PUSH,         /* likewise */
    CR_TRACE_DATA_READ,    /* address:address bytes:uint producer_cpu:int produced:time */
    CR_TRACE_DATA_WRITE,   /* address:address bytes:uint */
    CR_TRACE_PLACEMENT,    /* address:address bytes:uint node:int */
    CR_TRACE_FLOW_OUT,     /* id:uint */
    CR_TRACE_FLOW_IN,      /* id:uint */
    CR_TRACE_SEND,         /* peer:int bytes:uint tag:int channel:uint id:uint */
    CR_TRACE_MULTICAST,    /* likewise, one event for each receiver */
    CR_TRACE_RECEIVE,      /* likewise */
    CR_TRACE_COUNTERS,     /* set:uint reset:uint, then the total of each PAPI counter */
    CR_TRACE_NOTICE,       /* text:text */
    CR_TRACE_DROPPED,      /* value:uint, the events that the thread lost just before */
    CR_TRACE_WAIT,         /* value:uint count:uint, nanoseconds spent on a full ring just before */
    CR_TRACE_PAUSE,        /* reach:uint */
    CR_TRACE_RESUME,       /* reach:uint */
    CR_TRACE_THREAD_EXIT,  /* clean:uint, 0 if the thread was found dead */
    CR_TRACE_CLOCK,        /* round:uint at:time uncertainty:uint */
    CR_TRACE_SAMPLE,       /* Only for sample(). The name is that of the innermost function. */
    CR_TRACE_CPU_STATE,    /* state:uint, 0 if unknown. Otherwise the name says it. */
    CR_TRACE_CPU_USE,      /* What the kernel has counted since the thread's last such event. */
    CR_TRACE_SAMPLES_LOST, /* value:uint doubtful_ns:uint */
    CR_TRACE_TYPE_ROOM_ = CR_ENUM_ROOM_
};

enum cr_trace_flag {
    CR_TRACE_TRUNCATED = 1 << 0, /* Made up, because the real one is not in the trace. */
    CR_TRACE_CLIPPED = 1 << 1,   /* Made up or cut at an edge of what is read. */
    CR_TRACE_PARKED = 1 << 2,    /* It concerns a task that is not running on this thread. */
    CR_TRACE_WINDOW = 1 << 3,    /* With CLIPPED: the edge is the selection's. */
    CR_TRACE_TRACER = 1 << 4,    /* The tracer says it about the run. It counts as no event. */
    CR_TRACE_GPU = 1 << 5,       /* GPU work, or a call's begin, that has a field "gpu_launch". */
};

enum cr_trace_field_type {
    CR_TRACE_INT = 'i',
    CR_TRACE_UINT = 'u',
    CR_TRACE_FLOAT = 'f',
    CR_TRACE_ADDRESS = 'a',
    CR_TRACE_TIME = 't',
    CR_TRACE_TEXT = 's',
    CR_TRACE_FIELD_ROOM_ = CR_ENUM_ROOM_
};

struct cr_trace_label {
    int64_t value;
    const char *text;
};

struct cr_trace_field {
    const char *name;
    enum cr_trace_field_type type;
    uint32_t label_count;
    const struct cr_trace_label *labels;
};

struct cr_trace_kind {
    const char *name; /* "begin", "send", ...; kinds with different fields share a name. */
    uint32_t index;
    uint32_t private_;
    uint32_t field_count;
    struct cr_trace_field fields[CR_TRACE_MAX_FIELDS];
};

union cr_trace_arg {
    int64_t i; /* Also a time. */
    uint64_t u;
    double f;
    const char *text;
};

struct cr_trace_event {
    int64_t time_ns;
    int64_t start_ns, end_ns; /* The times that the program supplied, or else time_ns. */
    const struct cr_trace_thread *thread;
    const struct cr_trace_name *name;
    const struct cr_trace_kind *kind;
    const union cr_trace_arg *args;
    uint16_t arg_count; /* The kind's field count, or less for a clipped begin. */
    uint16_t flags;
    enum cr_trace_type type;
    enum cr_trace_activity activity; /* Its thread's, up to now. */
    int32_t cpu;                     /* Or -1. */
    uint64_t track;                  /* The task that the thread is running, or 0. */
    uint64_t serial; /* The ends of messages and flows so far. It identifies such an event. */
};

/* ---- Spans, messages and call stacks ---- */

/* What a span means, as told by its fields: CR_FIELDS_* in <corering.h>. */
enum cr_trace_role {
    CR_ROLE_PLAIN,
    CR_ROLE_TASK, /* Not a span, but a task that runs. */
    CR_ROLE_PEER,
    CR_ROLE_LOCK,
    CR_ROLE_JOIN,
    CR_ROLE_REGION,
    CR_ROLE_BARRIER,
    CR_ROLE_COLLECTIVE,
    CR_ROLE_ROOM_ = CR_ENUM_ROOM_
};

/* A span or task comes onto a thread's stack, or leaves it. */
struct cr_trace_edge {
    int64_t time_ns;
    const struct cr_trace_thread *thread;
    const struct cr_trace_name *name;
    const struct cr_trace_event *event; /* NULL for a span that only moves with its task. */
    uint64_t track;                     /* The task that it is, or is in; or 0. */
    int64_t self_ns;                    /* On leaving: its time on top since it came. */
    enum cr_trace_role role;
};

struct cr_trace_end {
    const struct cr_trace_thread *thread;
    const struct cr_trace_name *name;
    int64_t time_ns;
    uint64_t serial; /* Of its event. */
    int32_t cpu;
};

/* Between hosts, `to` may be earlier than `from` by the error of their clocks. */
struct cr_trace_message {
    const struct cr_trace_end *from, *to;
    uint64_t bytes;
    int64_t tag;
    uint64_t channel, id;
    const struct cr_trace_name *receiving_call; /* In which the receiver waited, or NULL. */
    int64_t receiving_since_ns;
    enum cr_trace_type type; /* CR_TRACE_SEND, CR_TRACE_MULTICAST or CR_TRACE_FLOW_OUT */
    bool is_guess;           /* Events are missing, so the pair may be wrong. */
    bool is_belated;         /* A mark paired it, some time after both its ends. */
};

enum cr_trace_frame_kind {
    CR_TRACE_FRAME_FUNCTION,
    CR_TRACE_FRAME_INLINED, /* Into its caller. */
    CR_TRACE_FRAME_CUT,     /* It stands for outer frames that are missing. */
    CR_TRACE_FRAME_KERNEL,
    CR_TRACE_FRAME_UNKNOWN,
    CR_TRACE_FRAME_ROOM_ = CR_ENUM_ROOM_
};

struct cr_trace_function {
    const struct cr_trace_name *name;
    const char *object; /* Empty if unknown. */
    uint32_t index;
};

/* The innermost frame of a call stack, which leads to the others. */
struct cr_trace_call {
    const struct cr_trace_call *caller; /* NULL for the outermost. */
    const struct cr_trace_function *function;
    const char *file; /* Empty if unknown. */
    uint32_t line;    /* Or 0. */
    enum cr_trace_frame_kind kind;
    uint32_t depth; /* 1 for the outermost. */
    uint32_t index;
};

/* Any callback may be NULL. None may call cr_read_next() or cr_read_close() on its own reader. */
struct cr_visitor {
    size_t size; /* sizeof(struct cr_visitor) */
    void *context;

    /* On each thread they nest, and every open gets a close. A task that moves closes its spans on
     * one thread and opens them again on the next. If either is set, begins and ends, and the runs,
     * suspends, resumes and finishes of tasks, do not come to event(). */
    void (*open)(void *context, const struct cr_trace_edge *edge);
    void (*close)(void *context, const struct cr_trace_edge *edge);

    void (*event)(void *context, const struct cr_trace_event *event);

    /* From that time on, the thread does this. `state` is the one that it has set, or NULL. */
    void (*activity)(void *context, const struct cr_trace_thread *thread, int64_t time_ns,
                     enum cr_trace_activity activity, const struct cr_trace_name *state);

    /* If both its ends are selected: right after the event of the later one, unless belated. */
    void (*message)(void *context, const struct cr_trace_message *message);

    /* It stands for `period_ns` of CPU time. Without this callback, nothing of a sampler is read.
     */
    void (*sample)(void *context, const struct cr_trace_event *event,
                   const struct cr_trace_call *call, int64_t period_ns);
};

#endif
