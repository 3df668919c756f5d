#include "sampler/ranges.h"

#include <stdbool.h>

static void let_go(void *element)
{
    struct range_owner *owner = ((struct range *)element)->owner;

    if (owner && --owner->references == 0)
        owner->release(owner);
}

static void insert(GArray *ranges, unsigned at, struct range range)
{
    if (range.owner)
        range.owner->references++;
    g_array_insert_val(ranges, at, range);
}

static struct range *range_at(const GArray *ranges, unsigned at)
{
    return &g_array_index(ranges, struct range, at);
}

GArray *ranges_new(void)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct range));

    g_array_set_clear_func(ranges, let_go);
    return ranges;
}

GArray *ranges_copy(const GArray *ranges)
{
    GArray *copy = ranges_new();

    for (unsigned i = 0; i < ranges->len; i++)
        insert(copy, i, *range_at(ranges, i));
    return copy;
}

static unsigned first_ending_after(const GArray *ranges, uint64_t address)
{
    unsigned low = 0, high = ranges->len;

    while (low < high) {
        const unsigned middle = (low + high) / 2;

        if (range_at(ranges, middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the index of the first range from `address` on, after cutting one that lies across it. */
static unsigned split_at(GArray *ranges, uint64_t address)
{
    const unsigned at = first_ending_after(ranges, address);

    if (at == ranges->len || range_at(ranges, at)->start >= address)
        return at;
    insert(ranges, at, *range_at(ranges, at));
    range_at(ranges, at)->end = range_at(ranges, at + 1)->start = address;
    return at + 1;
}

void ranges_put(GArray *ranges, struct range range)
{
    const unsigned first = split_at(ranges, range.start), last = split_at(ranges, range.end);

    insert(ranges, last, range);
    g_array_remove_range(ranges, first, last - first);
}

const struct range *ranges_find(const GArray *ranges, uint64_t address)
{
    const unsigned at = first_ending_after(ranges, address);

    return at < ranges->len && range_at(ranges, at)->start <= address ? range_at(ranges, at) : NULL;
}
