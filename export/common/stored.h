/* An event with its arguments, in the form in which it waits in a spool. */
#ifndef EXPORT_COMMON_STORED_H
#define EXPORT_COMMON_STORED_H

#include "libtrace/include/event.h"

/* Its texts follow the arguments. */
struct stored_event {
    const struct trace_name *name;
    const struct trace_kind *kind;
    uint16_t flags;
    uint16_t arg_count;
    uint32_t purpose; /* Free for the caller. */
    union trace_arg args[];
};

/* It has no time, thread, track or CPU. Its texts point into the stored event. */
struct restored_event {
    struct trace_event event;
    union trace_arg args[TRACE_MAX_FIELDS];
};

size_t stored_size(const struct trace_event *event);
void stored_write(struct stored_event *stored, const struct trace_event *event);
const struct trace_event *stored_read(const struct stored_event *stored,
                                      struct restored_event *restored);

#endif
