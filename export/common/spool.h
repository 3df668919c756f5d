/* Sorts more records than memory holds, through a temporary file. Add them all, then read them. */
#ifndef EXPORT_COMMON_SPOOL_H
#define EXPORT_COMMON_SPOOL_H

#include <stddef.h>
#include <stdint.h>

#include "export/common/output.h"

/* Records come back by group, then time, then order, and otherwise as they were added. */
struct spool_record {
    uint32_t size; /* Of the data. */
    uint32_t group;
    int64_t time;
    uint64_t order;
    _Alignas(8) char data[];
};

struct spool;

struct spool *spool_new(struct output *output);
void spool_free(struct spool *spool);

/* Returns `size` zeroed bytes, at most 1 MiB, to fill before the next call. */
void *spool_add(struct spool *spool, uint32_t group, int64_t time, uint64_t order, size_t size);

/* Valid until the next call. NULL is the end, or an output that is no longer sound. */
const struct spool_record *spool_next(struct spool *spool);

#endif
