#include "collectord/merge.h"

#include <string.h>

enum { MAX_DIGIT_BITS = 11, MAX_PASSES = 3, MAX_LANES_TO_MERGE = 4 };

/* From both ends at once: each step waits for its own loads only, so two run side by side. */
static void merge_two(const uint64_t *a, uint32_t a_size, uint32_t b_size, uint64_t *out)
{
    const uint64_t *b = a + a_size, *a_end = b, *b_end = b + b_size;
    uint64_t *out_end = out + a_size + b_size;

    while (a < a_end && b < b_end && (a_end - a) + (b_end - b) > 2) {
        uint64_t low_a = *a, low_b = *b, high_a = a_end[-1], high_b = b_end[-1];
        size_t a_is_lower = low_a<low_b, a_is_higher = high_a> high_b;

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

static const uint64_t *merge_in_pairs(uint64_t *from, uint64_t *to, const uint32_t *lane_sizes,
                                      uint32_t lane_count)
{
    uint32_t sizes[MAX_LANES_TO_MERGE + 1] = {0};

    memcpy(sizes, lane_sizes, lane_count * sizeof *sizes);
    for (; lane_count > 1; lane_count = (lane_count + 1) / 2) {
        uint64_t *swap = from;

        sizes[lane_count] = 0;
        for (uint32_t lane = 0, at = 0; lane < lane_count; lane += 2) {
            merge_two(from + at, sizes[lane], sizes[lane + 1], to + at);
            at += sizes[lane / 2] = sizes[lane] + sizes[lane + 1];
        }
        from = to;
        to = swap;
    }
    return from;
}

/* Its cost does not grow with the number of lanes. */
static const uint64_t *radix_sort(uint64_t *from, uint64_t *to, uint32_t count, uint32_t max_ticks)
{
    uint32_t places[MAX_PASSES][1 << MAX_DIGIT_BITS];
    unsigned bits = 32 - __builtin_clz(max_ticks | 1);
    unsigned passes = bits > 2 * MAX_DIGIT_BITS ? 3 : 2, digit_bits = (bits + passes - 1) / passes;
    uint32_t mask = (1u << digit_bits) - 1;

    for (unsigned pass = 0; pass < passes; pass++)
        memset(places[pass], 0, (mask + 1) * sizeof **places);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t ticks = ORDER_TICKS(from[i]);

        places[0][ticks & mask]++;
        places[1][ticks >> digit_bits & mask]++;
        if (passes == 3)
            places[2][ticks >> 2 * digit_bits]++;
    }
    for (unsigned pass = 0; pass < passes; pass++) {
        uint32_t *place = places[pass];
        unsigned shift = 32 + pass * digit_bits;
        uint64_t *swap = from;

        for (uint32_t digit = 0, start = 0; digit <= mask; digit++) {
            uint32_t size = place[digit];

            place[digit] = start;
            start += size;
        }
        for (uint32_t i = 0; i < count; i++)
            to[place[from[i] >> shift & mask]++] = from[i];
        from = to;
        to = swap;
    }
    return from;
}

const uint64_t *merge_lanes(uint64_t *keys, uint64_t *spare, const uint32_t *lane_sizes,
                            uint32_t lane_count, uint32_t max_ticks)
{
    uint32_t count = 0;

    if (lane_count <= MAX_LANES_TO_MERGE)
        return merge_in_pairs(keys, spare, lane_sizes, lane_count);
    for (uint32_t lane = 0; lane < lane_count; lane++)
        count += lane_sizes[lane];
    return radix_sort(keys, spare, count, max_ticks);
}
