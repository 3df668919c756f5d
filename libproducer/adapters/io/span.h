/* The span of one read, write or sync. */
#ifndef ADAPTERS_IO_SPAN_H
#define ADAPTERS_IO_SPAN_H

#include <errno.h>

#include "libproducer/adapters/common/calls.h"

struct io_span {
    cr_name name;
    int fd;
    unsigned depth;
};

void io_record_begin(cr_name name, int fd);
void io_record_end(cr_name name, int fd, size_t bytes, int error);
void io_abandon(const struct open_call *call);

static inline __attribute__((always_inline)) struct io_span io_begin(cr_name name, int fd)
{
    struct io_span span = {name, fd, calls_open(io_abandon, name, fd)};

    io_record_begin(name, fd);
    return span;
}

static inline __attribute__((always_inline)) void io_end(struct io_span span, size_t bytes,
                                                         bool failed)
{
    io_record_end(span.name, span.fd, bytes, failed ? errno : 0);
    calls_close(span.depth);
}

#endif
