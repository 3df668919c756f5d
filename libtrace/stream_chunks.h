/* How a stream comes by the chunk that it plays. */
#ifndef LIBTRACE_STREAM_CHUNKS_H
#define LIBTRACE_STREAM_CHUNKS_H

#include "libtrace/stream.h"

/* Reads its first and last chunk, for its description and its extent. */
bool stream_survey(struct stream *stream, char error[TRACE_ERROR_SIZE]);

/* Moves on to the next chunk, which may have no events. False if there is none for now. */
bool stream_load_next(struct stream *stream);

/* Whether events only bring the stacks up to date, and are not shown. */
static inline bool stream_is_quiet(const struct stream *stream)
{
    return stream->stage == STREAM_BEFORE_WINDOW || stream->quiet_before;
}

#endif
