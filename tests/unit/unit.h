/* cmocka, and a seeded source of numbers. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static inline uint64_t next_random(uint64_t *seed)
{
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15ull;

    mixed = (mixed ^ mixed >> 31) * 0xd6e8feb86659fd93ull;
    return mixed ^ mixed >> 32;
}

/* Every number of bits is as likely as any other. */
static inline uint64_t random_of_any_size(uint64_t *seed)
{
    uint64_t bits = next_random(seed);

    return bits >> next_random(seed) % 64;
}

#endif
