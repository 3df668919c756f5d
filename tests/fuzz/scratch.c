#include "tests/fuzz/scratch.h"

#include <assert.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libtrace/include/samples.h"

static int remove_inner(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type;
    return place->level > 0 ? remove(path) : 0;
}

const char *scratch_folder(void)
{
    const char *folder = getenv("FUZZ_SCRATCH");

    assert(folder && strstr(folder, "corering-fuzz") && "start it through tests/fuzz/run.sh");
    assert(nftw(folder, remove_inner, 4, FTW_DEPTH | FTW_PHYS) == 0);
    return folder;
}

static volatile size_t text_read; /* So that the reading is not optimised away. */

static size_t length_of_all_text(const struct trace_event *event)
{
    const struct trace_process *process = event->thread->process;
    size_t length = strlen(event->kind->name) + strlen(event->thread->name) +
                    strlen(process->command) + strlen(process->stream->host);

    assert(strlen(event->name->text) == event->name->length);
    assert(event->arg_count <= event->kind->field_count);
    for (unsigned i = 0; i < event->arg_count; i++) {
        const struct trace_field *field = &event->kind->fields[i];

        length += strlen(field->name) + strlen(trace_field_label(field, event->args[i].i) ?: "");
        if (field->type == TRACE_TEXT)
            length += strlen(event->args[i].text);
    }
    return length;
}

static size_t length_of_stack(const struct trace_call *call)
{
    size_t length = 0;

    assert(call->depth <= TRACE_MAX_CALL_DEPTH);
    for (; call; call = call->caller) {
        assert(call->depth == (call->caller ? call->caller->depth + 1 : 1));
        length += strlen(call->function->name->text) + strlen(call->function->object) +
                  strlen(call->file);
    }
    return length;
}

bool scratch_read(const char *folder, const struct trace_options *options,
                  struct trace_summary *summary)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = trace_open(folder, options, error);
    int64_t time_ns = INT64_MIN, open_spans = 0;

    if (!reader)
        return false;
    for (const struct trace_event *event; (event = trace_next(reader));) {
        assert(event->time_ns >= time_ns);
        time_ns = event->time_ns;
        open_spans += (event->type == TRACE_BEGIN) - (event->type == TRACE_END);
        assert(open_spans >= 0);
        text_read += length_of_all_text(event);
        if (options->with_cpu && event->type == TRACE_SAMPLE)
            text_read += length_of_stack(trace_call_at(reader, event->args[0].u));
        if (options->with_cpu && event->type == TRACE_CPU_STATE)
            assert(event->args[0].u < TRACE_CPU_STATE_COUNT);
    }
    assert(open_spans == 0 || options->follow);
    trace_summarize(reader, summary);
    trace_close(reader);
    return true;
}
