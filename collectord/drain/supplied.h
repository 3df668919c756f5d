/* Finds how far the times that programs supplied lie outside a chunk, for readers that seek. */
#ifndef COLLECTORD_DRAIN_SUPPLIED_H
#define COLLECTORD_DRAIN_SUPPLIED_H

#include "libtrace/format/meta.h"
#include "libtrace/write/encode.h"
#include "shm-layout/kinds.h"

/* What trace_supplied_fields() says of the same kind in a reader. */
static inline struct trace_time_fields supplied_fields(uint16_t kind, enum trace_type type)
{
    if (type == TRACE_INTERVAL)
        return (struct trace_time_fields){1, 2};
    if (kind == SHM_KIND_COUNTER_AT || kind == SHM_KIND_GAUGE_AT)
        return (struct trace_time_fields){1, 1};
    return (struct trace_time_fields){0, kind == SHM_KIND_CORRECTION};
}

/* Sets the status's `reach` for the gathered chunk, and widens its `farthest`. */
void supplied_measure(struct status *status, const struct encoder *encoder,
                      const struct chunk_header *header);

#endif
