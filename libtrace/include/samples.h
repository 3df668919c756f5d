/*
 * What the sampler saw. A reader returns it only with `with_cpu`, as events of the same threads and
 * processes that recorded the spans. Functions and call stacks live as long as their reader, and
 * have dense indexes that count from 0 in order of appearance.
 */
#ifndef LIBTRACE_INCLUDE_SAMPLES_H
#define LIBTRACE_INCLUDE_SAMPLES_H

#include "libtrace/include/event.h"

/* The argument of TRACE_CPU_STATE. */
enum trace_cpu_state {
    TRACE_CPU_UNKNOWN, /* As at first, during a pause, after a loss, and without `switches`. */
    TRACE_CPU_RUNNING,
    TRACE_CPU_PREEMPTED,
    TRACE_CPU_BLOCKED, /* Includes the wait for a core after being woken. */
    TRACE_CPU_STATE_COUNT,
};

/* The names that stand for them in a file, and in `corering print`. */
#define TRACE_CPU_STATE_NAMES "", "running", "pre-empted", "blocked"

/* The arguments of TRACE_CPU_USE: what the kernel has counted since the thread's last such event.
 * They come about once a second, and are all there is where perf events are forbidden. */
enum trace_cpu_use {
    TRACE_USE_RUNNING_NS,
    TRACE_USE_WAITING_NS, /* Ready, but without a core. */
    TRACE_USE_KERNEL_NS,  /* The part of the running time, in steps of 10 ms. */
    TRACE_USE_MINOR_FAULTS,
    TRACE_USE_MAJOR_FAULTS,
    TRACE_USE_RESIDENT_BYTES, /* No rise, but all that its process has now. It may be missing. */
};

enum trace_frame_kind {
    TRACE_FRAME_FUNCTION,
    TRACE_FRAME_INLINED, /* Into its caller. */
    TRACE_FRAME_CUT,     /* "[cut]" stands for outer frames that are missing. */
    TRACE_FRAME_KERNEL,  /* "[kernel]" */
    TRACE_FRAME_UNKNOWN, /* "[unknown]": the stack's definition was in a damaged chunk. */
};

/* Two functions may have the same name, if their objects' file names differ. */
struct trace_function {
    const struct trace_name *name;
    const char *object; /* The path at which it was first met; empty if unknown. */
    uint32_t index;
};

/* The innermost frame of a call stack, which leads to the others. */
struct trace_call {
    const struct trace_call *caller; /* NULL for the outermost. */
    const struct trace_function *function;
    const char *file; /* Empty if unknown. */
    uint32_t line;    /* Of the instruction, or of the call that it makes; or 0. */
    enum trace_frame_kind kind;
    uint32_t depth; /* 1 for the outermost. At most TRACE_MAX_CALL_DEPTH. */
    uint32_t index;
};

#define TRACE_MAX_CALL_DEPTH 8192

struct trace_reader;

/* By the `stack` argument of a TRACE_SAMPLE. */
const struct trace_call *trace_call_at(const struct trace_reader *reader, uint64_t index);

/* Which of the two streams gives a process or a thread its `id` depends on where the reading
 * starts. They are joined by their host, their pid or tid, and this: 0, or the namespace of that
 * pid. */
uint32_t trace_pid_namespace(const struct trace_process *process);

#endif
