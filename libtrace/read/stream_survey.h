/* What is known of a stream as a whole: its description, its totals and its extent. */
#ifndef LIBTRACE_READ_STREAM_SURVEY_H
#define LIBTRACE_READ_STREAM_SURVEY_H

#include "libtrace/read/stream.h"

/* Reads its first and last chunk. */
bool stream_survey(struct stream *stream, char error[TRACE_ERROR_SIZE]);

/* Takes over all that the survey of `model` has found. */
void stream_copy_survey(struct stream *stream, const struct stream *model);

/* From the status that was loaded last. */
void stream_publish_status(struct stream *stream);

/* For a chunk that is the newest seen so far. */
void stream_extend(struct stream *stream, const struct chunk_header *header);

#endif
