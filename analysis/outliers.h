/* Groups workers by how they spend their time, and picks the typical ones and the outliers. */
#ifndef ANALYSIS_OUTLIERS_H
#define ANALYSIS_OUTLIERS_H

#include "libtrace/include/replay.h"

/* All zeros gives the defaults. */
struct outlier_options {
    uint32_t clusters;
    uint32_t keep;        /* Workers in all: one typical of each cluster, the rest outliers. */
    int64_t threshold_ns; /* A span counts if some worker spends at least this long in it. */
    bool by_phase;
    uint32_t seed;
};

/* Rows for a getopt_long() table. On OUTLIER_OPTION, pass the row's name to outliers_set(). */
enum { OUTLIER_OPTION = 0x1001 };
/* clang-format off */
#define OUTLIER_OPTIONS                                                                            \
    {"clusters", required_argument, NULL, OUTLIER_OPTION},                                         \
    {"keep", required_argument, NULL, OUTLIER_OPTION},                                             \
    {"threshold", required_argument, NULL, OUTLIER_OPTION},                                        \
    {"by-phase", no_argument, NULL, OUTLIER_OPTION},                                               \
    {"seed", required_argument, NULL, OUTLIER_OPTION}
/* clang-format on */

#define OUTLIER_HELP                                                                               \
    "  --clusters N         group the workers into at most N clusters (default: up to 5)\n"        \
    "  --keep N             keep N workers: a typical one of each cluster, then outliers\n"        \
    "  --threshold T        compare only spans in which some worker spends at least T\n"           \
    "  --by-phase           compare each phase's times separately\n"                               \
    "  --seed N             for the clustering (default: 0)\n"

/* Returns NULL, or a whole message to g_free(). Prints nothing. */
char *outliers_set(struct outlier_options *options, const char *option, const char *value);

/* Replays `selection` (in place of how->selection), then narrows it to the typical workers and the
 * outliers. Returns -1 with a message in `error`. */
int outliers_narrow(const char *directory, const struct replay_options *how,
                    const struct outlier_options *options, struct selection *selection,
                    char error[TRACE_ERROR_SIZE]);

#endif
