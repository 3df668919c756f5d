/* Steps through the figures whose name holds a text. page/api.js describes the answer. */
#ifndef VIEWER_SEARCH_H
#define VIEWER_SEARCH_H

#include "viewer/summary.h"

/* Matches are in the order of these members. */
struct search_place {
    int64_t time_ns;
    int64_t band;
    int64_t name;
};

/* The nearest match after `start`, or before it. The ticks of a name that also has bars, such as
 * the creations of a task, are no matches. */
json_t *search_find(struct summary *summary, const char *text, struct search_place start,
                    bool backward);

#endif
