/* Records NVTX's marks and ranges. */
#ifndef ADAPTERS_NVTX_RANGES_H
#define ADAPTERS_NVTX_RANGES_H

#include "libproducer/adapters/nvtx/names.h"

void ranges_mark(struct annotation annotation);

/* Both return the range's level in its domain, from 0. A pop without a range returns -1. */
int ranges_push(nvtxDomainHandle_t domain, struct annotation annotation);
int ranges_pop(nvtxDomainHandle_t domain);

/* Any thread may end a range. An id that is not open is ignored. */
nvtxRangeId_t ranges_start(struct annotation annotation);
void ranges_end(nvtxRangeId_t id);

#endif
