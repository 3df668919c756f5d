/* What event number `i` of a stress thread carries, so that a reader can check it unaided. */
#ifndef TESTS_PAYLOAD_H
#define TESTS_PAYLOAD_H

#include <stdint.h>

#define PAYLOAD_TEXT_SIZE 64

static inline uint64_t payload_hash(int64_t i, int tid)
{
    return ((uint64_t)i << 22 ^ (uint64_t)tid) * 0x9e3779b97f4a7c15ull;
}

static inline const char *payload_text(uint64_t hash, char text[PAYLOAD_TEXT_SIZE])
{
    unsigned length = hash >> 58;

    for (unsigned i = 0; i < length; i++)
        text[i] = (char)('a' + (hash >> i) % 26);
    text[length] = '\0';
    return text;
}

#endif
