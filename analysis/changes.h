/* Finds where the steps of a series got slower. It looks at times alone, and knows no causes. */
#ifndef ANALYSIS_CHANGES_H
#define ANALYSIS_CHANGES_H

#include "analysis/series.h"

#define CHANGES_MIN_STEPS 8 /* On each side of a change. */

enum change_shape { CHANGE_SUDDEN, CHANGE_DRIFT, CHANGE_STALLS };

struct period {
    int64_t from_ns, to_ns;
};

struct change {
    enum change_shape shape;
    int64_t at_ns, until_ns;
    double before_ns, after_ns;  /* A usual step. For stalls: a usual one, and one that stalls. */
    struct period before, after; /* When steps took that long. Not for stalls. */
    double lost_ns;
    bool goes_on;  /* To the end of the series. */
    bool is_clean; /* Even the quickest steps are slower, and no more uneven: unlike a busy host. */
    /* Of stalls: */
    struct stall stalls[SERIES_MAX_STALLS];
    unsigned stall_count;
    double every_steps, every_ns;
    bool is_by_count; /* They come after the same number of steps each time. */
};

/* Takes a snapshot. Returns its struct change, to g_array_unref(). */
GArray *changes_find(const struct series *series);

#endif
