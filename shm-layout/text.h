/* The little text handling that has to be safe in a signal handler. */
#ifndef SHM_LAYOUT_TEXT_H
#define SHM_LAYOUT_TEXT_H

#include <stdint.h>
#include <string.h>

/* Writes no zero. Returns the end. */
static inline char *shm_put_decimal(char *to, uint64_t value)
{
    char digits[20];
    size_t count = 0;

    do
        digits[count++] = (char)('0' + value % 10);
    while (value /= 10);
    while (count)
        *to++ = digits[--count];
    return to;
}

static inline uint32_t shm_hash_text(const char *text, size_t length)
{
    uint64_t hash = length;

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x9e3779b97f4a7c15ull;
    return (uint32_t)(hash >> 32);
}

/* For memory that other threads read. ThreadSanitizer sees a memcpy(), but not the atomics that
 * order it, and would report a race in the traced program. */
static inline void shm_share_bytes(volatile char *to, const char *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = from[i];
}

/* Copies at most `limit` bytes (3 or more) and a zero. Longer text is cut between characters and
 * ends in "...". Returns the length copied. */
static inline size_t shm_copy_text(char *to, const char *text, size_t limit)
{
    size_t length = strnlen(text, limit + 1);

    if (length <= limit) {
        memcpy(to, text, length);
        to[length] = '\0';
        return length;
    }
    length = limit - 3;
    for (int i = 0; i < 3 && length > 0 && (text[length] & 0xc0) == 0x80; i++)
        length--;
    memcpy(to, text, length);
    memcpy(to + length, "...", 4);
    return length + 3;
}

#endif
