#include "libread/arguments.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "libtrace/include/text.h"

struct arguments {
    struct scan *scan;
    GHashTable *keys; /* See keys_of(). */
    GString *scratch;
};

struct arguments *arguments_new(struct scan *scan)
{
    if (!query_wants_column(&scan->query, "args"))
        return NULL;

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

/* printf would take most of the time of a span that has arguments. */
static void put_integer(GString *out, uint64_t size, bool is_negative)
{
    char digits[21], *end = digits + sizeof digits, *first = end;

    do
        *--first = (char)('0' + size % 10);
    while (size /= 10);
    if (is_negative)
        *--first = '-';
    g_string_append_len(out, first, end - first);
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

static void put_value(GString *out, enum trace_field_type type, union trace_arg value)
{
    if ((type == TRACE_FLOAT && !isfinite(value.f)) ||
        (type == TRACE_TIME && value.i == TRACE_NO_TIME))
        g_string_append(out, "null");
    else if (type == TRACE_FLOAT)
        put_real(out, value.f);
    else if (type == TRACE_TEXT)
        put_and_free(out, encode_text(value.text));
    else if (type == TRACE_ADDRESS)
        g_string_append_printf(out, "\"0x%" PRIx64 "\"", value.u);
    else if (type == TRACE_UINT || value.i >= 0)
        put_integer(out, value.u, false);
    else
        put_integer(out, -value.u, true);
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
    for (unsigned i = first; i < event->arg_count; i++) {
        g_string_append_c(object, object->len ? ',' : '{');
        g_string_append(object, keys[i]);
        put_value(object, event->kind->fields[i].type, event->args[i]);
    }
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
