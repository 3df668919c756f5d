/*
 * verify DIR: checks a trace of the stress program, event by event. Each thread's numbers must go
 * up, and skip no more than it has dropped. Prints "tid first recorded dropped next" per thread.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "libtrace/format/bytes.h"
#include "libtrace/include/reader.h"
#include "tests/system/programs/payload.h"

static struct tally {
    int64_t first, recorded, dropped, next, depth;
} * tallies;
static size_t capacity;

static void check_payload(const struct trace_event *event)
{
    uint64_t hash = payload_hash(event->args[0].i, event->thread->tid);
    char text[PAYLOAD_TEXT_SIZE];

    if ((event->arg_count > 1 && event->args[1].u != hash) ||
        (event->arg_count > 2 && strcmp(event->args[2].text, payload_text(hash, text)) != 0))
        errx(1, "event %" PRId64 " of %d is torn", event->args[0].i, event->thread->tid);
}

static void check(const struct trace_event *event, struct tally *tally)
{
    if (event->type == TRACE_DROPPED)
        tally->dropped += event->args[0].i;
    tally->depth += (event->type == TRACE_BEGIN) - (event->type == TRACE_END);
    if (tally->depth < 0 || tally->depth > 1)
        errx(1, "thread %d is %" PRId64 " spans deep", event->thread->tid, tally->depth);
    if (!trace_type_is_event(event->type) || event->flags)
        return;
    check_payload(event);
    if (!tally->recorded++)
        tally->first = event->args[0].i;
    /* The end of a span whose begin was dropped is not shown: one may hide behind each drop. */
    if (event->args[0].i < tally->next ||
        event->args[0].i - tally->first >= tally->recorded + 2 * tally->dropped)
        errx(1, "thread %d has event %" PRId64 " where %" PRId64 " was due", event->thread->tid,
             event->args[0].i, tally->next);
    tally->next = event->args[0].i + 1;
}

int main(int argc, char **argv)
{
    char error[TRACE_ERROR_SIZE] = "give a trace folder";
    struct trace_reader *reader = argc == 2 ? trace_open(argv[1], NULL, error) : NULL;
    struct trace_summary summary;
    int64_t time_ns = 0;

    if (!reader)
        errx(2, "%s", error);
    for (const struct trace_event *event; (event = trace_next(reader)); time_ns = event->time_ns) {
        if (event->time_ns < time_ns)
            errx(1, "time goes back to %" PRId64, event->time_ns);
        ARRAY_REACH(tallies, capacity, event->thread->index);
        check(event, &tallies[event->thread->index]);
    }
    trace_summarize(reader, &summary);
    for (uint32_t i = 0; i < summary.thread_count && i < capacity; i++) {
        if (tallies[i].depth)
            errx(1, "a span is left open");
        if (tallies[i].recorded || tallies[i].dropped)
            printf("%d %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n",
                   trace_thread_at(reader, i)->tid, tallies[i].first, tallies[i].recorded,
                   tallies[i].dropped, tallies[i].next);
    }
    trace_close(reader);
    return summary.damaged_places != 0;
}
