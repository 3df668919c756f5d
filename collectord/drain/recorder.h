/* Moves a session's events into its stream: cuts chunks, writes them, and releases the rings. */
#ifndef COLLECTORD_DRAIN_RECORDER_H
#define COLLECTORD_DRAIN_RECORDER_H

#include "collectord/drain/gather.h"
#include "collectord/drain/resume.h"
#include "libtrace/write/timebase.h"
#include "collectord/segment/naming.h"
#include "libtrace/write/packers.h"
#include "libtrace/write/space.h"
#include "libtrace/write/queue.h"

/* A chunk on its way to the file, and what may be let go once it is there. */
struct job {
    struct chunk_header header;
    uint64_t packing;
    struct write write;
    uint64_t *positions;
    uint32_t own_events;
};

struct recorder {
    struct session *session;
    const struct config *config;
    struct store store;
    struct writer writer;
    struct timebase timebase;
    struct describer describer;
    struct naming naming;
    struct roster roster;
    struct drain drain;
    struct gather gather;
    struct packers packers;
    struct stacks stacks;
    struct status status;
    struct stream_facts facts;

    struct job jobs[WRITER_DEPTH]; /* Chunk number n is jobs[n % WRITER_DEPTH]. */
    struct chunk_header next;      /* Its sequence, released, start and so on. */
    uint64_t sealed;               /* The chunks before this number have their place in the file. */
    uint64_t rotate_size, recent_chunk_size;
    uint64_t events_since_key, key_ticks, key_size;
    bool needs_key;
    bool file_is_new; /* It has only its key chunk, so rotating would gain nothing. */
    int write_error;  /* Writing is held up by this. */
    uint64_t retry_at_ns, rotate_retry_at_ns;
    uint64_t bytes_written;
    struct trace_totals totals_at_start;

    struct space space;
    uint64_t started_ns;
    int64_t first_headroom; /* Or the most since. */
    bool is_at_reserve, has_warned, lacked_inodes;
    bool may_overdraw;      /* For the last few events of a run. */
    uint64_t removed_at_ns; /* Since when the file being written is known to be deleted, or 0. */
    int rescue_error;       /* Why no other file could take its place. */
};

/* Locks the stream in `place`, which it takes over and which may be -1, and finds its end. The
 * session's segment need not exist yet. NULL after saying why. */
struct recorder *recorder_open(struct session *session, const struct config *config, int place,
                               const char *directory);

/* Once the segment exists: writes a key chunk. */
bool recorder_start(struct recorder *recorder);

/* These return false while writing fails. What could not be written is tried again later. */
bool recorder_drain(struct recorder *recorder, uint64_t lag_ns); /* And waits for the writes. */
bool recorder_survey(struct recorder *recorder,
                     uint64_t lag_ns); /* The same, after a roster scan. */
bool recorder_heartbeat(struct recorder *recorder, uint64_t lag_ns);
bool recorder_rotate(struct recorder *recorder);
bool recorder_name_code(struct recorder *recorder); /* Every drain does this first. */

/* Adds an event of collectord's own, which is written by the next drain. */
struct own_event *recorder_add(struct recorder *recorder, enum shm_kind kind);
void recorder_notice(struct recorder *recorder, const char *text);

/* Writes it where the stream has got to, ahead of all that is in the rings. */
void recorder_notice_at_once(struct recorder *recorder, const char *text);

/* Whether another chunk may be made. It also stops and resumes recording at the disk's reserve. */
bool recorder_has_room(struct recorder *recorder);
bool recorder_has_inode(struct recorder *recorder); /* For another file. */
void recorder_retain(struct recorder *recorder);
void recorder_set_write_error(struct recorder *recorder, int error);

/* Notes a move, and replaces a deleted file or folder: `at_once`, or when the deleting is over.
 * False while what is written goes to a deleted file. */
bool recorder_follow_folder(struct recorder *recorder, bool at_once);
void recorder_publish_place(struct recorder *recorder);

/* Starts to write what has been compressed, or with `wait` all. */
void recorder_seal(struct recorder *recorder, bool wait);

/* Releases in order what has been written, and waits until at most `allowed` chunks are not. */
bool recorder_settle(struct recorder *recorder, uint64_t allowed);
void recorder_write_key(struct recorder *recorder); /* There must be a free job. */
bool recorder_write_empty(struct recorder *recorder, uint32_t flags, uint64_t end_ticks);

/* Drains and closes the stream. False if events had to be left in the rings. */
bool recorder_finish(struct recorder *recorder);
void recorder_free(struct recorder *recorder);

#endif
