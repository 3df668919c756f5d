/*
 * corering: record events from C11 or C++17. No call is needed to start or stop, and with no
 * collector the program runs as if untraced.
 *
 * Unless its comment says otherwise, a call may be made from any thread, after fork, and from a
 * signal handler. Every call keeps errno. A null name records nothing. Identifiers that end in an
 * underscore are not for direct use. -DCORERING_DISABLE compiles everything here to nothing.
 */
#ifndef CORERING_H
#define CORERING_H

#include <stddef.h>
#include <stdint.h>

#if defined(__cplusplus) && __cplusplus < 201703L
#error "corering.h needs C++17 or later"
#endif

/* Goes up with each release that adds to this header. */
#define CR_API_VERSION 2

#ifdef CORERING_DISABLE
#define CR_API_ static inline __attribute__((always_inline, unused, no_instrument_function))
#define CR_ELSE_(result)                                                                           \
    {                                                                                              \
        return result;                                                                             \
    }                                                                                              \
    struct cr_name_
#else
#if defined(__x86_64__) && !defined(__clang__)
#define CR_API_ __attribute__((visibility("default"), noplt))
#else
#define CR_API_ __attribute__((visibility("default")))
#endif
#define CR_ELSE_(result)
#endif

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#ifdef __cplusplus
extern "C" {
#endif

/* Input past a limit is cut, and ends in "...". */
#define CR_MAX_NAME_BYTES 1024
#define CR_MAX_TEXT_BYTES 2048 /* All the text of one event together. */
#define CR_MAX_LABEL_BYTES 63
#define CR_MAX_FIELDS 12

/* ---- Names ---- */

typedef const struct cr_name_ *cr_name;

/* Copies `text`. Equal texts give the same name in every process of the session. */
CR_API_ cr_name cr_intern(const char *text) CR_ELSE_(0);

/*
 * Names for code: the function that holds an address, or a place as "LABEL solve (heat.c:42)". If
 * the place's own function has no symbol, that of `caller` is shown; it may be null. The collector
 * reads the symbols. The first call for a program or library waits until the collector has opened
 * that file, for a second at most. Keep the result: a call costs about a microsecond.
 */
CR_API_ cr_name cr_intern_function(const void *address) CR_ELSE_(0);
CR_API_ cr_name cr_intern_site(const char *label, const void *address, const void *caller)
    CR_ELSE_(0);

/* Numeric ids for generated code, below 65536 and per process. An id with no label is "#17". */
CR_API_ cr_name cr_numbered(unsigned id) CR_ELSE_(0);
CR_API_ cr_name cr_label(unsigned id, const char *text) CR_ELSE_(0);

/* What a worker is doing inside spans and states of a name. */
enum cr_activity {
    CR_UNCLASSIFIED, /* As whatever encloses it; at the top, working. */
    CR_WORKING,
    CR_IDLE,
    CR_WAITING, /* For a lock, a barrier, a condition or another thread. */
    CR_RUNTIME, /* Scheduling and other overhead. */
    CR_COMMUNICATING,
    CR_IO,
};

/* Call it before the name's first event. Returns `name`. */
CR_API_ cr_name cr_classify(cr_name name, enum cr_activity activity) CR_ELSE_(0);

/* ---- Spans, marks and values ---- */

CR_API_ void cr_begin(cr_name name) CR_ELSE_();
CR_API_ void cr_end(cr_name name) CR_ELSE_();
CR_API_ void cr_mark(cr_name name) CR_ELSE_();
CR_API_ void cr_counter(cr_name name, int64_t value) CR_ELSE_(); /* Absolute, per thread. */
CR_API_ void cr_gauge(cr_name name, double value) CR_ELSE_();
CR_API_ void cr_note(const char *text) CR_ELSE_();

/* ---- Times that the caller supplies ---- */

/* Nanoseconds on the session's clock, from an arbitrary origin. 0 stands for "unknown". */
typedef uint64_t cr_time;

CR_API_ cr_time cr_now(void) CR_ELSE_(0);

/* Tasks, user-level threads and device queues are tracks. The caller picks their ids, which are
 * per process and may be used again after CR_DESTROY. 0 is the calling thread itself. */
typedef uint64_t cr_track;

/* Intervals may overlap freely: unlike spans they do not nest. */
CR_API_ void cr_interval(cr_name name, cr_track track, cr_time start, cr_time end) CR_ELSE_();
CR_API_ void cr_note_over(const char *text, cr_time start, cr_time end) CR_ELSE_();
CR_API_ void cr_counter_at(cr_name name, int64_t value, cr_time at) CR_ELSE_();
CR_API_ void cr_gauge_at(cr_name name, double value, cr_time at) CR_ELSE_();

/* States when this thread's last event of this name really happened. */
CR_API_ void cr_correct_time(cr_name name, cr_time at) CR_ELSE_();

/* ---- Events with your own arguments ---- */

typedef const struct cr_kind_ *cr_kind;

enum cr_shape {
    CR_SHAPE_MARK,
    CR_SHAPE_BEGIN,
    CR_SHAPE_END,
    CR_SHAPE_INTERVAL, /* Track, start and end come before your fields. */
    CR_SHAPE_SEND,     /* For these two, the members of a struct cr_message do. */
    CR_SHAPE_RECEIVE,
};

typedef union cr_arg {
    int64_t i;  /* int */
    uint64_t u; /* uint, address, time */
    double f;   /* float */
    const char *text;
} cr_arg;

/*
 * `fields` lists NAME:TYPE, separated by blanks. The types are int, uint, float, address, time and
 * text; an int or uint may label its values: "bytes:uint way:int{0=to device,1=to host}".
 * A list that does not parse is reported on stderr and in the trace, and its events are recorded
 * without your fields.
 */
CR_API_ cr_kind cr_define(enum cr_shape shape, const char *fields) CR_ELSE_(0);

/* Missing arguments are 0 or empty, and extra ones are ignored. */
CR_API_ void cr_emit(cr_kind kind, cr_name name, const cr_arg *args, unsigned count) CR_ELSE_();

/* Spans with these fields are understood by `corering report`, `top` and the exporters. */
#define CR_FIELDS_PEER "peer:int tag:int channel:uint" /* Blocked on a rank; -1 is any. */
#define CR_FIELDS_LOCK "holder:int lock:address"       /* Waits for a lock; holder is a tid or 0. */
#define CR_FIELDS_JOIN "joins:int"                     /* Waits for the thread with this tid. */
#define CR_FIELDS_REGION "region:uint members:uint" /* One thread's share of a parallel region. */
#define CR_FIELDS_BARRIER "barrier:uint"            /* Waits for the others of that region. */
#define CR_FIELDS_COLLECTIVE                                                                       \
    "channel:uint sequence:uint members:uint root:int sent:uint received:uint"

/* For a GPU. A span that launches work, and the intervals of that work, share a number other than
 * 0. Give each stream a track. A wait may launch too, and its device or stream may be -1 for any.
 */
#define CR_FIELDS_GPU_LAUNCH "gpu_launch:uint"
#define CR_FIELDS_GPU_WAIT "gpu_launch:uint device:int stream:int"
#define CR_FIELDS_GPU_WORK                                                                         \
    "device:uint stream:uint work:int{0=kernel,1=copy,2=memset} gpu_launch:uint"
#define CR_FIELDS_RANGE "range_category:uint" /* A span that the kernels it launches count for. */
#define CR_GPU_RECORDER "corering-gpu"        /* A thread of this name is no worker. */

/* ---- Tracks and workers ---- */

enum cr_step {
    CR_CREATE,
    CR_READY,
    CR_RUN,     /* This thread's spans now nest on the track... */
    CR_SUSPEND, /* ...until here. They stay open, and the thread returns to what it ran before. */
    CR_RESUME,  /* On any thread of the process. */
    CR_FINISH,
    CR_DESTROY,
};

/* Give the same name, such as the task's function, at every step of one track. */
CR_API_ void cr_track_step(cr_name name, cr_track track, enum cr_step step) CR_ELSE_();
CR_API_ void cr_depend(cr_name name, cr_track before, cr_track after) CR_ELSE_();
CR_API_ void cr_steal(cr_name name, cr_track track, int victim, uint64_t bytes) CR_ELSE_();
CR_API_ void cr_push(cr_name name, cr_track track, int target, uint64_t bytes) CR_ELSE_();

/* An id for a track, flow or message: never 0, and unique in the job with high probability. */
CR_API_ uint64_t cr_new_id(void) CR_ELSE_(1);

/* A thread is in one state at a time. Restoring goes back up to 8 states. */
CR_API_ void cr_state(cr_name name) CR_ELSE_();
CR_API_ void cr_restore_state(void) CR_ELSE_();

/* `producer_cpu` is -1 where unknown. */
CR_API_ void cr_data_read(cr_name name, const void *address, uint64_t bytes, int producer_cpu,
                          cr_time produced) CR_ELSE_();
CR_API_ void cr_data_write(cr_name name, const void *address, uint64_t bytes) CR_ELSE_();
CR_API_ void cr_placement(cr_name name, const void *address, uint64_t bytes, int node) CR_ELSE_();

/* ---- Flows and messages ---- */

/* An arrow from where a flow goes out to where the same id comes in. */
CR_API_ void cr_flow_out(cr_name name, uint64_t id) CR_ELSE_();
CR_API_ void cr_flow_in(cr_name name, uint64_t id) CR_ELSE_();

/*
 * With id 0, `peer` is a rank, and messages match in order for each sender, receiver, channel and
 * tag, as in MPI. Otherwise they match by channel and id, and `peer` is a worker or a rank.
 */
struct cr_message {
    int64_t peer;
    uint64_t bytes;
    int64_t tag;
    uint64_t channel;
    uint64_t id;
};

/* As the first field of a CR_SHAPE_SEND or CR_SHAPE_RECEIVE with id 0, this says which message it
 * is of its sender, receiver, channel and tag, counting from 0. They then match by that number. */
#define CR_FIELDS_ORDER "order:int"

CR_API_ void cr_send(cr_name name, const struct cr_message *message) CR_ELSE_();
CR_API_ void cr_receive(cr_name name, const struct cr_message *message) CR_ELSE_();

/* One event for each of `peers`, which take the place of message->peer. */
CR_API_ void cr_multicast(cr_name name, const struct cr_message *message, const int *peers,
                          size_t count) CR_ELSE_();

/* ---- The course of a run ---- */

/* Starts a phase of this process, and ends the one before. */
CR_API_ void cr_phase(cr_name name) CR_ELSE_();

/* Bracket the parts of the run that are worth analysing. */
CR_API_ void cr_measure_start(void) CR_ELSE_();
CR_API_ void cr_measure_stop(void) CR_ELSE_();

/* The counter "memory_in_use", for the whole process. */
CR_API_ void cr_memory(uint64_t bytes) CR_ELSE_();

/* The counters system_time_us, major_page_faults, minor_page_faults and
 * involuntary_context_switches of this thread, and max_resident_bytes of the process. */
CR_API_ void cr_read_system_counters(void) CR_ELSE_();

/* PAPI counters, as chosen by `counters.sets` in the config. Not for signal handlers. */
CR_API_ void cr_read_counters(cr_name name) CR_ELSE_();
CR_API_ void cr_use_counter_set(unsigned set) CR_ELSE_();
CR_API_ void cr_reset_counters(void) CR_ELSE_();

/* ---- Who is recording ---- */

/* Without it, a thread has the name that the kernel knows. Up to 63 bytes. */
CR_API_ void cr_set_thread_name(const char *text) CR_ELSE_();

/* The number by which steals, pushes and messages refer to this thread. */
CR_API_ void cr_set_worker(int worker) CR_ELSE_();

/* Without it, the rank comes from the variables that MPI launchers and Slurm set. */
CR_API_ void cr_set_rank(int rank) CR_ELSE_();

/* Ranks belong to a job, which is any number but 0 that they share. It too comes from the launcher,
 * and is 0 without one. */
CR_API_ uint32_t cr_job(void) CR_ELSE_(0);
CR_API_ void cr_set_job(uint32_t job) CR_ELSE_();

/* Aligns hosts: instant number `round`, the same for all, was `at` on this host's clock. The host
 * that sets the time gives an uncertainty of 0. Rounds count up from 1. */
CR_API_ void cr_align_clock(uint64_t round, cr_time at, uint64_t uncertainty_ns) CR_ELSE_();

/* ---- Control ---- */

enum cr_reach { CR_THREAD, CR_PROCESS };

/* Spans that began before a pause still record their end. Pauses do not nest. */
CR_API_ void cr_pause(enum cr_reach reach) CR_ELSE_();
CR_API_ void cr_resume(enum cr_reach reach) CR_ELSE_();

/* Asks the collector to write what has been recorded so far, and returns at once. */
CR_API_ void cr_flush(void) CR_ELSE_();

/* Nonzero if this process belongs to a session. */
CR_API_ int cr_attached(void) CR_ELSE_(0);

/* A message for whoever reads the trace. It passes every filter and pause. */
CR_API_ void cr_notice(const char *text) CR_ELSE_();

#ifdef __cplusplus
}
#endif

/*
 * ---- Macros ----
 *
 * Names and field lists are string literals, looked up once per call site. When the name is off,
 * no other argument is evaluated.
 *
 *   CR_SCOPE(name)                          a span, until the enclosing block ends
 *   CR_BEGIN(name)  CR_END(name)  CR_MARK(name)
 *   CR_COUNTER(name, value)  CR_GAUGE(name, value)
 *   CR_STATE(name, activity)
 *   CR_SCOPE_WITH(name, fields, ...)        1 to 12 values, converted to their fields' types
 *   CR_BEGIN_WITH  CR_END_WITH  CR_MARK_WITH
 *   CR_INTERVAL_WITH(name, fields, track, start, end, ...)
 *   CR_NAME(name)                           the cr_name, for the functions above
 *   cr_enabled(cr_name)                     nonzero if the name is on
 *   CR_IN(category, ...)                    the code, unless built with -DCR_CATEGORY_category=0;
 *                                           -DCR_CATEGORY_DEFAULT=0 keeps only those set to 1
 */
#include "corering/macros.h"

#pragma GCC diagnostic pop
#endif
