/*
 * A run of numbers in two columns. A number's head byte starts with one 1 bit for each of its tail
 * bytes, and holds its highest bits; the tail holds the low bytes. Heads are predictable and tails
 * mostly are not, so they compress better apart.
 */
#ifndef LIBTRACE_FORMAT_NUMBERS_H
#define LIBTRACE_FORMAT_NUMBERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Tails are moved this many bytes at a time, so as many must be in reach beyond the last. */
#define NUMBERS_PADDING 32

extern const struct number_tables {
    /* By head. */
    uint64_t high_bits[256];
    uint64_t tail_mask[256];
    uint8_t tail_size[256];
    /* By a number's highest 1 bit. */
    struct {
        uint8_t tail_size, head_marks, head_shift, unused;
    } by_top_bit[64];
} number_tables;

struct number_writer {
    uint8_t *head;
    uint8_t *tail;
};

static inline void number_put(struct number_writer *writer, uint64_t value)
{
    unsigned top_bit = 63 ^ __builtin_clzll(value | 1);
    uint8_t *head = writer->head++, *tail = writer->tail;

    writer->tail += number_tables.by_top_bit[top_bit].tail_size;
    memcpy(tail, &value, 8);
    *head = (uint8_t)(number_tables.by_top_bit[top_bit].head_marks |
                      value >> number_tables.by_top_bit[top_bit].head_shift);
}

/* Columns that do not match give nonsense, but no read beyond the tails and their padding. */
struct number_reader {
    const uint8_t *head, *head_end;
    const uint8_t *tail, *tail_end;
};

static inline size_t numbers_left(const struct number_reader *reader)
{
    return reader->head_end - reader->head;
}

/* The caller has made sure that there are enough heads. */
static inline uint64_t number_get(struct number_reader *reader)
{
    unsigned head = *reader->head++;
    uint64_t tail;

    /* Unlike a test of the head, this one is predictable. */
    if (reader->tail >= reader->tail_end) {
        reader->tail = head < 128 ? reader->tail : reader->tail_end + 1;
        return head;
    }
    memcpy(&tail, reader->tail, 8);
    reader->tail += number_tables.tail_size[head];
    return number_tables.high_bits[head] | (tail & number_tables.tail_mask[head]);
}

static inline bool number_reader_is_spent(const struct number_reader *reader)
{
    return reader->head == reader->head_end && reader->tail == reader->tail_end;
}

/* Many numbers at a time. Every coder writes the same bytes. */
struct number_coder {
    void (*put_zigzagged)(struct number_writer *writer, const int64_t *values, size_t count);
    /* Puts the first value, and then each one's difference from the one before. They ascend. */
    void (*put_steps)(struct number_writer *writer, const uint32_t *values, size_t count);
    void (*get)(struct number_reader *reader, uint64_t *values, size_t count);
};

extern const struct number_coder numbers_portable;

/* The fastest that this CPU can run. */
const struct number_coder *numbers_best(void);

#endif
