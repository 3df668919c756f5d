/*
 * The facts that the sampler finds, and whoever receives them.
 *
 * Every callback must be set. They are called only from inside the functions of sampler.h, on the
 * caller's thread. Times are nanoseconds of CLOCK_MONOTONIC and never decrease. A process is told
 * before its threads, a thread before its facts, and a frame or stack before its first use. A pid
 * or tid is as the sampler sees it, and may be used again after its exit. Texts are the program's
 * own bytes, need not be UTF-8, and last only for the call.
 */
#ifndef SAMPLER_SINK_H
#define SAMPLER_SINK_H

#include <stdbool.h>
#include <stdint.h>

struct sink_process {
    int pid, parent;
    int own_pid;            /* As it sees itself. */
    uint64_t pid_namespace; /* The inode of /proc/PID/ns/pid. */
    uint64_t start_ticks;   /* Field 22 of /proc/PID/stat, or 0 if it ended too soon to be read. */
    int rank;               /* From its environment, or -1. */
    const char *name;       /* The kernel's, of at most 15 bytes. */
    const char *command;    /* With its arguments; only the name if it ended too soon. */
};

struct sink_thread {
    int pid, tid;
    int own_tid; /* As it sees itself, or 0 if unknown. */
    void *data;  /* The sink's own, from thread_start to thread_exit. */
};

enum sink_state {
    SINK_UNKNOWN, /* A thread's first state, and that during a pause and after a loss. */
    SINK_RUNNING,
    SINK_PREEMPTED,
    SINK_BLOCKED, /* Includes the wait for a core after it is woken; see `waiting_ns`. */
};

/* The kernel's sums since the thread began. After an attach, the first are the baseline. */
struct sink_totals {
    uint64_t running_ns, waiting_ns; /* On a core, and ready for one. */
    uint64_t kernel_ns;              /* The part of running_ns, in steps of 10 ms. */
    uint64_t minor_faults, major_faults;
    uint64_t resident_bytes; /* No sum: what its process has now. */
};

enum sink_frame_kind {
    SINK_FUNCTION,
    SINK_INLINED, /* Into the frame before it. */
    SINK_CUT,     /* "[cut]": the outermost frame of a stack whose outer frames are missing. */
    SINK_KERNEL,  /* "[kernel]": the only frame of a sample that fell in the kernel. */
};

/* A function is identified by `function` and `object` together. */
struct sink_frame {
    enum sink_frame_kind kind;
    const char *function;      /* "libz.so.1+0x4a20" where there is no symbol. */
    const char *object, *file; /* Paths; empty if unknown. */
    int line;                  /* Of the instruction, or of the call that it makes; or 0. */
};

struct sink {
    void *context; /* The first argument of each callback. */

    /* A process was born, or found running. It ends with its last thread. */
    void (*process)(void *, uint64_t time, const struct sink_process *);
    void (*exec)(void *, uint64_t time, const struct sink_process *);

    /* `is_new` is false for a thread that was there before we saw it. */
    void (*thread_start)(void *, uint64_t time, struct sink_thread *, bool is_new);
    void (*thread_name)(void *, uint64_t time, struct sink_thread *, const char *name);
    /* With `is_detached` it lives on, and the sampler is closing. */
    void (*thread_exit)(void *, uint64_t time, struct sink_thread *, bool is_detached);

    /* Only with `switches`. `cpu` is -1 if unknown. */
    void (*state)(void *, uint64_t time, struct sink_thread *, enum sink_state, int cpu);
    /* When they have changed: at least once a second. The last ones may be missed. */
    void (*totals)(void *, uint64_t time, struct sink_thread *, const struct sink_totals *);

    /*
     * Stands for 1/hertz seconds of the thread's CPU time. The kernel gives no samples of itself,
     * so those are inferred from running time that others do not explain; that needs `switches`.
     */
    void (*sample)(void *, uint64_t time, struct sink_thread *, int cpu, uint32_t stack);
    /* Ids count up from 1. A stack is its callers' stack, or 0, and one more frame. */
    void (*frame)(void *, uint32_t id, const struct sink_frame *);
    void (*stack)(void *, uint32_t id, uint32_t parent, uint32_t frame);
    /* All ids of frames and stacks are void, and count from 1 again. */
    void (*forget)(void *);

    /* The kernel dropped records of any kind. States told after `since` may be wrong. */
    void (*lost)(void *, uint64_t time, uint64_t since, uint64_t count);
    void (*notice)(void *, uint64_t time, const char *text);
    /* No later fact has an earlier time. */
    void (*watermark)(void *, uint64_t time);
};

#endif
