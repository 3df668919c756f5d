/* Spreads intervals, which overlap and come in any order, over as few bands as will hold them. */
#ifndef EXPORT_COMMON_BANDS_H
#define EXPORT_COMMON_BANDS_H

#include "export/exporter.h"

struct lanes;

struct lanes *lanes_new(struct export *export);
void lanes_free(struct lanes *lanes);

void lanes_add(struct lanes *lanes, const struct row *thread, const struct trace_event *event);

struct lane_item {
    struct row *row;
    bool is_new_row;
    int64_t start_ns, end_ns;
    const struct trace_event *event;
};

/* After the last lanes_add(). Each band's items come in order. Returns false at the end. */
bool lanes_next(struct lanes *lanes, struct lane_item *item);

#endif
