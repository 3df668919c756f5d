/*
 * What is sorted is a 32-bit key: a time above a lane's number. Wider keys would cost more than
 * twice as much, so time is cut into slices that are short enough.
 */
#include "collectord/drain/merge.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_DIGIT_BITS = 11, MAX_LANES_IN_PAIRS = 4 };

struct slice {
    const struct lane_part *parts;
    uint32_t lane_count, lane_bits;
    uint32_t start, last; /* Ticks. */
    uint32_t count;
};

static unsigned bits_of(uint32_t number)
{
    return 32 - __builtin_clz(number | 1);
}

/* From both ends at once: each step waits for its own loads only, so two run side by side. */
static void merge_two(const uint32_t *a, uint32_t a_size, uint32_t b_size, uint32_t *out)
{
    const uint32_t *b = a + a_size, *a_end = b, *b_end = b + b_size;
    uint32_t *out_end = out + a_size + b_size;

    while (a < a_end && b < b_end && (a_end - a) + (b_end - b) > 2) {
        uint32_t low_a = *a, low_b = *b, high_a = a_end[-1], high_b = b_end[-1];
        size_t a_is_lower = low_a < low_b, a_is_higher = high_b < high_a;

        *out++ = a_is_lower ? low_a : low_b;
        a += a_is_lower;
        b += 1 - a_is_lower;
        *--out_end = a_is_higher ? high_a : high_b;
        a_end -= a_is_higher;
        b_end -= 1 - a_is_higher;
    }
    if (a < a_end && b < b_end && *b < *a)
        *out++ = *b++;
    memcpy(out, a, (a_end - a) * sizeof *a);
    memcpy(out + (a_end - a), b, (b_end - b) * sizeof *b);
}

static void merge_in_pairs(struct slice slice, uint32_t *spare, uint32_t *out)
{
    uint32_t sizes[MAX_LANES_IN_PAIRS] = {0}, *restrict keys = slice.lane_count > 2 ? out : spare;

    for (uint32_t lane = 0; lane < slice.lane_count; keys += sizes[lane++]) {
        const uint32_t *restrict ticks = slice.parts[lane].start;
        size_t size = sizes[lane] = slice.parts[lane].end - ticks;

        for (size_t i = 0; i < size; i++)
            keys[i] = (ticks[i] - slice.start) << slice.lane_bits | lane;
    }
    uint32_t first = sizes[0];
    if (slice.lane_count > 2) {
        first += sizes[1];
        merge_two(out, sizes[0], sizes[1], spare);
        merge_two(out + first, sizes[2], sizes[3], spare + first);
    }
    merge_two(spare, first, slice.count - first, out);
}

static void counts_to_places(uint32_t *counts, uint32_t size)
{
    for (uint32_t digit = 0, place = 0; digit < size; digit++) {
        uint32_t count = counts[digit];

        counts[digit] = place;
        place += count;
    }
}

/* Its cost does not grow with the number of lanes. */
static void radix_sort(struct slice slice, uint32_t *spare, uint32_t *out)
{
    uint32_t low[1 << MAX_DIGIT_BITS], high[1 << MAX_DIGIT_BITS];
    const unsigned low_bits = (bits_of(slice.last - slice.start) + 1) / 2;
    const uint32_t low_mask = (1u << low_bits) - 1;
    const uint32_t high_size = ((slice.last - slice.start) >> low_bits) + 1;

    memset(low, 0, (low_mask + 1) * sizeof *low);
    memset(high, 0, high_size * sizeof *high);
    for (const struct lane_part *part = slice.parts; part < slice.parts + slice.lane_count;
         part++) {
#pragma GCC unroll 4
        for (const uint32_t *at = part->start; at < part->end; at++) {
            uint32_t ticks = *at - slice.start;

            low[ticks & low_mask]++;
            high[ticks >> low_bits]++;
        }
    }
    counts_to_places(low, low_mask + 1);
    counts_to_places(high, high_size);
    for (uint32_t lane = 0; lane < slice.lane_count; lane++) {
#pragma GCC unroll 4
        for (const uint32_t *at = slice.parts[lane].start; at < slice.parts[lane].end; at++) {
            uint32_t ticks = *at - slice.start;

            spare[low[ticks & low_mask]++] = ticks << slice.lane_bits | lane;
        }
    }
#pragma GCC unroll 4
    for (const uint32_t *at = spare; at < spare + slice.count; at++) {
        uint32_t key = *at;

        out[high[(uint64_t)key >> (slice.lane_bits + low_bits)]++] = key;
    }
}

static void split_keys(struct slice slice, uint32_t *restrict keys, uint16_t *restrict lanes)
{
    for (size_t i = 0; i < slice.count; i++) {
        lanes[i] = keys[i] & ((1u << slice.lane_bits) - 1);
        keys[i] = (keys[i] >> slice.lane_bits) + slice.start;
    }
}

static const uint32_t *first_above(const uint32_t *low, const uint32_t *high, uint32_t ticks)
{
    if (low == high || high[-1] <= ticks)
        return high;
    while (*low <= ticks) {
        const uint32_t *middle = low + (high - low) / 2;

        if (*middle <= ticks)
            low = middle + 1;
        else
            high = middle, low++;
    }
    return low;
}

/* Its count is 0 when nothing is left. */
static struct slice next_slice(struct lane_part *parts, uint32_t lane_count)
{
    struct slice slice = {parts, lane_count, bits_of(lane_count - 1), .start = UINT32_MAX};
    unsigned bits =
        MIN(32 - slice.lane_bits, lane_count > MAX_LANES_IN_PAIRS ? 2 * MAX_DIGIT_BITS : 32);

    for (struct lane_part *part = parts; part < parts + lane_count; part++)
        if ((part->start = part->end) < part->lane_end)
            slice.start = MIN(slice.start, *part->start);
    uint32_t limit = MIN(slice.start + (1ull << bits) - 1, UINT32_MAX);
    for (struct lane_part *part = parts; part < parts + lane_count; part++) {
        part->end = first_above(part->start, part->lane_end, limit);
        slice.count += part->end - part->start;
        if (part->end > part->start)
            slice.last = MAX(slice.last, part->end[-1]);
    }
    return slice;
}

struct batch_order merge_lanes(struct merge *merge, const uint32_t *ticks,
                               const uint32_t *lane_sizes, uint32_t lane_count)
{
    struct slice slice;

    if (lane_count <= 1)
        return (struct batch_order){ticks, NULL};
    for (uint32_t lane = 0; lane < lane_count; ticks += lane_sizes[lane++])
        merge->parts[lane] = (struct lane_part){ticks, ticks, ticks + lane_sizes[lane]};
    for (uint32_t done = 0; (slice = next_slice(merge->parts, lane_count)).count;
         done += slice.count) {
        if (lane_count > MAX_LANES_IN_PAIRS)
            radix_sort(slice, merge->spare, merge->ticks + done);
        else
            merge_in_pairs(slice, merge->spare, merge->ticks + done);
        split_keys(slice, merge->ticks + done, merge->lanes + done);
    }
    return (struct batch_order){merge->ticks, merge->lanes};
}
