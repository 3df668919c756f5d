/* A sum over threads or hosts. 64 bits of nanoseconds are 292 years, which 15,000 threads reach in
 * a week. One thread's time, and any moment, fit an int64_t. */
#ifndef LIBTRACE_INCLUDE_SUM_H
#define LIBTRACE_INCLUDE_SUM_H

typedef __int128 trace_sum;

#endif
