#include <stdlib.h>
#include <string.h>

#include "collectord/merge.h"
#include "tests/unit/unit.h"

static uint64_t keys[FORMAT_MAX_EVENTS], spare[FORMAT_MAX_EVENTS], expected[FORMAT_MAX_EVENTS];

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void merging_equals_a_plain_sort(void **state)
{
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 3000; round++) {
        uint32_t sizes[256], lanes = 1 + next_random(&seed) % (round % 2 ? 6 : 256), count = 0;
        uint32_t max_ticks = (uint32_t)next_random(&seed) >> round % 32;
        uint32_t longest = round % 500 ? 1 + round % 9 : FORMAT_MAX_EVENTS / lanes;

        for (uint32_t lane = 0; lane < lanes; count += sizes[lane++]) {
            sizes[lane] = 1 + next_random(&seed) % longest;
            for (uint32_t i = 0; i < sizes[lane]; i++)
                keys[count + i] = next_random(&seed) % ((uint64_t)max_ticks + 1);
            qsort(keys + count, sizes[lane], sizeof *keys, compare);
            for (uint32_t i = count; i < count + sizes[lane]; i++)
                keys[i] = ORDER_KEY(keys[i], lane, i);
        }
        memcpy(expected, keys, count * sizeof *keys);
        qsort(expected, count, sizeof *keys, compare);
        const uint64_t *merged = merge_lanes(keys, spare, sizes, lanes, max_ticks);
        assert_memory_equal(merged, expected, count * sizeof *keys);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(merging_equals_a_plain_sort)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
