/*
 * Prints a trace's events as the reader joins them: joined DIR [FROM_NS | follow]
 *
 * A line has the time, the thread's index, its process's index, the host, pid, tid, kind and name,
 * and then the first argument or, for a sample, its functions from the innermost outwards.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libtrace/include/reader.h"
#include "libtrace/include/samples.h"

static void print_event(const struct trace_reader *reader, const struct trace_event *event)
{
    const struct trace_thread *thread = event->thread;

    printf("%" PRId64 "\t%u\t%u\t%s\t%d\t%d\t%s\t%s\t%" PRIu64, trace_recorded_ns(reader, event),
           thread->index, thread->process->index, thread->process->stream->host,
           thread->process->pid, thread->tid, event->kind->name, event->name->text,
           event->arg_count ? event->args[0].u : 0);
    if (event->type == TRACE_SAMPLE)
        for (__auto_type call = trace_call_at(reader, event->args[0].u); call; call = call->caller)
            printf("\t%s", call->function->name->text);
    putchar('\n');
}

int main(int argc, char **argv)
{
    const struct trace_options options = {.with_cpu = true,
                                          .from_ns = argc > 2 ? atoll(argv[2]) : 0,
                                          .follow = argc > 2 && strcmp(argv[2], "follow") == 0};
    char error[TRACE_ERROR_SIZE] = "usage: joined DIR [FROM_NS | follow]";
    struct trace_reader *reader = argc > 1 ? trace_open(argv[1], &options, error) : NULL;

    if (!reader)
        errx(1, "%s", error);
    for (;; usleep(10000)) {
        for (const struct trace_event *event; (event = trace_next(reader));)
            print_event(reader, event);
        fflush(stdout);
        if (!options.follow || trace_finished(reader))
            break;
    }
    trace_close(reader);
    return 0;
}
