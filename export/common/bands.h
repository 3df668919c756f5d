/* Spreads intervals, which overlap and come in any order, over as few bands as will hold them. */
#ifndef EXPORT_COMMON_BANDS_H
#define EXPORT_COMMON_BANDS_H

#include "export/exporter.h"

struct bands;

struct bands *bands_new(struct export *export);
void bands_free(struct bands *bands);

void bands_add(struct bands *bands, const struct row *thread, const struct cr_trace_event *event);

struct band_item {
    struct row *row;
    bool is_new_row;
    int64_t start_ns, end_ns;
    const struct cr_trace_event *event;
};

/* After the last bands_add(). Each band's items come in order. Returns false at the end. */
bool bands_next(struct bands *bands, struct band_item *item);

#endif
