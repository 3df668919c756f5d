#include "export/common/labels.h"

#include <glib.h>
#include <string.h>

#include "libtrace/include/text.h"

char *label_utf8(const char *text)
{
    return g_utf8_make_valid(text, (gssize)strnlen(text, LABEL_MAX_BYTES));
}

char *label_line(const char *text)
{
    return text[strspn(text, " ")] ? text_for_terminal(text) : g_strdup("(unnamed)");
}

char *label_event(const struct trace_event *event)
{
    const char *kind = event->kind->name, *name = event->name->text;

    if (!*name || strcmp(kind, name) == 0)
        return g_strdup(kind);
    return event->type == TRACE_MARK ? g_strdup(name) : g_strconcat(kind, " ", name, NULL);
}

const char *label_note(const struct trace_event *event)
{
    if (event->type == TRACE_NOTE || event->type == TRACE_NOTICE)
        return event->args[0].text;
    if (event->type == TRACE_INTERVAL && event->arg_count == 4 &&
        event->kind->fields[3].type == TRACE_TEXT && strcmp(event->name->text, "note") == 0)
        return event->args[3].text;
    return NULL;
}

const char *label_argument(const struct trace_event *event, unsigned index)
{
    const struct trace_field *field = &event->kind->fields[index];

    if (field->type == TRACE_TEXT)
        return event->args[index].text;
    return field->label_count ? trace_field_label(field, event->args[index].i) : NULL;
}

const union trace_arg *label_find_integer(const struct trace_event *event, const char *field)
{
    int index = event->arg_count ? trace_field_index(event->kind, field) : -1;

    if (index < 0 || index >= event->arg_count)
        return NULL;

    enum trace_field_type type = event->kind->fields[index].type;
    return type == TRACE_TEXT || type == TRACE_FLOAT ? NULL : &event->args[index];
}
