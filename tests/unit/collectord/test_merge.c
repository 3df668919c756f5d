#include <stdlib.h>
#include <string.h>

#include "collectord/drain/merge.h"
#include "tests/unit/unit.h"

static struct merge merge;
static uint32_t ticks[FORMAT_MAX_EVENTS], sizes[FORMAT_MAX_RINGS];
static uint64_t keys[FORMAT_MAX_EVENTS];

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void merging_equals_a_plain_sort(void **state)
{
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 3000; round++) {
        uint32_t most_lanes = round % 2 ? 6 : round % 200 ? 256 : 4096;
        uint32_t lanes = 2 + next_random(&seed) % most_lanes, count = 0;
        uint32_t max_ticks = (uint32_t)next_random(&seed) >> round / 2 % 32;
        uint32_t first = round % 3 ? 0 : UINT32_MAX - max_ticks;
        uint32_t longest = round % 251 ? 1 + round % 9 : FORMAT_MAX_EVENTS / lanes;

        for (uint32_t lane = 0; lane < lanes; count += sizes[lane++]) {
            sizes[lane] = 1 + next_random(&seed) % longest;
            for (uint32_t i = 0; i < sizes[lane]; i++)
                keys[count + i] = first + next_random(&seed) % ((uint64_t)max_ticks + 1);
            qsort(keys + count, sizes[lane], sizeof *keys, compare);
            for (uint32_t i = count; i < count + sizes[lane]; i++)
                keys[i] = (uint64_t)(ticks[i] = keys[i]) << 16 | lane;
        }
        qsort(keys, count, sizeof *keys, compare);
        struct batch_order order = merge_lanes(&merge, ticks, sizes, lanes);
        for (uint32_t i = 0; i < count; i++)
            assert_int_equal((uint64_t)order.ticks[i] << 16 | order.lanes[i], keys[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(merging_equals_a_plain_sort)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
