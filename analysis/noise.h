/* By how much two runs of one program may differ. docs/report.md explains each part. */
#ifndef ANALYSIS_NOISE_H
#define ANALYSIS_NOISE_H

#include "analysis/json.h"

/* Among many spans and functions, some vary by much more than their standard deviation. */
#define NOISE_SIGMAS 3.5
/* A host's speed varies from run to run, which no single run shows. */
#define NOISE_OF_HOST 0.05

/* What `count` measurements that add up to `ns` may be off by, however alike they are. A few say
 * little about their spread, and any one may have lost a time slice. */
static inline double noise_floor(double ns, double count)
{
    return fmax(NOISE_OF_HOST * ns, (0.15 * ns + 5e6) / sqrt(fmax(count, 1)));
}

/* Completes a row that has `before_self_ns` and `after_self_ns`. */
static inline void put_change(json_t *row, double noise_ns)
{
    trace_sum before_ns = sum_at(row, "before_self_ns");
    trace_sum change_ns = sum_at(row, "after_self_ns") - before_ns;

    put_int(row, "change_ns", change_ns);
    put_real(row, "change", (double)change_ns / (double)before_ns);
    put_int(row, "noise_ns", (trace_sum)fmin(noise_ns, SUM_MAX_READ));
    put_bool(row, "within_noise", fabs((double)change_ns) <= noise_ns);
}

#endif
