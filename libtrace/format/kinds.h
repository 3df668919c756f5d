/* Kinds as they are stored, and what this version knows them to mean. */
#ifndef LIBTRACE_FORMAT_KINDS_H
#define LIBTRACE_FORMAT_KINDS_H

#include "libtrace/format/bytes.h"
#include "libtrace/include/event.h"

/* Writing: the kind, then each field followed by its labels. */
void kind_put_name(struct bytes *out, const char *name, size_t length);
void kind_put_field(struct bytes *out, const char *name, size_t length, char type);
void kind_put_label(struct bytes *out, int64_t value, const char *text, size_t length);

/* The kind points into `stored`, and needs kind_free() whatever the result. */
bool kind_parse(struct cursor stored, struct trace_kind *kind);
void kind_free(struct trace_kind *kind);

/* A bit for each field of that type. */
unsigned kind_fields_of_type(const struct trace_kind *kind, enum trace_field_type type);

/* What a writer must know of a stored kind. */
struct kind_outline {
    enum trace_type type;
    uint16_t field_count;
    uint16_t text_fields; /* A bit for each. */
    struct trace_time_fields times;
} kind_outline(struct cursor stored);

/* Writes the kind that has only the fields of the type itself. */
void kind_put_plain(struct bytes *out, enum trace_type type);

#endif
