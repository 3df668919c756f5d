/* An event with its arguments, in the form in which it waits in a spool. */
#ifndef EXPORT_COMMON_STORED_H
#define EXPORT_COMMON_STORED_H

#include <corering/read.h>

/* Its texts follow the arguments. */
struct stored_event {
    const struct cr_trace_name *name;
    const struct cr_trace_kind *kind;
    uint16_t flags;
    uint8_t arg_count, type;
    uint32_t purpose; /* Free for the caller. */
    union cr_trace_arg args[];
};

/* It has no time, thread, track or CPU. Its texts point into the stored event. */
struct restored_event {
    struct cr_trace_event event;
    union cr_trace_arg args[CR_TRACE_MAX_FIELDS];
};

size_t stored_size(const struct cr_trace_event *event);
void stored_write(struct stored_event *stored, const struct cr_trace_event *event);
const struct cr_trace_event *stored_read(const struct stored_event *stored,
                                         struct restored_event *restored);

#endif
