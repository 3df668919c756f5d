#include "libproducer/adapters/io/span.h"

void io_record_begin(cr_name name, int fd)
{
    EMIT(BEGIN, name, "fd:int", {.i = fd});
}

void io_record_end(cr_name name, int fd, size_t bytes, int error)
{
    EMIT(END, name, "fd:int bytes:uint error:int", {.i = fd}, {.u = bytes}, {.i = error});
}

/* No bytes: the kernel may have moved some, and nobody was told. */
void io_abandon(const struct open_call *call)
{
    EMIT(END, call->subject, "fd:int error:int", {.i = call->number}, {.i = ECANCELED});
}
