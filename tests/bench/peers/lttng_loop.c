#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/peers/lttng_provider.h"

#define EVENT(i) lttng_ust_tracepoint(bench, queue_length, i)
#include "tests/bench/loop.h"
