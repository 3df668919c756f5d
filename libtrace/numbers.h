/*
 * A run of numbers in two columns. A number's head byte starts with one 1 bit for each of its tail
 * bytes, and holds its highest bits; the tail holds the low bytes. Heads are predictable and tails
 * mostly are not, so they compress better apart.
 */
#ifndef LIBTRACE_NUMBERS_H
#define LIBTRACE_NUMBERS_H

#include <stdint.h>
#include <string.h>

struct number_writer {
    uint8_t *head;
    uint8_t *tail; /* Needs 8 bytes of room for every number. */
};

static inline void number_put(struct number_writer *writer, uint64_t value)
{
    if (value < 128) {
        *writer->head++ = (uint8_t)value;
        return;
    }
    unsigned top_bit = 63 - __builtin_clzll(value);
    unsigned tail_size = (top_bit * 37 >> 8) - (top_bit == 63); /* top_bit / 7, at most 8 */
    uint8_t *head = writer->head++, *tail = writer->tail;

    writer->tail += tail_size;
    memcpy(tail, &value, 8);
    *head = (uint8_t)(0xff00 >> tail_size | value >> (8 * tail_size & 63));
}

/* Columns that do not match give nonsense, but no read beyond the tails and 8 more bytes. */
struct number_reader {
    const uint8_t *head, *head_end;
    const uint8_t *tail, *tail_end;
};

extern const struct number_code {
    uint64_t high_bits;
    uint64_t tail_mask;
} number_codes[256];
extern const uint8_t number_tail_sizes[256];

/* The caller has made sure that there are enough heads. */
static inline uint64_t number_get(struct number_reader *reader)
{
    unsigned head = *reader->head++;
    uint64_t tail;

    /* Unlike a test of the head, this one is predictable. */
    if (reader->tail >= reader->tail_end)
        return head;
    memcpy(&tail, reader->tail, 8);
    reader->tail = (const uint8_t *)((uintptr_t)reader->tail + number_tail_sizes[head]);
    return number_codes[head].high_bits | (tail & number_codes[head].tail_mask);
}

static inline int number_reader_is_spent(const struct number_reader *reader)
{
    return reader->head == reader->head_end && reader->tail == reader->tail_end;
}

#endif
