/* How one stretch of time divides between a few causes. */
#ifndef ANALYSIS_SHARES_H
#define ANALYSIS_SHARES_H

#include "analysis/ledger.h"

enum {
    MAX_SHARES = 12,
    NEGLIGIBLE = 32, /* One part in so many is not worth a cause of its own. */
};

struct shares {
    struct share {
        struct ledger_entry *cause;
        int64_t ns;
    } of[MAX_SHARES];
    uint32_t count;
    int64_t ns;
};

/* If there are too many causes, the smallest is left out. */
static inline void add_share(struct shares *shares, struct ledger_entry *cause, int64_t ns)
{
    struct share *share = shares->of, *const end = share + shares->count;

    if (ns <= 0)
        return;
    while (share < end && share->cause != cause)
        share++;
    if (share == shares->of + MAX_SHARES) {
        struct share *smallest = shares->of;

        for (share = shares->of; share < end; share++)
            smallest = share->ns < smallest->ns ? share : smallest;
        if (ns <= smallest->ns)
            return;
        shares->ns -= smallest->ns;
        *(share = smallest) = (struct share){cause, 0};
    } else if (share == end) {
        shares->of[shares->count++] = (struct share){cause, 0};
    }
    share->ns += ns;
    shares->ns += ns;
}

static inline void drop_negligible(struct shares *shares)
{
    const int64_t least_ns = shares->ns / NEGLIGIBLE;

    for (struct share *share = shares->of; share < shares->of + shares->count; share++) {
        if (share->ns < least_ns) {
            shares->ns -= share->ns;
            share->ns = 0;
        }
    }
}

#endif
