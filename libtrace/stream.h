/* Plays one stream as balanced events, within a time window. */
#ifndef LIBTRACE_STREAM_H
#define LIBTRACE_STREAM_H

#include "libtrace/align.h"
#include "libtrace/load.h"
#include "libtrace/walk.h"

/* Shared by all the streams of a reader. */
struct playback {
    struct load_shared shared;
    struct trace_options options;
    struct trace_summary counts; /* Those of what has been read. */
    bool clocks_changed;
};

enum play_action { PLAY_PLAIN, PLAY_BEGIN, PLAY_END, PLAY_CAREFULLY };

struct play_shape {
    const struct trace_kind *kind;
    const struct trace_name *name;
    uint16_t kind_id, name_id;
    uint8_t type, action, arg_count;
    bool keeps_arg;
};

struct play_stretch {
    const struct trace_thread *thread;
    struct thread_stack *stack;
    int32_t cpu;
};

struct queued_event {
    struct trace_event event;
    bool has_own_args;
    union trace_arg args[2];
};

enum stream_stage { STREAM_BEFORE_WINDOW, STREAM_PLAYING, STREAM_DONE };

struct stream {
    struct trace_stream public;
    struct playback *playback;
    char *folder;
    struct file_list files; /* As found on opening. */
    struct walk walk;
    struct load load;
    struct stream_clock clock;
    int64_t first_ns, end_ns;       /* On its own clock. */
    struct walk_place surveyed_end; /* Its file is 0 if there was no chunk on opening. */
    uint64_t unseen_sequence;       /* Chunks from this one on are not in `public` yet. */
    struct chunk_header header;     /* Of the chunk being played; its size is 0 before the first. */

    /* Events [position, quick_end) need no thought about the window, the queue or the filter. */
    uint32_t position, quick_end;
    struct play_shape *shapes;
    struct play_stretch *stretches;
    size_t shape_capacity, stretch_capacity;
    struct trace_event event;
    struct queued_event *queue;
    size_t queue_next, queue_count, queue_capacity;

    enum stream_stage stage;
    int64_t now_ns; /* It has no event before this that is not returned or queued. */
    bool fresh;     /* Nothing is in the stacks, so a snapshot can be loaded. */
    bool skipping;  /* Chunks have been passed over for want of a wanted name... */
    struct walk_place skipped_from;
    uint64_t quiet_before; /* ...and are being caught up on, up to this sequence number. */
    uint64_t wanted_open;
};

/* Reads the stream's first and last chunk. Returns NULL with a message for a newer format. */
struct stream *stream_open(struct playback *playback, const char *folder, uint32_t index,
                           char error[TRACE_ERROR_SIZE]);
void stream_close(struct stream *stream);

/* Once the stream is aligned. */
void stream_start(struct stream *stream);

const struct trace_event *stream_next_slowly(struct stream *stream);

/* Fills in stream->event as far as that takes no look at the stacks. */
static inline __attribute__((always_inline)) const struct play_shape *
stream_describe(struct stream *stream, struct thread_stack **stack)
{
    const struct decoded *decoded = &stream->load.decoded;
    struct decoded_event stored = decoded->events[stream->position];
    const struct play_shape *shape = &stream->shapes[stored.shape];
    const struct play_stretch *stretch = &stream->stretches[stored.stretch];
    int64_t ns = decoded->times_ns[stream->position];
    struct trace_event *event = &stream->event;

    *stack = stretch->stack;
    event->time_ns = event->begin_ns = ns;
    event->thread = stretch->thread;
    event->kind = shape->kind;
    event->name = shape->name;
    event->args = (const union trace_arg *)(decoded->words + stored.args_at);
    event->track = stretch->stack->track;
    event->type = shape->type;
    event->cpu = stretch->cpu;
    event->depth = 0;
    event->arg_count = shape->arg_count;
    event->flags = 0;
    return shape;
}

/* NULL at the end or, when following and not STREAM_DONE, for now. */
static inline __attribute__((always_inline)) const struct trace_event *
stream_next(struct stream *stream)
{
    struct trace_event *event = &stream->event;
    struct thread_stack *stack;

    if (__builtin_expect(stream->position >= stream->quick_end, 0))
        return stream_next_slowly(stream);
    const struct play_shape *shape = stream_describe(stream, &stack);
    if (shape->action != PLAY_PLAIN) {
        const struct frame *frame = NULL;

        if (shape->action == PLAY_BEGIN)
            frame = stacks_try_begin(stack, shape->kind_id, shape->name_id,
                                     shape->keeps_arg ? event->args[0].u : 0, event->time_ns);
        else if (shape->action == PLAY_END)
            frame = stacks_try_end(stack, shape->name_id);
        if (__builtin_expect(!frame, 0))
            return stream_next_slowly(stream);
        event->begin_ns = frame->begin_ns;
        event->depth = frame->inner_depth - 1;
    }
    stream->position++;
    stream->playback->counts.events++;
    return event;
}

#endif
