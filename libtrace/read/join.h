/*
 * Makes one thread of what a host's collector and its sampler each define by themselves. They are
 * the same if their ids are equal while both are alive, so this sees the events in time order. The
 * one that is met first stands for both, and the other is marked as its alias.
 */
#ifndef LIBTRACE_READ_JOIN_H
#define LIBTRACE_READ_JOIN_H

#include "libtrace/read/stream.h"

/* It may start as zeros. */
struct join {
    struct join_part *threads, *processes; /* By index. */
    size_t thread_capacity, process_capacity;
    void *living; /* A tsearch() tree of struct join_whole. */
    struct trace_event event;
    union trace_arg args[2];
};

/* Returns the event as readers see it, or NULL if they are not to. Valid until the next call. */
const struct trace_event *join_event(struct join *join, struct stream *stream,
                                     const struct trace_event *event);

/* For threads whose events have been returned before any sampler's stream was known. */
void join_take_over(struct join *join, const struct stream *stream);

void join_free(struct join *join);

#endif
