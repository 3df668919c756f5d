/* Plays one stream as balanced events, within a time window. */
#ifndef LIBTRACE_READ_STREAM_H
#define LIBTRACE_READ_STREAM_H

#include "libtrace/read/align.h"
#include "libtrace/read/play.h"
#include "libtrace/read/walk.h"

#define STREAM_READY_EVENTS 64

/* Shared by all the streams of a reader. */
struct playback {
    struct load_shared shared;
    int directory_fd;
    struct trace_options options;
    struct trace_summary counts; /* Those of what has been read. */
    bool clocks_changed;
};

struct playback *reader_playback(const struct trace_reader *reader);

struct queued_event {
    struct trace_event event;
    bool has_own_args;
    union trace_arg args[2];
};

/* While it skims, a stream looks only for supplied times that lie in the window. */
enum stream_stage {
    STREAM_SKIMMING_BEFORE,
    STREAM_BEFORE_WINDOW,
    STREAM_PLAYING,
    STREAM_SKIMMING_AFTER,
    STREAM_DONE,
};

struct stream {
    struct trace_ready ready; /* In `played`. */
    struct trace_stream public;
    struct playback *playback;
    char *folder, *shown_folder;
    struct walk walk;
    struct load load;
    struct stream_clock clock;
    int64_t first_ns, end_ns;       /* On its own clock. */
    struct walk_place surveyed_end; /* Its file is 0 if there was no chunk on opening. */
    uint64_t first_sequence;
    uint64_t surveyed_events;     /* The collector's total there. */
    uint64_t events_passed;       /* And after the last chunk that was taken. */
    struct supplied_reach reach;  /* The farthest of all its chunks. */
    struct walk_place window_key; /* From where the window is reached. */
    int64_t readable_ns;          /* Its own time after the last gap. */
    char gap_text[256];
    uint64_t unseen_sequence;   /* Chunks from this one on are not in `public` yet. */
    uint32_t oldest_counted;    /* The first file that is part of `public.bytes`. */
    struct chunk_header header; /* Of the chunk being played; its size is 0 before the first. */

    /* Events [position, quick_end) need no thought about the window, the queue or the filter. */
    uint32_t position, quick_end;
    bool has_time_fields; /* In some event of the chunk. */
    struct player player;
    struct trace_event played[STREAM_READY_EVENTS]; /* And counted. */
    struct trace_event event;                       /* The one being played carefully. */
    struct queued_event *queue;
    size_t queue_next, queue_count, queue_capacity;

    bool has_played; /* For the reader: before any event of a sampler. */
    enum stream_stage stage;
    int64_t now_ns; /* It has no event before this that is not returned or queued. */
    bool fresh;     /* Nothing is in the stacks, so a snapshot can be loaded. */
    bool skipping;  /* Chunks have been passed over for want of a wanted name... */
    struct walk_place skipped_from;
    uint64_t quiet_before; /* ...and are being caught up on, up to this sequence number. */
    uint64_t wanted_open;
};

static inline struct chunk *stream_current_chunk(struct stream *stream)
{
    return &stream->playback->shared.chunk;
}

static inline const struct stream *stream_of(const struct trace_stream *public)
{
    return (const void *)((const char *)public - offsetof(struct stream, public));
}

/* Reads the stream's first and last chunk. Returns NULL with a message for a newer format. */
struct stream *stream_open(struct playback *playback, const char *folder, const char *shown_folder,
                           uint32_t index, char error[TRACE_ERROR_SIZE]);

/* The same stream as `model`, which has been opened but not played. It reads no file. */
struct stream *stream_open_like(struct playback *playback, const struct stream *model);
void stream_close(struct stream *stream);

static inline bool stream_is_left_out(const struct stream *stream)
{
    const struct trace_options *options = &stream->playback->options;

    if (stream->public.is_sampler && (!options->with_cpu || options->name_glob))
        return true;
    /* Before its first chunk, a stream does not know its host. */
    return options->hosts.are_wanted && stream->clock.origin_ns &&
           !options->hosts.are_wanted(options->hosts.context, stream->public.host);
}

/* Once the stream is aligned. */
void stream_start(struct stream *stream);

const struct trace_event *stream_play_on(struct stream *stream);

/* NULL at the end or, when following and not STREAM_DONE, for now. */
static inline const struct trace_event *stream_next(struct stream *stream)
{
    return stream->ready.next < stream->ready.end ? stream->ready.next++ : stream_play_on(stream);
}

/* Every event before this time has been returned. */
int64_t stream_reached_ns(const struct stream *stream);

#endif
