/* Writes buffers at given offsets: through io_uring, or with pwrite() where that is refused. */
#ifndef LIBTRACE_WRITE_WRITER_H
#define LIBTRACE_WRITE_WRITER_H

#include <liburing.h>

#include "libtrace/format/bytes.h"

#define WRITER_DEPTH 4

struct write {
    struct bytes data;
    int fd;
    uint64_t offset;
    size_t done;
    bool in_flight;
    int error; /* It stopped at `done` for this reason, and can be started again. */
};

struct writer {
    struct io_uring ring;
    bool has_ring;
    unsigned in_flight;
};

void writer_init(struct writer *writer, bool try_io_uring);
void writer_free(struct writer *writer);

/* At most WRITER_DEPTH at a time. Short writes are carried on without being asked. */
void writer_start(struct writer *writer, struct write *write);

/* Takes in the writes that have ended, after waiting for one if `wait` and any is in flight. */
void writer_reap(struct writer *writer, bool wait);

#endif
