/* Groups workers by how they spend their time, and picks the typical ones and the outliers. */
#ifndef ANALYSIS_OUTLIERS_H
#define ANALYSIS_OUTLIERS_H

#include "analysis/kmeans.h"
#include "libtrace/include/replay.h"

#define OUTLIERS_MAX_CLUSTERS KMEANS_MAX_CLUSTERS

/* All zeros gives the defaults. */
struct outlier_options {
    uint32_t clusters;
    uint32_t keep;        /* Workers in all: one typical of each cluster, the rest outliers. */
    int64_t threshold_ns; /* A span counts if some worker spends at least this long in it. */
    bool by_phase;
    uint32_t seed;
};

/* Replays `selection` (in place of how->selection), then narrows it to the typical workers and the
 * outliers. */
bool outliers_narrow(const char *directory, const struct replay_options *how,
                     const struct outlier_options *options, struct selection *selection,
                     char error[TRACE_ERROR_SIZE]);

#endif
