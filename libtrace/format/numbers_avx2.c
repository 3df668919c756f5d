/*
 * Eight numbers at a time where each has at most three tail bytes, and one by one otherwise.
 * The sizes of four tails make a byte, which picks the shuffle that packs or spreads them.
 */
#include "libtrace/format/numbers_avx2.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi2,lzcnt")))
#define AVX2_INLINE AVX2 __attribute__((always_inline)) inline

enum { GROUP = 8, NO_BYTE = 0x80, CALM_GROUPS = 16 };

static _Alignas(16) uint8_t packings[256][16], spreadings[256][16];
static uint8_t tails_sizes[256];

__attribute__((constructor)) static void make_shuffles(void)
{
    memset(spreadings, NO_BYTE, sizeof spreadings);
    for (unsigned sizes = 0; sizes < 256; sizes++) {
        for (unsigned byte = 0; byte < 16; byte++) {
            if (byte % 4 >= (sizes >> byte / 4 * 2 & 3))
                continue;
            packings[sizes][tails_sizes[sizes]] = byte;
            spreadings[sizes][byte] = tails_sizes[sizes]++;
        }
    }
}

static AVX2_INLINE __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

/* How many of three limits each number is above. */
static AVX2_INLINE __m256i count_above(__m256i numbers, int first, int second, int third)
{
    __m256i minus = _mm256_add_epi32(_mm256_cmpgt_epi32(numbers, _mm256_set1_epi32(first)),
                                     _mm256_cmpgt_epi32(numbers, _mm256_set1_epi32(second)));

    return _mm256_abs_epi32(
        _mm256_add_epi32(minus, _mm256_cmpgt_epi32(numbers, _mm256_set1_epi32(third))));
}

static AVX2_INLINE uint64_t low_bytes(__m256i numbers)
{
    __m256i bytes = _mm256_shuffle_epi8(numbers, _mm256_set1_epi32(0x0c080400));

    return _mm_cvtsi128_si64(
        _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}

/* Of four sizes, a byte each. Not pext, which takes hundreds of cycles on Zen 2. */
static AVX2_INLINE unsigned shuffle_for(uint32_t sizes)
{
    return sizes * 0x01041040u >> 24;
}

static AVX2_INLINE void put_tails(struct number_writer *at, __m128i numbers, unsigned shuffle)
{
    _mm_storeu_si128((void *)at->tail,
                     _mm_shuffle_epi8(numbers, _mm_load_si128((void *)packings[shuffle])));
    at->tail += tails_sizes[shuffle];
}

/* Each is below 2^28. `calm` counts the groups since the last tail: the short cut for a group
 * without any pays only where it can be foreseen. */
static AVX2_INLINE void put_group(struct number_writer *at, __m256i numbers, unsigned *calm)
{
    *calm = (*calm + 1) & -_mm256_testz_si256(numbers, _mm256_set1_epi32(-(1 << 7)));
    if (*calm > CALM_GROUPS) {
        uint64_t heads = low_bytes(numbers);

        memcpy(at->head, &heads, GROUP);
        at->head += GROUP;
        return;
    }
    __m256i sizes = count_above(numbers, (1 << 7) - 1, (1 << 14) - 1, (1 << 21) - 1);
    uint64_t size_bytes = low_bytes(sizes);
    uint64_t heads =
        low_bytes(_mm256_or_si256(_mm256_srlv_epi32(_mm256_set1_epi32(0xff00), sizes),
                                  _mm256_srlv_epi32(numbers, _mm256_slli_epi32(sizes, 3))));

    memcpy(at->head, &heads, GROUP);
    at->head += GROUP;
    put_tails(at, _mm256_castsi256_si128(numbers), shuffle_for((uint32_t)size_bytes));
    put_tails(at, _mm256_extracti128_si256(numbers, 1), shuffle_for(size_bytes >> 32));
}

static AVX2_INLINE __m256i load_zigzagged(const int64_t *values)
{
    __m256i plain = load(values);

    return _mm256_xor_si256(_mm256_add_epi64(plain, plain),
                            _mm256_cmpgt_epi64(_mm256_setzero_si256(), plain));
}

/* Four groups, if none has a tail: as a steady counter gives. For such 64-bit numbers this is
 * nearly twice as fast as the short cut in put_group(), which times and mixed fields still need. */
static AVX2_INLINE bool put_only_heads(struct number_writer *at, const int64_t *values)
{
    __m256i heads = _mm256_setzero_si256(), all = heads;

#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
        __m256i numbers = load_zigzagged(values + 4 * i);

        all = _mm256_or_si256(all, numbers);
        heads = _mm256_or_si256(heads, _mm256_slli_epi64(numbers, 8 * i));
    }
    if (!_mm256_testz_si256(all, _mm256_set1_epi64x(-(1 << 7))))
        return false;
    /* Number n is now byte n / 4 of quarter n % 4. */
    heads = _mm256_shuffle_epi8(
        _mm256_permutevar8x32_epi32(heads, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7)),
        _mm256_broadcastsi128_si256(
            _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15)));
    _mm256_storeu_si256((void *)at->head, heads);
    at->head += 4 * GROUP;
    return true;
}

static AVX2 void put_zigzagged(struct number_writer *writer, const int64_t *values, size_t count)
{
    struct number_writer at = *writer;
    unsigned calm = CALM_GROUPS;

    for (; count >= 4 * GROUP && put_only_heads(&at, values); count -= 4 * GROUP)
        values += 4 * GROUP;
    for (; count >= GROUP; count -= GROUP, values += GROUP) {
        __m256i low = load_zigzagged(values), high = load_zigzagged(values + 4);
        uint64_t wide[GROUP];

        if (_mm256_testz_si256(_mm256_or_si256(low, high), _mm256_set1_epi64x(-(1ll << 28)))) {
            put_group(&at,
                      _mm256_permutevar8x32_epi32(_mm256_or_si256(low, _mm256_slli_epi64(high, 32)),
                                                  _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7)),
                      &calm);
            continue;
        }
        _mm256_storeu_si256((void *)wide, low);
        _mm256_storeu_si256((void *)(wide + 4), high);
        __asm__("" : "+m"(wide)); /* Loading them is cheaper than picking them out of vectors. */
#pragma GCC unroll 8
        for (int i = 0; i < GROUP; i++)
            number_put(&at, wide[i]);
    }
    *writer = at;
    numbers_portable.put_zigzagged(writer, values, count);
}

static AVX2 void put_steps(struct number_writer *writer, const uint32_t *values, size_t count)
{
    struct number_writer at = *writer;
    unsigned calm = CALM_GROUPS;

    if (count)
        number_put(&at, values[0]);
    for (size_t i = 1; i < count; i++) {
        for (; i + GROUP < count; i += GROUP) {
            __m256i steps = _mm256_sub_epi32(load(values + i), load(values + i - 1));

            if (!_mm256_testz_si256(steps, _mm256_set1_epi32(-(1 << 28))))
                break;
            put_group(&at, steps, &calm);
        }
        number_put(&at, values[i] - values[i - 1]);
    }
    *writer = at;
}

static AVX2_INLINE __m128i get_tails(struct number_reader *at, unsigned shuffle)
{
    __m128i tails = _mm_loadu_si128((const void *)at->tail);

    at->tail += tails_sizes[shuffle];
    return _mm_shuffle_epi8(tails, _mm_load_si128((void *)spreadings[shuffle]));
}

/* Returns false, having done nothing, if a tail is too long. */
static AVX2_INLINE bool get_group(struct number_reader *at, uint64_t *values)
{
    __m128i bytes = _mm_loadl_epi64((const void *)at->head);

    if (!_mm_movemask_epi8(bytes)) {
        _mm256_storeu_si256((void *)values, _mm256_cvtepu8_epi64(bytes));
        _mm256_storeu_si256((void *)(values + 4), _mm256_cvtepu8_epi64(_mm_srli_epi64(bytes, 32)));
        at->head += GROUP;
        return true;
    }
    __m256i heads = _mm256_cvtepu8_epi32(bytes);
    if (_mm256_movemask_epi8(_mm256_cmpgt_epi32(heads, _mm256_set1_epi32(0xef))))
        return false;
    __m256i sizes = count_above(heads, 0x7f, 0xbf, 0xdf);
    __m256i high = _mm256_sllv_epi32(
        _mm256_and_si256(heads, _mm256_srlv_epi32(_mm256_set1_epi32(0x7f), sizes)),
        _mm256_slli_epi32(sizes, 3));
    uint64_t size_bytes = low_bytes(sizes);
    __m128i first = get_tails(at, shuffle_for((uint32_t)size_bytes));
    __m128i second = get_tails(at, shuffle_for(size_bytes >> 32));

    at->head += GROUP;
    _mm256_storeu_si256((void *)values,
                        _mm256_cvtepu32_epi64(_mm_or_si128(first, _mm256_castsi256_si128(high))));
    _mm256_storeu_si256((void *)(values + 4), _mm256_cvtepu32_epi64(_mm_or_si128(
                                                  second, _mm256_extracti128_si256(high, 1))));
    return true;
}

static AVX2 void get(struct number_reader *reader, uint64_t *values, size_t count)
{
    struct number_reader at = *reader;

    for (; count >= GROUP; count -= GROUP, values += GROUP) {
        if (at.tail <= at.tail_end && get_group(&at, values))
            continue;
#pragma GCC unroll 8
        for (int i = 0; i < GROUP; i++)
            values[i] = number_get(&at);
    }
    *reader = at;
    numbers_portable.get(reader, values, count);
}

const struct number_coder numbers_avx2 = {put_zigzagged, put_steps, get};
#endif
