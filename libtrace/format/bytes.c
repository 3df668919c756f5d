#include "libtrace/format/bytes.h"

#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *must_allocate(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *must_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1));
}

char *must_copy(const char *text)
{
    return checked(strdup(text));
}

void *array_grow(void *array, size_t *capacity, size_t index, size_t item_size)
{
    size_t grown = index < 2 * *capacity ? 2 * *capacity : index + 1;
    char *items = must_resize(array, grown * item_size);

    memset(items + *capacity * item_size, 0, (grown - *capacity) * item_size);
    *capacity = grown;
    return items;
}

static inline uint8_t *reserve(struct bytes *bytes, size_t more)
{
    size_t needed = bytes->size + more + BYTES_PADDING;

    if (__builtin_expect(needed > bytes->capacity, 0)) {
        bytes->capacity = needed + needed / 2;
        bytes->data = must_resize(bytes->data, bytes->capacity);
    }
    return bytes->data + bytes->size;
}

uint8_t *bytes_reserve(struct bytes *bytes, size_t more)
{
    return reserve(bytes, more);
}

void bytes_free(struct bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct bytes){0};
}

void bytes_put(struct bytes *bytes, const void *data, size_t size)
{
    if (size)
        memcpy(bytes_reserve(bytes, size), data, size);
    bytes->size += size;
}

void bytes_put_uint(struct bytes *bytes, uint64_t value)
{
    bytes->size = bytes_store_uint(reserve(bytes, BYTES_MAX_UINT), value) - bytes->data;
}

void bytes_put_int(struct bytes *bytes, int64_t value)
{
    bytes_put_uint(bytes, zigzag(value));
}

void bytes_put_string(struct bytes *bytes, const char *text, size_t length)
{
    bytes_put(bytes, text, length);
    bytes_put(bytes, "", 1);
}

struct cursor cursor_over(const struct bytes *bytes)
{
    return (struct cursor){bytes->data, bytes->data ? bytes->data + bytes->size : NULL, false};
}

uint64_t cursor_long_uint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && cursor_has_more(cursor); shift += 7) {
        uint8_t byte = *cursor->at++;

        value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return value;
    }
    cursor->failed = true;
    return 0;
}

const char *cursor_string(struct cursor *cursor, size_t max_length)
{
    const uint8_t *start = cursor->at;
    const uint8_t *zero = cursor_has_more(cursor) ? memchr(start, 0, cursor->end - start) : NULL;

    if (!zero || (size_t)(zero - start) > max_length) {
        cursor->failed = true;
        return "";
    }
    cursor->at = zero + 1;
    return (const char *)start;
}

struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->at;

    if (cursor->failed || size > (uint64_t)(cursor->end - start)) {
        cursor->failed = true;
        return (struct cursor){start, start, true};
    }
    if (size)
        cursor->at += size;
    return (struct cursor){start, cursor->at, false};
}
