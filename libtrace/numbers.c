#include "libtrace/numbers.h"

#define TAIL_SIZE(head) (__builtin_clz(~((unsigned)(head) << 24)))
#define TAIL_BITS(head) (8 * TAIL_SIZE(head) & 63)
#define CODE(head)                                                                                 \
    {                                                                                              \
        (uint64_t)((head)&0x7f >> TAIL_SIZE(head)) << TAIL_BITS(head),                             \
            (head) == 0xff ? UINT64_MAX : (1ull << TAIL_BITS(head)) - 1                            \
    }

#define TIMES_4(f, n) f(n), f((n) + 1), f((n) + 2), f((n) + 3)
#define TIMES_16(f, n) TIMES_4(f, n), TIMES_4(f, (n) + 4), TIMES_4(f, (n) + 8), TIMES_4(f, (n) + 12)
#define TIMES_64(f, n)                                                                             \
    TIMES_16(f, n), TIMES_16(f, (n) + 16), TIMES_16(f, (n) + 32), TIMES_16(f, (n) + 48)
#define EVERY_HEAD(f) TIMES_64(f, 0), TIMES_64(f, 64), TIMES_64(f, 128), TIMES_64(f, 192)

const struct number_code number_codes[256] = {EVERY_HEAD(CODE)};
const uint8_t number_tail_sizes[256] = {EVERY_HEAD(TAIL_SIZE)};
