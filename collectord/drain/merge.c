/*
 * What is sorted is a 32-bit key: a time above a lane's number. Wider keys would cost more than
 * twice as much, so time is cut into slices that are short enough. With many lanes they are shorter
 * still, so that sorting one stays in the cache.
 */
#include "collectord/drain/merge.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_DIGIT_BITS = 11, MAX_LANES_IN_PAIRS = 4 };
enum { KEYS_PER_SLICE = 16384, KEYS_PER_LANE = 32, KEYS_PER_LINE = 16 };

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

/* Returns whichever of the two arrays has the result. */
static const uint32_t *merge_in_pairs(struct slice slice, uint32_t *keys, uint32_t *spare)
{
    const uint32_t first_two = slice.parts[0].size + slice.parts[1].size;

    merge_two(keys, slice.parts[0].size, slice.parts[1].size, spare);
    if (slice.lane_count == 2)
        return spare;
    merge_two(keys + first_two, slice.parts[2].size, slice.count - first_two - slice.parts[2].size,
              spare + first_two);
    merge_two(spare, first_two, slice.count - first_two, keys);
    return keys;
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
static void radix_sort(struct slice slice, uint32_t *restrict keys, uint32_t *restrict spare)
{
    uint32_t low[1 << MAX_DIGIT_BITS], high[1 << MAX_DIGIT_BITS];
    const unsigned low_bits = (bits_of(slice.last - slice.start) + 1) / 2;
    const uint32_t low_mask = (1u << low_bits) - 1;
    const uint32_t high_size = ((slice.last - slice.start) >> low_bits) + 1;

    memset(low, 0, (low_mask + 1) * sizeof *low);
    memset(high, 0, high_size * sizeof *high);
#pragma GCC unroll 4
    for (const uint32_t *at = keys; at < keys + slice.count; at++) {
        const uint32_t ticks = *at >> slice.lane_bits;

        low[ticks & low_mask]++;
        high[ticks >> low_bits]++;
    }
    counts_to_places(low, low_mask + 1);
    counts_to_places(high, high_size);
#pragma GCC unroll 4
    for (const uint32_t *at = keys; at < keys + slice.count; at++)
        spare[low[*at >> slice.lane_bits & low_mask]++] = *at;
#pragma GCC unroll 4
    for (const uint32_t *at = spare; at < spare + slice.count; at++)
        keys[high[(uint64_t)*at >> (slice.lane_bits + low_bits)]++] = *at;
}

static void split_keys(struct slice slice, const uint32_t *restrict keys, uint32_t *restrict ticks,
                       uint16_t *restrict lanes)
{
    for (size_t i = 0; i < slice.count; i++) {
        lanes[i] = keys[i] & ((1u << slice.lane_bits) - 1);
        ticks[i] = (keys[i] >> slice.lane_bits) + slice.start;
    }
}

typedef uint32_t four_keys __attribute__((vector_size(16), aligned(4), may_alias));

/* Returns how many of the lane's next events lie in the slice. Up to seven keys too many are
 * stored, which spares a branch for each. */
static uint32_t make_keys(struct slice slice, uint32_t length, uint32_t lane, uint32_t *keys)
{
    const uint32_t *ticks = slice.parts[lane].next, left = slice.parts[lane].end - ticks;
    uint32_t count = 0;

    for (; count + 8 <= left; count += 8) {
        const four_keys low = *(const four_keys *)(ticks + count) - slice.start;
        const four_keys high = *(const four_keys *)(ticks + count + 4) - slice.start;

        *(four_keys *)(keys + count) = low << slice.lane_bits | lane;
        *(four_keys *)(keys + count + 4) = high << slice.lane_bits | lane;
        if (ticks[count + 7] - slice.start >= length) {
            const four_keys inside = -(four_keys)((low < length) + (high < length));

            return count + inside[0] + inside[1] + inside[2] + inside[3];
        }
    }
    for (; count < left && ticks[count] - slice.start < length; count++)
        keys[count] = (ticks[count] - slice.start) << slice.lane_bits | lane;
    return count;
}

/* Makes the keys of the oldest `length` ticks. The count is 0 when nothing is left. */
static struct slice next_slice(struct merge *merge, uint32_t lane_count, uint32_t length)
{
    struct slice slice = {merge->parts, lane_count, bits_of(lane_count - 1), .start = UINT32_MAX};

    for (struct lane_part *part = merge->parts; part < merge->parts + lane_count; part++)
        if (part->next < part->end)
            slice.start = MIN(slice.start, *part->next);
    for (uint32_t lane = 0; lane < lane_count; lane++) {
        struct lane_part *part = &merge->parts[lane];

        for (int line = 0; line < 4 && lane + 2 < lane_count; line++)
            __builtin_prefetch(part[2].next + KEYS_PER_LINE * line);
        part->size = make_keys(slice, length, lane, merge->keys + slice.count);
        part->next += part->size;
        slice.count += part->size;
        if (part->size)
            slice.last = MAX(slice.last, part->next[-1]);
    }
    return slice;
}

static uint32_t slice_length(const struct merge *merge, uint32_t lane_count)
{
    const uint32_t longest = 1u << (32 - bits_of(lane_count - 1));
    uint64_t count = 0, last = 0;

    if (lane_count <= MAX_LANES_IN_PAIRS)
        return longest;
    for (const struct lane_part *part = merge->parts; part < merge->parts + lane_count; part++) {
        count += part->end - part->next;
        last = MAX(last, part->end[-1]);
    }
    const uint64_t wanted = last * MAX(KEYS_PER_SLICE, KEYS_PER_LANE * lane_count) / count;
    return MIN(longest, 1u << (bits_of(MIN(wanted, 1u << 2 * MAX_DIGIT_BITS)) - 1));
}

struct batch_order merge_lanes(struct merge *merge, const uint32_t *ticks,
                               const uint32_t *lane_sizes, uint32_t lane_count)
{
    struct slice slice;

    if (lane_count <= 1)
        return (struct batch_order){ticks, NULL};
    for (uint32_t lane = 0; lane < lane_count; ticks += lane_sizes[lane++])
        merge->parts[lane] = (struct lane_part){ticks, ticks + lane_sizes[lane], 0};
    const uint32_t length = slice_length(merge, lane_count);
    for (uint32_t done = 0; (slice = next_slice(merge, lane_count, length)).count;
         done += slice.count) {
        const uint32_t *sorted = merge->keys;

        if (lane_count > MAX_LANES_IN_PAIRS)
            radix_sort(slice, merge->keys, merge->spare);
        else
            sorted = merge_in_pairs(slice, merge->keys, merge->spare);
        split_keys(slice, sorted, merge->ticks + done, merge->lanes + done);
    }
    return (struct batch_order){merge->ticks, merge->lanes};
}
