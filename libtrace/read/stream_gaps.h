/* What a stream says where it lacks chunks: they are damaged, or were deleted ahead of it. */
#ifndef LIBTRACE_READ_STREAM_GAPS_H
#define LIBTRACE_READ_STREAM_GAPS_H

#include "libtrace/read/stream.h"

/* Ends what is open, and says that nothing is known of any thread from here on. The stream goes on
 * at its own time `until_ns`, where its total of events is `events`. */
void stream_enter_gap(struct stream *stream, int64_t until_ns, uint64_t events);

/* Once the chunk after the gap is loaded: the threads are known again. */
void stream_leave_gap(struct stream *stream);

/* When there is no further chunk: accounts for those that were there on opening. */
void stream_check_end(struct stream *stream);

/* Where a sampler has died, nothing more is known of its threads. */
void stream_end_cpu_states(struct stream *stream);

/* A pause of the session ends with its segment. */
void stream_end_pause(struct stream *stream);

#endif
