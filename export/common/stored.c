#include "export/common/stored.h"

#include <string.h>

#include "export/common/labels.h"

size_t stored_size(const struct cr_trace_event *event)
{
    size_t size = sizeof(struct stored_event) + event->arg_count * sizeof(union cr_trace_arg);

    for (unsigned i = 0; i < event->arg_count; i++) {
        if (event->kind->fields[i].type == CR_TRACE_TEXT)
            size += strnlen(event->args[i].text, LABEL_MAX_BYTES) + 1;
    }
    return size;
}

void stored_write(struct stored_event *stored, const struct cr_trace_event *event)
{
    char *texts = (char *)(stored->args + event->arg_count);

    *stored = (struct stored_event){event->name,      event->kind, event->flags,
                                    event->arg_count, event->type, 0};
    for (unsigned i = 0; i < event->arg_count; i++) {
        stored->args[i] = event->args[i];
        if (event->kind->fields[i].type == CR_TRACE_TEXT) {
            const char *text = event->args[i].text;

            texts = mempcpy(texts, text, strnlen(text, LABEL_MAX_BYTES));
            *texts++ = '\0';
        }
    }
}

const struct cr_trace_event *stored_read(const struct stored_event *stored,
                                         struct restored_event *restored)
{
    const char *texts = (const char *)(stored->args + stored->arg_count);

    restored->event = (struct cr_trace_event){
        .kind = stored->kind,
        .name = stored->name,
        .args = restored->args,
        .type = stored->type,
        .cpu = -1,
        .arg_count = stored->arg_count,
        .flags = stored->flags,
    };
    for (unsigned i = 0; stored->kind && i < stored->arg_count; i++) {
        restored->args[i] = stored->args[i];
        if (stored->kind->fields[i].type == CR_TRACE_TEXT) {
            restored->args[i].text = texts;
            texts += strlen(texts) + 1;
        }
    }
    return &restored->event;
}
