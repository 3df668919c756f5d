/* The tables of `top` that have a row for each name: hottest spans, and counters and gauges. */
#ifndef CLI_TOP_NAMES_H
#define CLI_TOP_NAMES_H

#include "cli/top/sheet.h"
#include "cli/top/watch.h"

/* The spans that hold `filter`, hottest first, or else the counters and gauges by name. Adds the
 * self time of all spans to *all_ns. */
GArray *names_rank(const char *filter, const struct watch *watch, bool values, double *all_ns);

/* Each draws the first `room` of what names_rank() gave. */
void names_draw_spans(const struct watch *watch, const GArray *spans, double all_ns, int room,
                      struct sheet *sheet);
void names_draw_values(const struct watch *watch, const GArray *values, int room,
                       struct sheet *sheet);

#endif
