/*
 * What GPUs did, and what the host had to do with it. A GPU is no worker, and has tables of its
 * own. Its work is recorded late and out of order. So gpu.c keeps the latest of it, and of the
 * host's calls, and gpu_sweep.c goes through that in the order of time. gpu_report.c concludes.
 */
#ifndef ANALYSIS_GPU_H
#define ANALYSIS_GPU_H

#include "analysis/analysis.h"
#include "libtrace/include/gpu.h"

#define GPU_SMALL_KERNEL_NS 10000 /* A launch takes about this long. */

struct gpu_wait {
    int64_t from_ns, to_ns; /* The second is INT64_MAX while it lasts. */
    int64_t followed_ns;    /* Up to here it has been put down to some work. */
    int64_t device, stream; /* -1 is any. */
    uint64_t launch;
    const struct trace_name *call;
};

struct gpu_sample {
    int64_t time_ns, ns;
    uint32_t call;
};

/* A thread that has called the GPU. */
struct gpu_caller {
    const struct replay_thread *thread;
    GArray *waits, *samples; /* The latest, in order. */
    uint32_t wait_depth;     /* Of the open wait, or 0. */
    uint64_t last_launch;
    const struct trace_name *longest; /* Of the spans that it has left since that launch. */
    int64_t longest_ns;
};

struct gpu_launch {
    struct record record; /* By process and number. */
    struct gpu_caller *caller;
    int64_t time_ns;
    uint64_t previous;
    const struct trace_name *range; /* That it was made in. */
    const struct trace_name *longest;
    int64_t longest_ns;
    bool has_work;
};

/* A kernel, copy or memset. What is known of its launch is copied here. */
struct gpu_work {
    int64_t start_ns, end_ns;
    uint64_t stream, launch;
    const struct trace_name *name;
    struct gpu_caller *caller; /* NULL if the launch is not known. */
    int64_t launched_ns;
    const struct trace_name *before; /* The span of the host that led up to the launch... */
    int64_t before_ns;               /* ...and its time. */
    const struct trace_name *range;
    uint64_t previous;
    uint8_t sort;
    bool is_transfer; /* A copy into or out of the device. */
    bool is_small;    /* A short kernel with a launch of its own. */
};

/* The time that some intervals cover together. */
struct gpu_cover {
    int64_t ns, until_ns;
};

/* A device as one process uses it. */
struct gpu_device {
    struct record record; /* By process and number. */
    const struct trace_process *owner;
    GArray *pending; /* struct gpu_work */
    uint64_t counts[GPU_MEMSET + 1];
    int64_t first_ns, swept_ns;
    struct gpu_cover busy, kernels, kernels_and_transfers;
    struct ledger_entry starved; /* Gaps in which nothing had been launched. */
    struct ledger_entry small;   /* Gaps before small kernels. `amount` is their own time. */
    struct ledger starvers;      /* By the host's thread and span. */
    struct cells stacks;         /* The host's samples in those gaps. */
    trace_sum transfer_ns, pageable_ns;
};

struct gpus {
    struct report *report;
    GPtrArray *callers;    /* By thread. */
    GPtrArray *by_process; /* GPtrArray of its callers. */
    GPtrArray *devices;
    struct records device_index, launches;
    struct ledger kernels; /* By name. */
    struct ledger copies;  /* By name. And memsets. `number` is 1 if cut, and `amount` is bytes. */
    struct ledger ranges;  /* By the range that launched a kernel, with the kernel as detail. */
    struct ledger awaited; /* By waiter and call, with the work's name as detail. */
    struct ledger lost;    /* By recorder. `amount` is its latest count. */
    uint64_t late;         /* Work that came after its time had been swept. */
};

/* For profile.c, once report->gpus is set: a span has left the thread's stack. */
void gpu_take_span(struct gpus *gpus, const struct replay_thread *thread,
                   const struct replay_span *span);

/* Accounts for the pending work, but for the latest `kept`. */
void gpu_sweep(struct gpus *gpus, struct gpu_device *device, guint kept);

void gpu_conclude(void *state, struct report *report);

/* Adds to a finding which work the thread waited for most. */
void gpu_explain_waits(const struct report *report, json_t *figures,
                       const struct replay_thread *thread);

#endif
