/* The rows of an exported timeline: threads, and bands for what does not nest with their spans. */
#ifndef EXPORT_COMMON_ROWS_H
#define EXPORT_COMMON_ROWS_H

#include <corering/read.h>

#include "libtrace/include/pool.h"

enum row_kind {
    ROW_THREAD,
    ROW_STATES,     /* Of a thread. */
    ROW_CPU_STATES, /* Likewise: running, pre-empted or blocked. */
    ROW_INTERVALS,  /* One band of a thread's or a track's intervals. */
    ROW_PHASES,     /* Of a process. */
};

/* A span or task, for as long as it stays on one thread; or an item on a band. */
struct frame {
    const struct cr_trace_name *name;
    uint64_t track;
    int64_t self_ns; /* On closing. */
    uint32_t task;   /* The depth of the innermost task, this one included, or 0. */
    uint32_t mark;   /* Free for the exporter. */
    uint16_t
        flags;    /* CR_TRACE_TRUNCATED and CR_TRACE_CLIPPED, of the edge that is being reported. */
    uint8_t role; /* enum cr_trace_role */
};

/* The name of the row that a GPU's work belongs on. */
struct gpu_title {
    char text[56];
};

/* A process. */
struct row_group {
    const struct cr_trace_process *process;
    uint32_t index;    /* In order of appearance. */
    uint32_t position; /* Set by rows_arrange(), like the next. */
    uint32_t row_count;
    struct row *phases;
    struct row *speaker; /* The thread that stands for it in communicators. */
    int64_t last_ns;
};

struct row {
    enum row_kind kind;
    struct row_group *group;
    const struct cr_trace_thread *thread; /* NULL for the band of a process or of tracks. */
    uint64_t track;                       /* Of intervals; 0 for a thread's, or for many tracks. */
    struct gpu_title gpu;                 /* Of the band of a GPU's stream. Otherwise empty. */
    uint32_t band;
    uint32_t index;          /* In order of appearance. */
    uint32_t position;       /* Set by rows_arrange(), like the next. */
    uint32_t group_position; /* Among the rows of its group. */

    /* From stack[1] to stack[depth]. stack[0] is all zeros. */
    struct frame *stack;
    uint32_t depth, capacity;
    enum cr_trace_activity activity;
    const struct cr_trace_name *state;
    int32_t cpu; /* The last one known, or -1. */
    struct row *states, *cpu_states;
    _Alignas(8) char own[]; /* Zeroed room for the exporter. */
};

struct rows {
    GPtrArray *all;      /* By index. */
    GPtrArray *groups;   /* By index. */
    GPtrArray *arranged; /* By position. */
    GPtrArray *by_thread, *by_process;
    size_t own_size;
};

void rows_init(struct rows *rows, struct pool *pool, size_t own_size);

static inline struct row *rows_find(const struct rows *rows, const struct cr_trace_thread *thread)
{
    return thread->index < rows->by_thread->len ? rows->by_thread->pdata[thread->index] : NULL;
}

struct row *rows_add(struct rows *rows, enum row_kind kind, const struct cr_trace_process *process,
                     const struct cr_trace_thread *thread);

/* Orders processes by rank, and in each the threads by worker number and then the bands. */
void rows_arrange(struct rows *rows);

static inline bool row_is_gpu(const struct row *row)
{
    return row->gpu.text[0];
}

static inline struct frame *row_top(const struct row *row)
{
    return &row->stack[row->depth];
}

static inline struct frame *row_push(struct row *row)
{
    if (++row->depth == row->capacity) {
        row->capacity *= 2;
        row->stack = g_renew(struct frame, row->stack, row->capacity);
    }
    return row_top(row);
}

/* The program's own text, to g_free(). A name may change until the trace ends. */
char *row_name(const struct row *row);
char *row_group_name(const struct row_group *group);

#endif
