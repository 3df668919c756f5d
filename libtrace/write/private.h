/* What the files behind writer.h share. */
#ifndef LIBTRACE_WRITE_PRIVATE_H
#define LIBTRACE_WRITE_PRIVATE_H

#include "libtrace/write/batches.h"
#include "libtrace/write/definitions.h"
#include "libtrace/write/space.h"
#include "libtrace/write/store.h"

/* A chunk on its way to the file. */
struct pending_chunk {
    struct chunk_header header;
    struct write write;
};

struct writer {
    struct stream_state *state;
    const struct stream_settings *settings;
    struct writer_client client;
    struct store store;
    struct queue queue;
    struct packer packer;
    struct definitions definitions;
    struct census census;
    struct census_range counted;  /* Its end is 0 before the first key chunk. */
    struct lane_of_events *added; /* NULL until writer_add() is called. */

    struct chunk_draft draft;                  /* Of the chunk that is being made. */
    struct pending_chunk pending[QUEUE_DEPTH]; /* Chunk number n is pending[n % QUEUE_DEPTH]. */
    uint64_t rotate_size, recent_chunk_size;
    uint64_t ceded; /* The part of keep_size that is left to another stream. */
    uint64_t events_since_key, key_ticks, key_size;
    uint64_t retry_at_ns, rotate_retry_at_ns;
    bool file_is_new; /* It has only its key chunk, so rotating would gain nothing. */
    bool continues, is_rewound;

    struct space space;
    uint64_t started_ns;
    int64_t first_headroom; /* Or the most since. */
    bool is_at_reserve, may_use_reserve, has_warned, lacked_inodes;
    uint64_t removed_at_ns; /* Since when the file being written is known to be deleted, or 0. */
    int rescue_error;       /* Why no other file could take its place. */
};

/* writer.c. writer_tell() returns false, for `return writer_tell(...)`. */
bool writer_tell(struct writer *writer, enum writer_news news, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool writer_tell_store_error(struct writer *writer);
void writer_tell_change(struct writer *writer);

/* chunks.c */
void writer_write_key(struct writer *writer); /* Fewer than QUEUE_DEPTH chunks must be pending. */

/* index.c. Each is called for the chunk that is being made. */
void writer_index_key(struct writer *writer); /* Once its definitions are written. */
void writer_index_events(struct writer *writer, const struct encoder *encoder, uint64_t base_ticks);
void writer_index_clock(struct writer *writer);

/* disk.c */
bool writer_has_room(struct writer *writer);  /* It also stops and resumes at the reserve. */
bool writer_has_inode(struct writer *writer); /* For another file. */
void writer_retain(struct writer *writer);
void writer_set_error(struct writer *writer, int error);

/* events.c */
void writer_free_added(struct writer *writer);

/* resume.c. Opens the stream's last file, and cuts off what was never written in full. The state
 * gets the last chunk's header, its status and, if it came from this backlog, its stacks. */
bool resume_stream(struct store *store, struct writer_backlog backlog, struct stream_state *state);

#endif
