#include <stdio.h>

#include "libtrace/format/bytes.h"
#include "libtrace/format/numbers.h"
#include "tests/unit/unit.h"

enum { MAX_COUNT = 300 };

struct columns {
    uint8_t heads[MAX_COUNT], tails[8 * MAX_COUNT + NUMBERS_PADDING];
    struct number_writer end;
};

static struct number_writer *start_writing(struct columns *columns)
{
    columns->end = (struct number_writer){columns->heads, columns->tails};
    return &columns->end;
}

static void put(const struct number_coder *coder, struct columns *columns, const uint64_t *values,
                size_t count)
{
    int64_t plain[MAX_COUNT];

    for (size_t i = 0; i < count; i++)
        plain[i] = (int64_t)unzigzag(values[i]);
    coder->put_zigzagged(start_writing(columns), plain, count);
}

static struct number_reader start_reading(const struct columns *columns)
{
    return (struct number_reader){columns->heads, columns->end.head, columns->tails,
                                  columns->end.tail};
}

static void assert_holds(const struct columns *columns, const uint64_t *values, size_t count)
{
    const struct number_coder *coders[] = {&numbers_portable, numbers_best()};

    for (size_t i = 0; i < 2; i++) {
        struct number_reader reader = start_reading(columns);
        uint64_t read[MAX_COUNT];

        coders[i]->get(&reader, read, count);
        assert_memory_equal(read, values, count * sizeof *values);
        assert_true(number_reader_is_spent(&reader));
    }
}

static void assert_same_bytes(const struct columns *a, const struct columns *b)
{
    assert_int_equal(a->end.head - a->heads, b->end.head - b->heads);
    assert_int_equal(a->end.tail - a->tails, b->end.tail - b->tails);
    assert_memory_equal(a->heads, b->heads, a->end.head - a->heads);
    assert_memory_equal(a->tails, b->tails, a->end.tail - a->tails);
}

static void the_bytes_are_those_of_the_format(void **state)
{
    const uint64_t values[] = {0x7f, 0x80, 0x3fff, 0x4000, 0x1234567, 1ull << 56};
    struct columns columns = {0};

    (void)state;
    put(&numbers_portable, &columns, values, 6);
    assert_memory_equal(columns.heads, "\x7f\x80\xbf\xc0\xe1\xff", 6);
    assert_memory_equal(columns.tails, "\x80\xff\x00\x40\x67\x45\x23\0\0\0\0\0\0\0\x01", 15);
    assert_holds(&columns, values, 6);
}

/* Often just at a power of two. */
static uint64_t random_below_bit(uint64_t *seed, unsigned bit)
{
    uint64_t power = 1ull << next_random(seed) % bit;

    return next_random(seed) % 2 ? power - next_random(seed) % 2
                                 : power | next_random(seed) % power;
}

static void the_vector_coder_writes_what_the_portable_one_does(void **state)
{
    static struct columns portable, best;
    uint64_t values[MAX_COUNT];
    uint32_t ascending[MAX_COUNT];

    (void)state;
    if (numbers_best() == &numbers_portable)
        puts("this CPU has no vector coder: only the portable one is tested");
    for (uint64_t round = 0, seed = 1; round < 4000; round++) {
        size_t count = next_random(&seed) % MAX_COUNT;

        for (size_t i = 0; i < count; i++)
            values[i] = random_below_bit(&seed, 1 + round % 64);
        put(&numbers_portable, &portable, values, count);
        put(numbers_best(), &best, values, count);
        assert_same_bytes(&portable, &best);
        assert_holds(&best, values, count);

        for (uint64_t i = 0, sum = 0; i < count; i++) {
            values[i] = values[i] <= UINT32_MAX - sum ? values[i] : 0;
            ascending[i] = sum += values[i];
        }
        numbers_portable.put_steps(start_writing(&portable), ascending, count);
        numbers_best()->put_steps(start_writing(&best), ascending, count);
        assert_same_bytes(&portable, &best);
        assert_holds(&best, values, count);
    }
}

static void every_coder_notices_missing_tails(void **state)
{
    const struct number_coder *coders[] = {&numbers_portable, numbers_best()};
    uint64_t values[16] = {[15] = 200};
    struct columns columns = {0};

    (void)state;
    put(&numbers_portable, &columns, values, 16);
    columns.end.tail--;
    for (size_t i = 0; i < 2; i++) {
        struct number_reader reader = start_reading(&columns);

        coders[i]->get(&reader, values, 16);
        assert_false(number_reader_is_spent(&reader));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_are_those_of_the_format),
        cmocka_unit_test(the_vector_coder_writes_what_the_portable_one_does),
        cmocka_unit_test(every_coder_notices_missing_tails),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
