/* Numbers that ranks derive separately and must agree on. */
#ifndef MPI_ADAPTER_HASH_H
#define MPI_ADAPTER_HASH_H

#include <stdint.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash + value + 1) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 32;
}

/* For tables of one process, where speed counts for more. `count` is a power of two. */
static inline uint64_t hash_bucket(uint64_t key, uint64_t count)
{
    return key * 0x9e3779b97f4a7c15 >> 32 & (count - 1);
}

/* NULL is the empty text. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = hash_mix(hash, (unsigned char)*text);
    return hash;
}

#endif
