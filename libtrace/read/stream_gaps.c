#include "libtrace/read/stream_gaps.h"

#include <inttypes.h>
#include <stdio.h>

#include "libtrace/read/stream_chunks.h"

static void tell(struct stream *stream, enum trace_type type, uint32_t thread, uint64_t value)
{
    const struct stacks *stacks = &stream->load.stacks;
    struct stack_change change = {.made_up = true,
                                  .type = type,
                                  .flags = type == TRACE_NOTICE ? 0 : TRACE_TRUNCATED,
                                  .thread = thread,
                                  .values = {value}};

    if (catalog_look_up(&stream->load.map, DEFINES_THREAD, thread))
        stacks->on_change(stacks->context, &change);
}

static void tell_each_thread(struct stream *stream, enum trace_type type)
{
    const struct stacks *stacks = &stream->load.stacks;

    for (uint32_t slot = 1; slot < stacks->thread_capacity; slot++)
        if (stacks->threads[slot].frames && !stacks->threads[slot].exited)
            tell(stream, type, slot, TRACE_REACH_THREAD);
}

void stream_end_cpu_states(struct stream *stream)
{
    if (stream->public.is_sampler)
        tell_each_thread(stream, TRACE_PAUSE);
}

void stream_end_pause(struct stream *stream)
{
    if (stream->load.stacks.is_paused)
        tell(stream, TRACE_RESUME, 0, TRACE_REACH_SESSION);
}

void stream_enter_gap(struct stream *stream, int64_t until_ns, uint64_t events)
{
    struct playback *playback = stream->playback;
    int64_t from = stream_aligned(stream, stream->header.size ? chunk_end_ns(&stream->header)
                                                              : stream->first_ns);
    int64_t until = stream_aligned(stream, until_ns);
    bool is_sampler = stream->public.is_sampler;
    uint64_t missed =
        events > stream->events_passed && !is_sampler ? events - stream->events_passed : 0;
    char *text = stream->gap_text, what[32] = "the samples";

    if (!is_sampler)
        snprintf(what, sizeof what, "%" PRIu64 " events", missed);
    if (stream->walk.overtaken)
        snprintf(text, sizeof stream->gap_text,
                 "%s of %.64s, from %.6f s to %.6f s, were deleted (keep_size) "
                 "before they could be read",
                 what, stream->public.host, (double)from / 1e9, (double)until / 1e9);
    else
        snprintf(text, sizeof stream->gap_text, "the %s of %.64s is damaged after %.6f s",
                 is_sampler ? "sampler's stream" : "trace", stream->public.host,
                 (double)from / 1e9);
    if (stream->walk.overtaken && until >= playback->options.from_ns) {
        playback->counts.missed_events += missed;
        playback->counts.missed_places++;
        if (playback->options.on_problem)
            playback->options.on_problem(playback->options.context, TRACE_MISSED, text);
    }
    stacks_close_all(&stream->load.stacks, TRACE_TRUNCATED);
    tell(stream, TRACE_NOTICE, 0, (uintptr_t)text);
    tell_each_thread(stream, TRACE_PAUSE);
    stream->walk.after_damage = stream->walk.overtaken = false;
    if (!stream->quiet_before)
        stream->readable_ns = until_ns;
}

void stream_leave_gap(struct stream *stream)
{
    int64_t start_ns = stream_aligned(stream, stream->header.start_ns);

    if (stream_is_quiet(stream))
        return;
    if (start_ns > stream->now_ns)
        stream->now_ns = start_ns;
    tell_each_thread(stream, TRACE_RESUME);
    if (stream->header.flags & CHUNK_KEY)
        stacks_restate(&stream->load.stacks, TRACE_CLIPPED);
}

void stream_check_end(struct stream *stream)
{
    struct walk *walk = &stream->walk;
    bool falls_short =
        stream->surveyed_end.file &&
        (!stream->header.size || stream->header.sequence + 1 < stream->surveyed_end.sequence);
    /* A collector that is started again cuts off what it still has in its rings. */
    bool may_be_rewritten = !stream->public.closed && !walk->is_gone && !walk->lacks_file;

    if (walk->is_gone && (falls_short || stream->playback->options.follow))
        walk_report(walk, TRACE_DAMAGE, "the trace was deleted or replaced while it was read");
    else if (falls_short && !walk->overtaken && !walk->after_damage && !may_be_rewritten)
        walk_report(walk, TRACE_DAMAGE, "it was cut or deleted while it was read");
    else if (walk->unfinished_bytes)
        walk_report(walk, TRACE_UNFINISHED,
                    "the last %" PRIu64 " bytes, from byte %" PRIu64 ", are an unfinished chunk",
                    walk->unfinished_bytes, walk->place.offset);
    walk->overtaken &= falls_short;
    if (walk->overtaken || walk->after_damage)
        stream_enter_gap(stream, stream->end_ns, stream->surveyed_events);
}
