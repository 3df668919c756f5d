/*
 * The kernel's ring for each CPU, which all targets share. A thread empties them into a queue of
 * fixed size, so that they do not overflow while the caller unwinds or loads symbols.
 */
#ifndef SAMPLER_RINGS_H
#define SAMPLER_RINGS_H

#include <stddef.h>

#include "sampler/layout.h"
#include "sampler/sampler.h"

struct queued {
    uint32_t size : 29; /* With the record. */
    /* Later records may be lost, which the ring tells only with its next. */
    uint32_t fills_ring : 1;
    uint32_t crowds_ring : 1; /* After it, there may have been room only for small records. */
    uint32_t is_trimmed : 1;  /* See rings_trim_stacks(). */
    uint16_t cpu;
    uint16_t stack_copied; /* The rest of a sample's stack is left out. */
    struct record_origin origin;
    struct perf_event_header record[];
};

/* Records in order of time. One that was written late may be a little out of place. */
struct batch {
    const uint8_t *bytes;
    size_t size;
    uint64_t until;  /* The rings were emptied up to this time. */
    bool is_crowded; /* Come back soon. */
};

struct rings;

/* `fds` has an event for each CPU, or -1 for one that is offline. Returns 0 or -errno. */
int rings_open(struct rings **rings, const int *fds, int cpu_count,
               const struct sampler_settings *settings);
void rings_close(struct rings *rings);

/* The batch lasts until the next call. */
struct batch rings_take(struct rings *rings);

/* The bytes in each ring. */
size_t rings_size(const struct rings *rings);

/*
 * Most of a copy lies beyond the outermost frame, and copying it is a large part of a sample's
 * cost. A sample at `time` has shown that this thread's frames lie below `end`.
 */
void rings_trim_stacks(struct rings *rings, int tid, uint64_t time, uint64_t end);

#endif
