/* Names of generated code, from the file /tmp/perf-PID.map that a runtime can write. */
#ifndef SAMPLER_JIT_H
#define SAMPLER_JIT_H

#include <stdio.h>

#include "sampler/ranges.h"
#include "sampler/sink.h"

/* Zeroed, it is empty. */
struct jit {
    FILE *file;
    GArray *functions;
    uint64_t read_at;
};

/* NULL if there is none. `time` is that of the sample. */
const char *jit_name(struct jit *jit, const struct sink_process *process, uint64_t time,
                     uint64_t address);
void jit_clear(struct jit *jit);

#endif
