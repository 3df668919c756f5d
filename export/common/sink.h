/* A buffered file of an export. A failure is kept in the output, and later writes do nothing. */
#ifndef EXPORT_COMMON_SINK_H
#define EXPORT_COMMON_SINK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "export/common/output.h"

enum { SINK_FLUSH_BYTES = 256 << 10, SINK_ROOM = 512 << 10 };

struct sink {
    struct output *output;
    int file;
    char *next;
    char buffer[SINK_FLUSH_BYTES + SINK_ROOM];
};

/* Takes over `file`, which may be -1 after a failure. */
struct sink *sink_adopt(struct output *output, int file);
void sink_flush(struct sink *sink);
void sink_close(struct sink *sink);

static inline struct sink *sink_open(struct output *output, const char *name)
{
    return sink_adopt(output, output_create(output, name));
}

/* Returns `next`, with SINK_ROOM bytes free. The caller writes there and moves `next` on. */
static inline char *sink_reserve(struct sink *sink)
{
    if (sink->next - sink->buffer > SINK_FLUSH_BYTES)
        sink_flush(sink);
    return sink->next;
}

static inline void sink_write(struct sink *sink, const void *bytes, size_t size)
{
    for (; size > SINK_ROOM; size -= SINK_ROOM, bytes = (const char *)bytes + SINK_ROOM)
        sink->next = mempcpy(sink_reserve(sink), bytes, SINK_ROOM);
    sink->next = mempcpy(sink_reserve(sink), bytes, size);
}

static inline void sink_text(struct sink *sink, const char *text)
{
    sink_write(sink, text, strlen(text));
}

/* In decimal. */
void sink_unsigned(struct sink *sink, uint64_t number);
void sink_signed(struct sink *sink, int64_t number);

/* Each number comes after a separator. */
void sink_numbers(struct sink *sink, char separator, const int64_t *numbers, size_t count);
#define SINK_NUMBERS(sink, separator, ...)                                                         \
    sink_numbers(sink, separator, (const int64_t[]){__VA_ARGS__},                                  \
                 sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* The low `size` bytes, least significant first. */
void sink_little_endian(struct sink *sink, uint64_t number, size_t size);

void sink_printf(struct sink *sink, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
