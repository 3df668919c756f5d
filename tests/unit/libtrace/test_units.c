#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "libtrace/include/units.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef bool parser(const char *text, uint64_t *value, char error[TRACE_ERROR_SIZE]);

static char error[TRACE_ERROR_SIZE];

static void accepts(parser *parse, const char *text, uint64_t expected)
{
    uint64_t value = ~expected;
    const char *problem = parse(text, &value, error) ? NULL : error;

    if (problem || value != expected)
        fail_msg("\"%s\" gave %llu, %s", text, (unsigned long long)value, problem ? problem : "");
}

static void refuses(parser *parse, const char *text, const char *phrase)
{
    uint64_t value = 7;
    const char *problem = parse(text, &value, error) ? NULL : error;

    if (!problem || !strstr(problem, phrase) || !strstr(problem, "expected") || value != 7)
        fail_msg("\"%s\" gave: %s", text, problem ? problem : "no error");
}

static void sizes_as_people_type_them(void **state)
{
    static const char *const spellings[] = {
        "64M",     "64MiB", "64 MB",   "64mb",        "64 mib",    "67108864",       "65536k",
        "0.0625G", "+64Mi", " 64 M  ", "64\u00a0MiB", "067108864", "67108864 bytes", "64.0M"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        accepts(units_parse_size, spellings[i], 1 << 26);
    accepts(units_parse_size, ".5K", 512);
    accepts(units_parse_size, "20TB", 20ull << 40);
    accepts(units_parse_size, "9223372036854775807", INT64_MAX);
}

static void doubtful_sizes_are_refused(void **state)
{
    (void)state;
    refuses(units_parse_size, "-1", "negative");
    refuses(units_parse_size, "1,5G", "dot");
    refuses(units_parse_size, "1_000", "group");
    refuses(units_parse_size, "1 000", "group");
    refuses(units_parse_size, "1.000.000", "group");
    refuses(units_parse_size, "1.5", "needs a unit");
    refuses(units_parse_size, "64 Mbit", "unit is unknown");
    refuses(units_parse_size, "200ms", "unit is unknown");
    refuses(units_parse_size, "1e6", "such as");
    refuses(units_parse_size, "0x1000", "such as");
    refuses(units_parse_size, "", "such as");
    refuses(units_parse_size, "M", "such as");
    refuses(units_parse_size, "9223372036854775808", "too large");
    refuses(units_parse_size, "18446744073709551617", "too large");
    refuses(units_parse_size, "16384PiB", "too large");
}

static void durations_are_exact(void **state)
{
    static const char *const spellings[] = {"200ms",    "0.2s",          ".2 S",       "200 MS",
                                            "200000us", "200000\u00b5s", "0.2 seconds"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        accepts(units_parse_duration, spellings[i], 200000000);
    accepts(units_parse_duration, "0", 0);
    accepts(units_parse_duration, "1.5min", 90000000000);
    accepts(units_parse_duration, "604800.000000001s", 604800000000001);
    refuses(units_parse_duration, "200", "needs a unit");
    refuses(units_parse_duration, "0.2", "needs a unit");
    refuses(units_parse_duration, "0,2s", "dot");
    refuses(units_parse_duration, "-2s", "negative");
    accepts(units_parse_duration, "1m30s", 90000000000);
    accepts(units_parse_duration, "7 d 1 min 2.000000001 s", 604862000000001);
    refuses(units_parse_duration, "1h30", "needs a unit");
    refuses(units_parse_duration, "1h-30min", "such as");
    refuses(units_parse_duration, "1e6s", "such as");
    refuses(units_parse_duration, "100000d 100000d", "too large");
    refuses(units_parse_duration, "0.1ns", "too close to zero");
    refuses(units_parse_duration, "200000d", "too large");
}

static void ranges_hold_their_numbers(void **state)
{
    static const char *const bad[] = {"",    "1,",  ",1",         "-1",   "1-",    "3-2",
                                      "1 2", "1;2", "4294967296", "1..3", "1-2-3", "1,2,3,4"};
    struct units_range ranges[3];
    size_t count;

    (void)state;
    assert_true(units_parse_ranges("0, 10,20 - 30", ranges, 3, &count, error));
    for (uint32_t n = 0; n < 40; n++)
        assert_int_equal(units_ranges_hold(ranges, count, n),
                         n == 0 || n == 10 || (n >= 20 && n <= 30));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(units_parse_ranges(bad[i], ranges, 3, &count, error));
}

static void rounded_text_has_three_digits(void **state)
{
    (void)state;
    assert_string_equal(units_size(0).text, "0 B");
    assert_string_equal(units_size(1023).text, "1023 B");
    assert_string_equal(units_size(8 << 20).text, "8 MiB");
    assert_string_equal(units_size((8 << 20) - 1).text, "8 MiB");
    assert_string_equal(units_size((1 << 20) - 1).text, "1 MiB");
    assert_string_equal(units_size(5ull << 28).text, "1.25 GiB");
    assert_string_equal(units_size(UINT64_MAX).text, "16384 PiB");
    assert_string_equal(units_duration(200000000).text, "200 ms");
    assert_string_equal(units_duration(999999999).text, "1 s");
    assert_string_equal(units_duration(-1523000000).text, "-1.52 s");
    assert_string_equal(units_duration(90000000000).text, "90 s");
    assert_string_equal(units_duration(198400000000).text, "3 min 18 s");
    assert_string_equal(units_duration(3599900000000).text, "1 h");
    assert_string_equal(units_duration(-11525000000000).text, "-3 h 12 min");
    assert_string_equal(units_moment(82700000000).text, "82.7 s");
    assert_string_equal(units_moment(1221125200000000).text, "14 d 3 h 12 min 5 s");
    assert_string_equal(units_duration(INT64_MIN).text, "-106752 d");
}

static void exact_text_parses_back(void **state)
{
    (void)state;
    srandom(1);
    for (int i = 0; i < 10000; i++) {
        uint64_t value = (uint64_t)random() >> random() % 31 << random() % 32;

        accepts(units_parse_size, units_exact_size(value).text, value);
        value = (uint64_t)random() % 5000 * (i % 2 ? 1000000000 : 1000);
        accepts(units_parse_duration, units_exact_duration(value).text, value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_as_people_type_them),
        cmocka_unit_test(doubtful_sizes_are_refused),
        cmocka_unit_test(durations_are_exact),
        cmocka_unit_test(ranges_hold_their_numbers),
        cmocka_unit_test(rounded_text_has_three_digits),
        cmocka_unit_test(exact_text_parses_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
