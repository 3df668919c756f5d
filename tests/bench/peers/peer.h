/* What the writers that run inside the traced thread have in common. Each writes "trace*". */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "shm-layout/clock.h"

/* As much as one of corering's rings. A writer flushes it when it is full. */
enum { PEER_BUFFER_BYTES = 8 << 20 };

#define OPEN() open_trace()
#define CLOSE() close_trace()

#endif
