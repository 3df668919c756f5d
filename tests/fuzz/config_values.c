/* The parsers of sizes, durations and ranges: what they accept prints, and parses to the same. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "libtrace/include/units.h"
#include "tests/fuzz/target.h"

static char error[TRACE_ERROR_SIZE];

static void round_trip(const char *text,
                       bool (*parse)(const char *, uint64_t *, char[TRACE_ERROR_SIZE]),
                       struct units_text (*print)(uint64_t))
{
    uint64_t value, again;

    if (!parse(text, &value, error))
        return;
    assert(value <= INT64_MAX && !strchr(text, '-'));
    assert(parse(print(value).text, &again, error) && again == value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct units_range ranges[4];
    size_t count;

    assert(text);
    round_trip(text, units_parse_size, units_exact_size);
    round_trip(text, units_parse_duration, units_exact_duration);
    if (units_parse_ranges(text, ranges, 4, &count, error))
        for (size_t i = 0; i < count; i++)
            assert(units_ranges_hold(ranges, count, ranges[i].first) &&
                   units_ranges_hold(ranges, count, ranges[i].last));
    free(text);
    return 0;
}
