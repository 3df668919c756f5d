/* Puts the streams of several hosts on one clock. */
#ifndef LIBTRACE_READ_ALIGN_H
#define LIBTRACE_READ_ALIGN_H

#include "libtrace/format/meta.h"

/* A stream's time t is t + offset_ns + drift * (t - pivot_ns) in the trace. */
struct alignment {
    int64_t offset_ns;
    int64_t pivot_ns;
    double drift;
    bool measured;
    int64_t uncertainty_ns;
};

struct stream_clock {
    int64_t origin_ns;                 /* 0 if the stream has no chunk yet. */
    int64_t end_ns;                    /* On its own clock. */
    int64_t monotonic_offset_ns;       /* Its time less its host's CLOCK_MONOTONIC. */
    const struct stream_clock *leader; /* Another stream of its host, whose alignment it shares. */
    struct clock_point first, last;
    struct alignment alignment; /* The result. */
};

/* Aligns by measurement where there is any, else by real time. `*start_ns` is the real time of the
 * trace's time 0; if it is 0, it is chosen so that the earliest stream starts there. */
void align_streams(struct stream_clock *const *clocks, size_t count, int64_t *start_ns);

int64_t align_to_trace(const struct alignment *alignment, int64_t stream_ns);

/* Never later than the exact answer. */
int64_t align_to_stream(const struct alignment *alignment, int64_t trace_ns);

#endif
