/* Growing buffers, and cursors that never read past their end. */
#ifndef LIBTRACE_FORMAT_BYTES_H
#define LIBTRACE_FORMAT_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libtrace/include/error.h"

/* Every size is bounded by a stated limit, so these call out_of_memory() if they fail. */
void *must_allocate(size_t size) __attribute__((returns_nonnull, malloc)); /* Zeroed. */
void *must_resize(void *memory, size_t size) __attribute__((returns_nonnull));
char *must_copy(const char *text) __attribute__((returns_nonnull));

/* Grows a zero-filled array so that `index` is in it. */
#define ARRAY_REACH(array, capacity, index)                                                        \
    ((size_t)(index) < (capacity)                                                                  \
         ? (void)0                                                                                 \
         : (void)((array) = array_grow(array, &(capacity), index, sizeof *(array))))
void *array_grow(void *array, size_t *capacity, size_t index, size_t item_size)
    __attribute__((returns_nonnull));

/* Readable and writable past a buffer's size, so that numbers can be moved in whole vectors. */
#define BYTES_PADDING 32

struct bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

uint8_t *bytes_reserve(struct bytes *bytes, size_t more); /* Returns the present end. */
void bytes_free(struct bytes *bytes);
void bytes_put(struct bytes *bytes, const void *data, size_t size);
void bytes_put_uint(struct bytes *bytes, uint64_t value); /* LEB128 */
void bytes_put_int(struct bytes *bytes, int64_t value);   /* Zigzag, then LEB128 */
void bytes_put_string(struct bytes *bytes, const char *text, size_t length); /* And a zero */

#define BYTES_MAX_UINT 10

/* For many numbers in room that was reserved at once. Returns the new end. */
static inline uint8_t *bytes_store_uint(uint8_t *at, uint64_t value)
{
    for (; value > 127; value >>= 7)
        *at++ = (uint8_t)(value | 128);
    *at++ = (uint8_t)value;
    return at;
}

/* After a fault, `failed` stays set and reads give 0 or "". */
struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

struct cursor cursor_over(const struct bytes *bytes);
uint64_t cursor_long_uint(struct cursor *cursor); /* For cursor_uint(). */
const char *cursor_string(struct cursor *cursor, size_t max_length);
struct cursor cursor_take(struct cursor *cursor, uint64_t size);

static inline bool cursor_has_more(const struct cursor *cursor)
{
    return !cursor->failed && cursor->at < cursor->end;
}

static inline uint64_t zigzag(uint64_t value)
{
    return value << 1 ^ (uint64_t)((int64_t)value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

static inline uint64_t cursor_uint(struct cursor *cursor)
{
    return cursor_has_more(cursor) && *cursor->at < 128 ? *cursor->at++ : cursor_long_uint(cursor);
}

static inline uint64_t cursor_below(struct cursor *cursor, uint64_t limit)
{
    const uint64_t value = cursor_uint(cursor);

    if (value < limit)
        return value;
    cursor->failed = true;
    return 0;
}

static inline int64_t cursor_int(struct cursor *cursor)
{
    return (int64_t)unzigzag(cursor_uint(cursor));
}

#endif
