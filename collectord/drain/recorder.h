/* Moves a session's events from the rings into its stream, and then releases the rings. Its
 * thread is the sequencer: workers run only during these calls, and see none of its state. */
#ifndef COLLECTORD_DRAIN_RECORDER_H
#define COLLECTORD_DRAIN_RECORDER_H

#include "collectord/drain/windows.h"
#include "collectord/segment/naming.h"
#include "libtrace/write/batches.h"

#define RECORDER_SUFFIX "" /* The collector's stream has the plain name of its host. */

struct recorder {
    struct session *session;
    const struct config *config;
    struct writer *writer;
    struct stream_state stream;
    struct describer describer;
    struct naming naming;
    struct roster roster;
    struct drain drain;
    struct windows windows;
    uint32_t own_events; /* In the chunk that is being made. */

    /* What may be released once chunk number n is written is at n % QUEUE_DEPTH. */
    struct taken {
        uint64_t *positions;
        uint32_t own_events;
    } taken[QUEUE_DEPTH];
    struct trace_totals totals_at_start;
    bool lacks_room; /* So programs drop events at a full ring, and do not wait. */
};

/* Why writing is held up, as the segment says it: 0, an errno or SHM_AT_RESERVE. */
static inline int recorder_error(const struct recorder *recorder)
{
    return recorder->stream.error == WRITER_AT_RESERVE ? SHM_AT_RESERVE : recorder->stream.error;
}

/* Takes over `place`, locks the stream there, and finds its end. NULL after saying why. */
struct recorder *recorder_open(struct session *session, const struct config *config, int place,
                               const char *directory);

/* These return false while writing fails. What could not be written is tried again later. */
bool recorder_start(struct recorder *recorder);
bool recorder_drain(struct recorder *recorder, uint64_t lag_ns); /* And waits for the writes. */
/* Scans the roster first, and with no lag thoroughly. */
bool recorder_survey(struct recorder *recorder, uint64_t lag_ns);
bool recorder_heartbeat(struct recorder *recorder, uint64_t lag_ns);
bool recorder_name_code(struct recorder *recorder); /* Every drain does this first. */

/* Adds an event of the collector's own, which is written by the next drain. */
struct own_event *recorder_add(struct recorder *recorder, enum shm_kind kind);
void recorder_notice(struct recorder *recorder, const char *text);

/* Writes it where the stream has got to, ahead of all that is in the rings. */
void recorder_notice_at_once(struct recorder *recorder, const char *text);

/* Drains and closes the stream. False if events had to be left in the rings. */
bool recorder_finish(struct recorder *recorder);
void recorder_free(struct recorder *recorder);

#endif
