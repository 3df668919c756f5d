#include "libread/arguments.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libtrace/include/text.h"

enum { MEMBER_ROOM = 24 }; /* For a comma and any integer. */

struct arguments {
    struct scan *scan;
    GHashTable *keys; /* See keys_of(). */
    GString *scratch;
};

struct arguments *arguments_new(struct scan *scan)
{
    struct arguments *arguments = POOL_NEW(&scan->pool, struct arguments);

    *arguments = (struct arguments){scan, POOL_TABLE(&scan->pool, (GDestroyNotify)g_strfreev),
                                    POOL_STRING(&scan->pool)};
    return arguments;
}

/* Takes over the value. The result is to free(). */
static char *encode(json_t *value, size_t flags)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | flags);

    json_decref(value);
    if (!text)
        out_of_memory();
    return text;
}

static char *encode_text(const char *text)
{
    g_autofree char *escaped = g_utf8_validate(text, -1, NULL) ? NULL : text_for_terminal(text);

    return encode(json_string(escaped ?: text), 0);
}

static void put_and_free(GString *out, char *text)
{
    g_string_append(out, text);
    free(text);
}

/* printf would take most of the time of a span that has arguments. Returns the end. */
static char *write_integer(char *to, uint64_t size, bool is_negative)
{
    *to = '-';
    to += is_negative + 1;
    for (uint64_t rest = size; rest >= 10; rest /= 10)
        to++;

    char *digit = to;
    do
        *--digit = (char)('0' + size % 10);
    while (size /= 10);
    return to;
}

static void put_real(GString *out, double value)
{
    char *brief = encode(json_real(value), JSON_REAL_PRECISION(15));

    if (g_ascii_strtod(brief, NULL) == value)
        g_string_append(out, brief);
    else
        put_and_free(out, encode(json_real(value), 0));
    free(brief);
}

/* For all but integers. */
static void put_value(GString *out, enum trace_field_type type, union trace_arg value)
{
    if (type == TRACE_TIME || (type == TRACE_FLOAT && !isfinite(value.f)))
        g_string_append(out, "null");
    else if (type == TRACE_FLOAT)
        put_real(out, value.f);
    else if (type == TRACE_TEXT)
        put_and_free(out, encode_text(value.text));
    else
        g_string_append_printf(out, "\"0x%" PRIx64 "\"", value.u);
}

static bool is_integer(enum trace_field_type type, union trace_arg value)
{
    return type == TRACE_INT || type == TRACE_UINT ||
           (type == TRACE_TIME && value.i != TRACE_NO_TIME);
}

/* It writes in place, since GString's own calls are slow for so little. */
static void put_member(GString *out, const char *key, enum trace_field_type type,
                       union trace_arg value)
{
    const size_t length = out->len, key_length = strlen(key);
    const bool is_negative = type != TRACE_UINT && value.i < 0;

    if (length + key_length + MEMBER_ROOM >= out->allocated_len)
        g_string_set_size(out, length + key_length + MEMBER_ROOM);
    out->str[length] = length ? ',' : '{';

    char *end = mempcpy(out->str + length + 1, key, key_length);
    if (is_integer(type, value))
        end = write_integer(end, is_negative ? -value.u : value.u, is_negative);
    *end = '\0';
    out->len = end - out->str;
    if (!is_integer(type, value))
        put_value(out, type, value);
}

/* What stands before each value of a kind: its name as JSON, and a colon. */
static char **keys_of(struct arguments *arguments, const struct trace_kind *kind,
                      const struct trace_kind *begin)
{
    void *pair = GSIZE_TO_POINTER((size_t)(begin ? begin->index + 1 : 0) << 32 | kind->index);
    char **keys = g_hash_table_lookup(arguments->keys, pair);

    if (keys)
        return keys;
    g_hash_table_insert(arguments->keys, pair, keys = g_new0(char *, kind->field_count + 1));
    for (unsigned i = 0; i < kind->field_count; i++) {
        bool has_namesake = begin && trace_field_index(begin, kind->fields[i].name) >= 0;
        char *quoted = encode_text(kind->fields[i].name);

        keys[i] = g_strconcat(has_namesake ? "\"end_" : "\"", quoted + 1, ":", NULL);
        free(quoted);
    }
    return keys;
}

void arguments_add(struct arguments *arguments, GString *object, const struct trace_event *event,
                   unsigned first, const struct trace_kind *begin)
{
    if (!arguments || first >= event->arg_count)
        return;

    char **keys = keys_of(arguments, event->kind, begin);
    if (object->len)
        g_string_truncate(object, object->len - 1);
    for (unsigned i = first; i < event->arg_count; i++)
        put_member(object, keys[i], event->kind->fields[i].type, event->args[i]);
    g_string_append_c(object, '}');
}

const char *arguments_keep(struct arguments *arguments, const struct trace_event *event,
                           unsigned first)
{
    if (!arguments)
        return "";
    arguments_add(arguments, g_string_truncate(arguments->scratch, 0), event, first, NULL);
    return scan_keep(arguments->scan, arguments->scratch->str);
}
