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

char *label_event(const struct cr_trace_event *event)
{
    const char *kind = event->kind->name, *name = event->name->text;

    if (!*name || strcmp(kind, name) == 0)
        return g_strdup(kind);
    return event->type == CR_TRACE_MARK ? g_strdup(name) : g_strconcat(kind, " ", name, NULL);
}

const char *label_note(const struct cr_trace_event *event)
{
    if (event->type == CR_TRACE_NOTE || event->type == CR_TRACE_NOTICE)
        return event->args[0].text;
    if (event->type == CR_TRACE_INTERVAL && event->arg_count == 4 &&
        event->kind->fields[3].type == CR_TRACE_TEXT && strcmp(event->name->text, "note") == 0)
        return event->args[3].text;
    return NULL;
}

const char *label_argument(const struct cr_trace_event *event, unsigned index)
{
    const struct cr_trace_field *field = &event->kind->fields[index];

    if (field->type == CR_TRACE_TEXT)
        return event->args[index].text;
    for (uint32_t i = 0; i < field->label_count; i++) {
        if (field->labels[i].value == event->args[index].i)
            return field->labels[i].text;
    }
    return NULL;
}

const union cr_trace_arg *label_find_integer(const struct cr_trace_event *event, const char *field)
{
    for (unsigned i = 0; i < event->arg_count; i++) {
        enum cr_trace_field_type type = event->kind->fields[i].type;

        if (strcmp(event->kind->fields[i].name, field) == 0)
            return type == CR_TRACE_TEXT || type == CR_TRACE_FLOAT ? NULL : &event->args[i];
    }
    return NULL;
}
