#include "libtrace/format/numbers.h"

#include "libtrace/format/bytes.h"
#include "libtrace/format/numbers_avx2.h"

#define TAIL_SIZE(head) (__builtin_clz(~((unsigned)(head) << 24)))
#define TAIL_BITS(head) (8 * TAIL_SIZE(head) & 63)
#define HIGH_BITS(head) ((uint64_t)((head)&0x7f >> TAIL_SIZE(head)) << TAIL_BITS(head))
#define TAIL_MASK(head) ((head) == 0xff ? UINT64_MAX : (1ull << TAIL_BITS(head)) - 1)

#define SIZE_FOR(top_bit) ((top_bit) < 56 ? (top_bit) / 7 : 8)
#define FOR_TOP_BIT(top_bit)                                                                       \
    {                                                                                              \
        SIZE_FOR(top_bit), 0xff & 0xff00 >> SIZE_FOR(top_bit), 8 * SIZE_FOR(top_bit) & 63, 0       \
    }

#define TIMES_4(f, n) f(n), f((n) + 1), f((n) + 2), f((n) + 3)
#define TIMES_16(f, n) TIMES_4(f, n), TIMES_4(f, (n) + 4), TIMES_4(f, (n) + 8), TIMES_4(f, (n) + 12)
#define TIMES_64(f, n)                                                                             \
    TIMES_16(f, n), TIMES_16(f, (n) + 16), TIMES_16(f, (n) + 32), TIMES_16(f, (n) + 48)
#define EVERY_HEAD(f) TIMES_64(f, 0), TIMES_64(f, 64), TIMES_64(f, 128), TIMES_64(f, 192)

const struct number_tables number_tables = {{EVERY_HEAD(HIGH_BITS)},
                                            {EVERY_HEAD(TAIL_MASK)},
                                            {EVERY_HEAD(TAIL_SIZE)},
                                            {TIMES_64(FOR_TOP_BIT, 0)}};

/* Each works on a copy of the cursor: a store of a byte could otherwise be a store to it. */

static void put_zigzagged(struct number_writer *writer, const int64_t *values, size_t count)
{
    struct number_writer at = *writer;

    for (size_t i = 0; i < count; i++)
        number_put(&at, zigzag(values[i]));
    *writer = at;
}

static void put_steps(struct number_writer *writer, const uint32_t *values, size_t count)
{
    struct number_writer at = *writer;
    uint32_t previous = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t value = values[i];

        number_put(&at, value - previous);
        previous = value;
    }
    *writer = at;
}

static void get(struct number_reader *reader, uint64_t *values, size_t count)
{
    struct number_reader at = *reader;

    for (size_t i = 0; i < count; i++)
        values[i] = number_get(&at);
    *reader = at;
}

const struct number_coder numbers_portable = {put_zigzagged, put_steps, get};

const struct number_coder *numbers_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return &numbers_avx2;
#endif
    return &numbers_portable;
}
