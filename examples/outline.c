/*
 * A small exporter: it writes what each thread did as indented lines, in the order of time.
 *
 *     cc outline.c $(pkg-config --cflags --libs corering-read) -o outline
 *     ./outline trace ranks=0-1 until=2s
 */
#include <corering/read.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct outline {
    int *depths; /* By the index of a thread. */
    size_t thread_count;
};

static int *depth_of(struct outline *outline, const struct cr_trace_thread *thread)
{
    if (thread->index >= outline->thread_count) {
        size_t count = 2 * (size_t)thread->index + 1;
        int *depths = (int *)realloc(outline->depths, count * sizeof *depths);

        if (!depths)
            exit(1);
        outline->depths = depths;
        while (outline->thread_count < count)
            depths[outline->thread_count++] = 0;
    }
    return &outline->depths[thread->index];
}

static void start_line(void *outline, const struct cr_trace_thread *thread, int64_t time_ns)
{
    printf("%12" PRId64 " %7d %*s", time_ns, thread->tid,
           2 * *depth_of((struct outline *)outline, thread), "");
}

static void on_open(void *outline, const struct cr_trace_edge *edge)
{
    start_line(outline, edge->thread, edge->time_ns);
    printf("%s {\n", edge->name->text);
    ++*depth_of((struct outline *)outline, edge->thread);
}

static void on_close(void *outline, const struct cr_trace_edge *edge)
{
    --*depth_of((struct outline *)outline, edge->thread);
    start_line(outline, edge->thread, edge->time_ns);
    printf("} self %" PRId64 " ns\n", edge->self_ns);
}

static void on_message(void *outline, const struct cr_trace_message *message)
{
    start_line(outline, message->to->thread, message->to->time_ns);
    printf("%" PRIu64 " bytes from thread %d\n", message->bytes, message->from->thread->tid);
}

int main(int argc, char **argv)
{
    struct outline outline = {NULL, 0};
    struct cr_visitor visitor = {.size = sizeof visitor,
                                 .context = &outline,
                                 .open = on_open,
                                 .close = on_close,
                                 .message = on_message};
    char error[CR_READ_ERROR_SIZE] = "usage: outline TRACE [OPTION=VALUE...]";
    struct cr_reader *reader =
        argc < 2 ? NULL : cr_read_visit(argv[1], &visitor, (const char *const *)argv + 2, error);
    enum cr_read_status status;

    if (!reader) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }
    while ((status = cr_read_next(reader)) == CR_READ_ROWS)
        continue;
    if (status != CR_READ_END)
        fprintf(stderr, "stopped early: %s\n", cr_read_message(reader));
    cr_read_close(reader);
    free(outline.depths);
    return status != CR_READ_END;
}
