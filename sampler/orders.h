/* What collectord tells corering-sampler when it starts it. Both are of one build. */
#ifndef SAMPLER_ORDERS_H
#define SAMPLER_ORDERS_H

#include "libtrace/include/stream_settings.h"
#include "shm-layout/limits.h"

#define SAMPLER_PROGRAM "lib/corering/corering-sampler" /* Below the prefix. */
#define SAMPLER_SUFFIX ".cpu"                           /* Its stream is DIR/HOST.cpu. */
#define SAMPLER_MISSING                                                                            \
    "this corering has no sampler, because it was built without libdw-dev, libdeflate-dev or "     \
    "libiberty-dev"
#define SAMPLER_KILLED_BY_FILTER                                                                   \
    "a seccomp filter kills whoever calls perf_event_open; systemd allows the call with "          \
    "SystemCallFilter=perf_event_open"
#define SAMPLER_WITHOUT_STACKS "going on without stacks, with each thread's CPU time from /proc: "

/* The user's settings in the section `sampling`. */
struct sampling_settings {
    bool enabled; /* For the programs that attach to the session. */
    bool switches;
    unsigned hertz, stack_size;
};

enum { SAMPLING_MAX_HERTZ = 10000, SAMPLING_MIN_STACK = 512, SAMPLING_MAX_STACK = 64 << 10 };

/* It comes as one message on the sampler's standard input. */
struct sampler_orders {
    char session[SHM_MAX_SESSION_BYTES + 1];
    struct stream_settings output;
    struct sampling_settings sampling;
    int64_t boot_ns; /* That of the collector's stream, so that a stepped clock cannot part them. */
    int segment;     /* A descriptor that holds SHM_LOCK_SAMPLER. */
    int place;       /* The folder of its stream. */
    bool perf_is_fatal;
};

#endif
