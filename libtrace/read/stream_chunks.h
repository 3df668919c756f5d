/* How a stream comes by the chunk that it plays. */
#ifndef LIBTRACE_READ_STREAM_CHUNKS_H
#define LIBTRACE_READ_STREAM_CHUNKS_H

#include "libtrace/read/stream.h"

/* Moves on to the next chunk, which may have no events. False if there is none for now. */
bool stream_load_next(struct stream *stream);

/* Whether events only bring the stacks up to date, and are not shown. */
static inline bool stream_is_quiet(const struct stream *stream)
{
    return stream->stage != STREAM_PLAYING || stream->quiet_before;
}

static inline bool stream_is_skimming(const struct stream *stream)
{
    return stream->stage == STREAM_SKIMMING_BEFORE || stream->stage == STREAM_SKIMMING_AFTER;
}

static inline int64_t stream_aligned(const struct stream *stream, int64_t stream_ns)
{
    return align_to_trace(&stream->clock.alignment, stream_ns);
}

static inline int64_t stream_window_end(const struct stream *stream)
{
    return stream->playback->options.has_to ? stream->playback->options.to_ns : INT64_MAX;
}

/* Ends what is open at the end of the window. */
void stream_close_window(struct stream *stream);

#endif
