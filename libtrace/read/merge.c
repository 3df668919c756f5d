/* Puts the events of a reader's streams in one order of time, and waits for those that are live. */
#include <sys/param.h>
#include <time.h>

#include "libtrace/read/sources.h"

/* A follower holds the others back this long for a silent stream. Heartbeats come more often. */
#define PATIENCE_NS 2500000000
#define RESCAN_NS 250000000
/* Each look at a stream costs system calls. So among many, one without news is given a rest. */
#define MANY_STREAMS 16
#define REST_FOR_EACH_STREAM_NS 500000
#define LONGEST_REST_NS 1000000000

static int64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct stream *only_played(const struct trace_reader *reader)
{
    struct stream *only = NULL;

    if (reader->playback.options.processes.are_wanted)
        return NULL;
    for (size_t i = 0; i < reader->count; i++) {
        struct stream *stream = reader->sources[i].stream;

        if (stream_is_left_out(stream))
            continue;
        /* Without a chunk, it may yet turn out to be a sampler's. */
        if (only || stream->public.is_sampler || !stream->clock.origin_ns)
            return NULL;
        only = stream;
    }
    return only;
}

void merge_start(struct trace_reader *reader)
{
    reader->only = only_played(reader);
    reader->ready = reader->only ? &reader->only->ready : &reader->none_ready;
    reader->limit_ns = -1;
    reader->rescanned_at = monotonic_ns();
}

static bool is_earlier(const struct trace_reader *reader, uint32_t a, uint32_t b)
{
    int64_t left = reader->sources[a].next->time_ns, right = reader->sources[b].next->time_ns;

    return left < right || (left == right && a < b);
}

static void heap_replace_top(struct trace_reader *reader, uint32_t source)
{
    uint32_t *heap = reader->heap;
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < reader->heap_count; at = child) {
        child += child + 1 < reader->heap_count && is_earlier(reader, heap[child + 1], heap[child]);
        if (!is_earlier(reader, heap[child], source))
            break;
        heap[at] = heap[child];
    }
    heap[at] = source;
}

static void heap_add(struct trace_reader *reader, uint32_t source)
{
    size_t at = reader->heap_count++;

    for (; at && is_earlier(reader, source, reader->heap[(at - 1) / 2]); at = (at - 1) / 2)
        reader->heap[at] = reader->heap[(at - 1) / 2];
    reader->heap[at] = source;
}

static void advance_top(struct trace_reader *reader)
{
    uint32_t index = reader->heap[0];
    struct source *source = &reader->sources[index];

    reader->top_was_returned = false;
    source->next = stream_next(source->stream);
    if (!source->next) {
        if (source->stream->stage != STREAM_DONE && source->stream->now_ns < reader->limit_ns)
            reader->limit_ns = source->stream->now_ns;
        index = reader->heap[--reader->heap_count];
    }
    if (reader->heap_count)
        heap_replace_top(reader, index);
}

static int64_t rest_ns(const struct trace_reader *reader)
{
    if (!reader->playback.options.follow || reader->count < MANY_STREAMS)
        return 0;
    return MIN((int64_t)reader->count * REST_FOR_EACH_STREAM_NS, LONGEST_REST_NS);
}

/* Other hosts of a live job may start later. */
static void look_for_news(struct trace_reader *reader)
{
    char error[TRACE_ERROR_SIZE];
    size_t known = reader->count;
    int64_t now = monotonic_ns();

    if (reader->playback.options.follow &&
        now - reader->rescanned_at > MAX(RESCAN_NS, rest_ns(reader))) {
        reader->rescanned_at = now;
        sources_find(reader, error);
    }
    if (reader->playback.clocks_changed)
        sources_align(reader);
    for (size_t i = known; i < reader->count; i++)
        stream_start(reader->sources[i].stream);
}

/* Collectors that were suspended with the follower have not been silent for all that time. */
static int64_t advance_awake_time(struct trace_reader *reader)
{
    int64_t now = monotonic_ns(), step = reader->polled_at ? now - reader->polled_at : 0;

    reader->polled_at = now;
    return reader->awake_ns += step < PATIENCE_NS / 2 ? step : PATIENCE_NS / 2;
}

static void poll_idle_sources(struct trace_reader *reader)
{
    int64_t now = advance_awake_time(reader);

    look_for_news(reader);
    reader->limit_ns = INT64_MAX;
    for (uint32_t i = 0; i < reader->count; i++) {
        struct source *source = &reader->sources[i];
        struct stream *stream = source->stream;

        if (source->next)
            continue;
        if (now >= source->rests_until) {
            source->next = stream_next(stream);
            if (source->next) {
                heap_add(reader, i);
                continue;
            }
            source->rests_until = now + rest_ns(reader);
        }
        if (stream->now_ns != source->progress_ns) {
            source->progress_ns = stream->now_ns;
            source->progress_seen_at = now;
        }
        if (stream->stage != STREAM_DONE && now - source->progress_seen_at < PATIENCE_NS &&
            stream->now_ns < reader->limit_ns)
            reader->limit_ns = stream->now_ns;
    }
}

static const struct trace_event *top_if_due(const struct trace_reader *reader)
{
    const struct trace_event *event =
        reader->heap_count ? reader->sources[reader->heap[0]].next : NULL;

    return event && event->time_ns <= reader->limit_ns ? event : NULL;
}

static const struct trace_event *join_top(struct trace_reader *reader,
                                          const struct trace_event *event)
{
    struct stream *stream = reader->sources[reader->heap[0]].stream;

    if (!reader->is_joining && stream->public.is_sampler) {
        reader->is_joining = true;
        for (size_t i = 0; i < reader->count; i++)
            if (reader->sources[i].stream->has_played)
                join_take_over(&reader->join, reader->sources[i].stream);
    }
    if (reader->is_joining)
        return join_event(&reader->join, stream, event);
    stream->has_played = true;
    return event;
}

static const struct trace_event *next_due(struct trace_reader *reader)
{
    if (reader->top_was_returned)
        advance_top(reader);
    const struct trace_event *event = top_if_due(reader);
    if (!event) {
        poll_idle_sources(reader);
        event = top_if_due(reader);
    }
    reader->top_was_returned = event;
    return event;
}

static bool is_wanted(struct trace_reader *reader, const struct trace_event *event)
{
    const struct trace_processes *processes = &reader->playback.options.processes;
    const struct trace_process *process = event->thread->process;

    if (!process->pid && event->time_ns < processes->first_ns &&
        (event->type == TRACE_PAUSE || event->type == TRACE_RESUME) &&
        event->args[0].u == TRACE_REACH_SESSION)
        reader->early_pause = event->type == TRACE_PAUSE ? *event : (struct trace_event){0};
    if (!process->pid)
        return event->time_ns >= processes->first_ns && event->time_ns <= processes->last_ns;
    ARRAY_REACH(reader->verdicts, reader->verdict_capacity, process->index);
    if (!reader->verdicts[process->index]) {
        const bool is_chosen = processes->are_wanted(processes->context, process);

        reader->verdicts[process->index] = 1 + is_chosen;
        if (is_chosen)
            catalog_want_process(&reader->playback.shared.catalog, process->index);
    }
    return reader->verdicts[process->index] - 1;
}

/* The stream has counted the event, which is taken back if it is left out. */
static bool passes(struct trace_reader *reader, const struct trace_event *event)
{
    struct trace_summary *counts = &reader->playback.counts;

    if (!reader->playback.options.processes.are_wanted || is_wanted(reader, event))
        return true;
    if (event->type == TRACE_DROPPED) {
        counts->dropped -= event->args[0].u;
    } else if (event->type == TRACE_WAIT) {
        counts->wait_ns -= event->args[0].u;
        counts->waits -= event->args[1].u;
    } else if (event->type == TRACE_END && event->flags & TRACE_TRUNCATED) {
        counts->truncated_spans--;
    }
    return false;
}

static const struct trace_event *restate_early_pause(struct trace_reader *reader,
                                                     const struct trace_event *first)
{
    static const union trace_arg reach = {.u = TRACE_REACH_SESSION};

    reader->held = first;
    reader->restated = reader->early_pause;
    reader->restated.time_ns = first->time_ns;
    reader->restated.flags = TRACE_CLIPPED;
    reader->restated.args = &reach;
    reader->restated.kind = trace_plain_kind(reader, TRACE_PAUSE);
    reader->restated.arg_count = 1;
    reader->early_pause.kind = NULL;
    return &reader->restated;
}

static const struct trace_event *next_merged(struct trace_reader *reader)
{
    const struct trace_event *event = reader->held;

    reader->held = NULL;
    if (event)
        return event;
    while ((event = next_due(reader)) &&
           !((event = join_top(reader, event)) && passes(reader, event)))
        continue;
    if (!event)
        return NULL;
    /* Only a follower meets this: a stream that fell silent, joined late, or was aligned anew. */
    if (event->time_ns < reader->position_ns) {
        reader->playback.counts.delayed_events++;
        reader->delayed_from_ns = event->time_ns;
        reader->delayed = *event;
        reader->delayed.time_ns = reader->position_ns;
        return &reader->delayed;
    }
    reader->position_ns = event->time_ns;
    if (reader->early_pause.kind && !(event->flags & TRACE_DISPLACED))
        return restate_early_pause(reader, event);
    return event;
}

const struct trace_event *trace_next_slowly(struct trace_reader *reader)
{
    if (!reader->only)
        return next_merged(reader);
    const struct trace_event *event = stream_play_on(reader->only);
    if (event)
        return event;
    look_for_news(reader);
    if (only_played(reader))
        return NULL;
    reader->position_ns = reader->only->now_ns;
    reader->only->has_played = true;
    reader->only = NULL;
    reader->ready = &reader->none_ready;
    return next_merged(reader);
}

int64_t trace_recorded_ns(const struct trace_reader *reader, const struct trace_event *event)
{
    return event == &reader->delayed ? reader->delayed_from_ns : event->time_ns;
}

bool trace_finished(const struct trace_reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        const struct stream *stream = reader->sources[i].stream;

        if (stream->stage != STREAM_DONE || stream->queue_next < stream->queue_count)
            return false;
    }
    return reader->heap_count == 0;
}
