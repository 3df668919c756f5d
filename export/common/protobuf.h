/* Protobuf's wire format. Each call writes at `to`, which must have room, and returns the end. */
#ifndef EXPORT_COMMON_PROTOBUF_H
#define EXPORT_COMMON_PROTOBUF_H

#include <glib.h>
#include <string.h>

#include "export/common/labels.h"

enum wire_type { VARINT = 0, FIXED64 = 1, DELIMITED = 2 };

static inline char *put_varint(char *to, uint64_t number)
{
    for (; number > 127; number >>= 7)
        *to++ = (char)(number | 128);
    *to++ = (char)number;
    return to;
}

static inline char *put_number(char *to, unsigned field, uint64_t number)
{
    return put_varint(put_varint(to, field << 3 | VARINT), number);
}

static inline char *put_fixed(char *to, unsigned field, uint64_t bits)
{
    bits = GUINT64_TO_LE(bits);
    return mempcpy(put_varint(to, field << 3 | FIXED64), &bits, sizeof(bits));
}

/* Returns where its body goes, leaving one byte for the length. */
static inline char *begin_nested(char *to, unsigned field)
{
    return put_varint(to, field << 3 | DELIMITED) + 1;
}

static inline char *end_nested(char *body, char *end)
{
    size_t length = end - body, more = 0;

    for (size_t rest = length >> 7; rest; rest >>= 7)
        more++;
    if (more)
        memmove(body + more, body, length);
    return put_varint(body - 1, length) + length;
}

static inline char *put_text(char *to, unsigned field, const char *text)
{
    g_autofree char *valid = label_utf8(text);
    char *body = begin_nested(to, field);

    return end_nested(body, mempcpy(body, valid, strlen(valid)));
}

#endif
