/* Ranges of addresses that do not overlap. A new one takes the place of whatever it covers. */
#ifndef SAMPLER_RANGES_H
#define SAMPLER_RANGES_H

#include <glib.h>
#include <stdint.h>

/* The first member of an owner. */
struct range_owner {
    unsigned references;
    void (*release)(struct range_owner *); /* Called when the last range lets go of it. */
};

struct range {
    uint64_t start, end;
    uint64_t bias;             /* An address less this is an offset in the owner. */
    struct range_owner *owner; /* May be NULL. */
};

/* Sorted arrays of struct range. */
GArray *ranges_new(void);
GArray *ranges_copy(const GArray *ranges);

void ranges_put(GArray *ranges, struct range range);
const struct range *ranges_find(const GArray *ranges, uint64_t address);

#endif
