/* A sum over threads or hosts. 64 bits of nanoseconds are 292 years, which 15,000 threads reach in
 * a week. One thread's time, and any moment, fit an int64_t. */
#ifndef LIBTRACE_INCLUDE_SUM_H
#define LIBTRACE_INCLUDE_SUM_H

#include <stdbool.h>

typedef __int128 trace_sum;

/* Whether jq and JavaScript, which read numbers as doubles, can tell it from its neighbours. */
static inline bool is_exact_in_json(trace_sum number)
{
    return number > -(1LL << 53) && number < 1LL << 53;
}

#endif
