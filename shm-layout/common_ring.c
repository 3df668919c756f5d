#include "shm-layout/common_ring.h"

#include <sys/param.h>

enum { TICKS, TAG, FIRST_WORD };

/* No tag or CPU looks like it, and the segment's random id keeps arguments from doing so. */
static uint64_t blank_at(const struct shm_segment *segment, uint64_t position)
{
    const uint64_t lap = position >> __builtin_ctzll(shm_common_ring(segment)->mask + 1);

    return SHM_TAG(0, 0, 0, 0xfff7) | (segment->id + lap) << 16 >> 16;
}

static _Atomic uint64_t *words_at(const struct shm_segment *segment, uint64_t position)
{
    const struct shm_ring_view *view = shm_common_ring(segment);

    return (_Atomic uint64_t *)(void *)(view->data + (position & view->mask & ~7ull));
}

static bool put(const struct shm_segment *segment, uint64_t position, unsigned word, uint64_t value)
{
    uint64_t blank = blank_at(segment, position);

    return atomic_compare_exchange_strong(words_at(segment, position) + word, &blank, value);
}

bool shm_common_reserve(const struct shm_segment *segment, uint64_t position, uint64_t tag)
{
    return put(segment, position, TAG, tag);
}

bool shm_common_fill(const struct shm_segment *segment, uint64_t position, uint64_t ticks,
                     uint64_t tag, const uint64_t *words, uint64_t cpu)
{
    const unsigned count = SHM_TAG_WORDS(tag) - 1;
    bool is_whole = put(segment, position, TICKS, ticks);

    for (unsigned i = 0; is_whole && i < count; i++)
        is_whole = put(segment, position, FIRST_WORD + i, words[i]);
    /* [decision] Pairs with shm_common_publish(). */
    return is_whole && put(segment, position, FIRST_WORD + count, cpu);
}

/* 0 if nothing is reserved there. A full ring has older records in that place. */
static unsigned reserved_words(const struct shm_segment *segment, uint64_t position)
{
    const struct shm_ring_view *view = shm_common_ring(segment);

    /* [release] Pairs with drain_release() in collectord/drain/drain.c. */
    if (position + SHM_RECORD_HEADER_SIZE - atomic_load(&view->ring->read_pos) > view->mask + 1)
        return 0;
    const unsigned count = SHM_TAG_WORDS(atomic_load(words_at(segment, position) + TAG));
    return count <= SHM_MAX_RECORD_WORDS ? count : 0;
}

void shm_common_cancel(const struct shm_segment *segment, uint64_t position, uint64_t ticks)
{
    const unsigned count = reserved_words(segment, position);

    if (!count)
        return;
    put(segment, position, TICKS, ticks);
    put(segment, position, FIRST_WORD + count - 1, SHM_CANCELLED);
}

void shm_common_publish(const struct shm_segment *segment)
{
    struct shm_ring *ring = shm_common_ring(segment)->ring;
    uint64_t position = atomic_load(&ring->write_pos);
    const unsigned count = reserved_words(segment, position);

    /* [decision] Pairs with shm_common_fill(). [publish] Pairs with drain_look(). */
    if (count && atomic_load(words_at(segment, position) + FIRST_WORD + count - 1) !=
                     blank_at(segment, position))
        atomic_compare_exchange_strong(&ring->write_pos, &position,
                                       position + SHM_RECORD_HEADER_SIZE + 8 * count);
}

/* The slack goes with the ring's last word, since the record that has run into it holds that. */
void shm_common_blank(const struct shm_segment *segment, uint64_t from, uint64_t to)
{
    const uint64_t size = shm_common_ring(segment)->mask + 1;

    for (uint64_t left = MIN(to - from, size), part; left; left -= part, from += part) {
        const uint64_t to_end = size - from % size, blank = blank_at(segment, from + size);
        _Atomic uint64_t *words = words_at(segment, from);

        part = MIN(left, to_end);
        for (size_t i = 0; i < (part + (part == to_end) * SHM_RING_SLACK) / 8; i++)
            atomic_store_explicit(&words[i], blank, memory_order_relaxed);
    }
}
