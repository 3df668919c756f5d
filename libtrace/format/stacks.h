/*
 * What is open in one stream: each thread's spans and running tracks, and the spans of suspended
 * tracks. collectord keeps it to write snapshots, and readers keep it to balance spans; both by
 * the same rules, so reading from a snapshot gives what reading from the start would.
 * Names, kinds, threads and processes go by their numbers in the segment.
 */
#ifndef LIBTRACE_FORMAT_STACKS_H
#define LIBTRACE_FORMAT_STACKS_H

#include "libtrace/format/bytes.h"
#include "libtrace/include/event.h"

/* At any of these limits, what is open on the thread or track is closed as truncated. */
#define STACKS_MAX_DEPTH 16384
#define STACKS_MAX_PARKED 65536
#define STACKS_MAX_FRAMES (512u << 10)
#define STACKS_NO_THREAD UINT32_MAX

enum frame_flag {
    FRAME_TRACK = 1 << 0,  /* A track's run; the base of a thread's stack is that of track 0. */
    FRAME_DOOMED = 1 << 1, /* Its name was switched off: it ends once it is innermost. */
    FRAME_OVER_DOOMED = 1 << 2,
    FRAME_HELD = 1 << 3,     /* Another thread's release will end it. */
    FRAME_RELEASED = 1 << 4, /* It has ended, and stays only to take its own thread's end. */
};

struct frame {
    int64_t begin_ns;
    uint64_t arg; /* A span's first argument, or a track's id. */
    uint16_t name;
    uint16_t kind;
    uint16_t inner_depth; /* Of a span that begins directly inside. */
    uint16_t flags;
    uint32_t unrecorded; /* Spans directly inside whose begin was not recorded. */
};

struct since {
    int64_t ns;
    uint16_t name; /* 0 for none. */
};

struct thread_stack {
    struct frame *frames; /* NULL if the slot is not in use. */
    uint32_t count, capacity;
    uint64_t track;
    uint64_t identity;
    uint64_t dropped, waits, wait_ns;
    struct since state;
    uint32_t process;
    uint8_t pauses; /* A bit for each enum trace_reach that concerns it alone. */
    bool exited;
    bool
        has_begun; /* For readers: a thread is introduced with its chunk, before its first event. */
};

struct parked_track {
    uint32_t process;
    uint32_t count;
    uint64_t track;
    struct frame frames[];
};

struct stack_event {
    enum trace_type type;
    uint32_t thread;
    uint16_t kind, name;
    uint32_t arg_count;
    const uint64_t *args;
    int64_t ns;
};

/* Something for a reader to show: the event being applied, or one that follows from it. */
struct stack_change {
    bool made_up;
    enum trace_type type;
    uint16_t flags;
    uint32_t thread; /* STACKS_NO_THREAD where only the process is known. */
    uint32_t process;
    uint64_t track;
    const struct frame *frame; /* Of a span or a run; for a state or phase, its name and time. */
    uint64_t values[2];        /* Of a drop or a wait. */
};

struct stacks {
    struct thread_stack *threads;
    size_t thread_capacity;
    struct since *phases; /* By process. */
    size_t phase_capacity;
    bool *paused_processes, is_paused; /* The second is for the session. */
    size_t paused_capacity;
    void *parked; /* A tsearch() tree of parked_track. */
    uint32_t parked_count, frame_count;
    void (*on_change)(void *context, const struct stack_change *change);
    /* Before each of the tracer's own events is applied. It may be NULL. */
    void (*on_remark)(void *context, uint32_t process, const struct stack_event *event);
    void *context;
};

/* Whether events of a type have to be applied. All that the tracer says about the run is. */
bool stacks_follow(enum trace_type type);

/* Says who has a thread slot. If that is someone new, the slot starts afresh. It may move
 * stacks->threads. */
void stacks_introduce(struct stacks *stacks, uint32_t thread, uint32_t process, uint64_t identity);
void stacks_forget(struct stacks *stacks, uint32_t thread);

/* The thread has been introduced. Returns false for an end that matches no begin. */
bool stacks_apply(struct stacks *stacks, const struct stack_event *event);

/* Reports all that is open as beginning, or ends it. `flags` go into each change. */
void stacks_restate(struct stacks *stacks, uint16_t flags);
void stacks_close_all(struct stacks *stacks, uint16_t flags);

/* `id` is the thread's, or for stacks_set_paused() with TRACE_REACH_PROCESS, the process's. */
bool stacks_is_paused(const struct stacks *stacks, uint32_t id, enum trace_reach reach);
void stacks_set_paused(struct stacks *stacks, uint32_t id, uint64_t reach, bool is_paused);

/* Introduces the thread as it is in `source`, with its process's phase and pause. */
void stacks_copy_thread(struct stacks *stacks, const struct stacks *source, uint32_t thread);

/* Forgets everything without a word. */
void stacks_clear(struct stacks *stacks);

/* These two return false at a limit. */
bool stacks_make_room(struct stacks *stacks, struct thread_stack *thread, uint32_t more);
bool stacks_park(struct stacks *stacks, uint32_t process, uint64_t track,
                 const struct frame *frames, uint32_t count);

/* The caller frees the result, which is NULL if there is no such track. */
struct parked_track *stacks_unpark(struct stacks *stacks, uint32_t process, uint64_t track);
void stacks_each_parked(const struct stacks *stacks,
                        void (*visit)(void *context, struct parked_track *parked), void *context);
void stacks_drop_parked(struct stacks *stacks); /* For stacks_clear(). */

/* The common cases of stacks_apply(), which report no change. NULL means "not such a case". */
static inline struct frame *stacks_try_begin(struct thread_stack *thread, uint16_t kind,
                                             uint16_t name, uint64_t arg, int64_t ns)
{
    if (__builtin_expect(thread->count == thread->capacity, 0))
        return NULL;
    struct frame *frame = &thread->frames[thread->count++];
    *frame = (struct frame){ns, arg, name, kind, frame[-1].inner_depth + 1, 0, 0};
    return frame;
}

static inline struct frame *stacks_try_end(struct thread_stack *thread, uint16_t name)
{
    struct frame *frame = &thread->frames[thread->count - 1];

    if (__builtin_expect(frame->name != name || frame->flags || frame->unrecorded, 0))
        return NULL;
    thread->count--;
    return frame;
}

#endif
