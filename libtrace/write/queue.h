/* Writes buffers at given offsets: through io_uring, or with pwrite() where that is refused. */
#ifndef LIBTRACE_WRITE_QUEUE_H
#define LIBTRACE_WRITE_QUEUE_H

#include <liburing.h>

#include "libtrace/format/bytes.h"

#define QUEUE_DEPTH 4

struct write {
    struct bytes data;
    int fd;
    uint64_t offset;
    size_t done;
    bool in_flight;
    int error; /* It stopped at `done` for this reason, and can be started again. */
};

struct queue {
    struct io_uring ring;
    bool has_ring;
    unsigned in_flight; /* Writes and chores. */
    unsigned chores;
};

void queue_init(struct queue *queue, bool try_io_uring);
void queue_free(struct queue *queue);

/* At most QUEUE_DEPTH at a time. Short writes are carried on without being asked. */
void queue_start(struct queue *queue, struct write *write);

/* Drops the pages before `start` from the cache, and starts writing back those from there to `end`.
 * That takes as long as the writes did, so with io_uring it waits only for the call before. */
void queue_write_back(struct queue *queue, int fd, uint64_t start, uint64_t end);

/* Takes in the writes that have ended, after waiting for one if `wait` and any is in flight. */
void queue_reap(struct queue *queue, bool wait);
void queue_wait(struct queue *queue); /* Until none is in flight. */

#endif
