#include "collectord/drain/recorder.h"

#include "collectord/drain/follow.h"
#include "collectord/say.h"
#include "collectord/segment/clock.h"
#include "shm-layout/clock.h"

#define URGENT_LAG_NS 20000ull

/* With no `end_ticks`, the chunk ends at its last event. */
static void write_window(struct recorder *recorder, struct window *window, uint64_t end_ticks)
{
    struct stream_state *stream = &recorder->stream;

    recorder->own_events = window->gather.counts.own_events;
    writer_begin_chunk(recorder->writer, &window->parcel, end_ticks);
    follow_chunk(&stream->stacks, &stream->status, &window->gather, &window->remainder,
                 &stream->next);
    writer_end_chunk(recorder->writer);
}

static struct window *take_before(struct recorder *recorder, uint64_t watermark)
{
    return windows_take(&recorder->windows, recorder->stream.next.start_ticks, watermark,
                        writer_max_events(recorder->writer));
}

static uint64_t look(struct recorder *recorder, uint64_t lag_ns)
{
    timebase_update(&recorder->stream.timebase, clock_take_sample(&recorder->session->segment, 3));
    drain_look(&recorder->drain);
    if (lag_ns > URGENT_LAG_NS && drain_is_filled_to(&recorder->drain, 2))
        lag_ns = URGENT_LAG_NS;
    return recorder->drain.now_ticks - timebase_ticks_in(&recorder->stream.timebase, lag_ns);
}

/* Empty chunks show the programs that wait for room that we are still at work. */
bool recorder_name_code(struct recorder *recorder)
{
    while (!naming_catch_up(&recorder->naming))
        if (!writer_write_empty(recorder->writer, 0, 0))
            return false;
    return true;
}

static bool write_windows(struct recorder *recorder, uint64_t watermark, bool tight)
{
    for (bool is_last = false; !is_last;) {
        size_t own_count;

        roster_waiting(&recorder->roster, &own_count);
        if (!own_count && !drain_has_records(&recorder->drain))
            break;
        if (!recorder_name_code(recorder) || !writer_prepare(recorder->writer))
            return false;
        struct window *window = take_before(recorder, watermark);
        is_last = window->gather.cut_ticks == watermark;
        if (window->parcel.encoder->event_count)
            write_window(recorder, window, tight || !is_last ? 0 : watermark);
        else if (window->gather.counts.struck) /* Only a chunk gives the rings their room back. */
            writer_write_empty(recorder->writer, 0, 0);
    }
    return true;
}

/* With `tight`, the stream's time stops at the last event and not at the watermark. */
static bool drain_to(struct recorder *recorder, uint64_t watermark, bool tight)
{
    const bool is_taken = write_windows(recorder, watermark, tight);

    windows_rest(&recorder->windows);
    return is_taken && writer_wait(recorder->writer);
}

bool recorder_drain(struct recorder *recorder, uint64_t lag_ns)
{
    return drain_to(recorder, look(recorder, lag_ns), false);
}

bool recorder_survey(struct recorder *recorder, uint64_t lag_ns)
{
    if (!writer_wait(recorder->writer))
        return false;
    roster_scan(&recorder->roster, lag_ns == 0);
    if (!recorder->roster.unburied)
        return recorder_drain(recorder, lag_ns);
    /* A death has no time of its own, and may be long past: do not move on to the present. */
    if (!drain_to(recorder, look(recorder, 0), true))
        return false;
    roster_bury(&recorder->roster, recorder->stream.next.start_ticks);
    return drain_to(recorder, look(recorder, 0), true);
}

bool recorder_heartbeat(struct recorder *recorder, uint64_t lag_ns)
{
    uint64_t watermark = look(recorder, lag_ns);

    return drain_to(recorder, watermark, false) && writer_prepare(recorder->writer) &&
           writer_heartbeat(recorder->writer, watermark);
}

struct own_event *recorder_add(struct recorder *recorder, enum shm_kind kind)
{
    return roster_add(&recorder->roster, shm_ticks(&recorder->session->segment), kind);
}

void recorder_notice(struct recorder *recorder, const char *text)
{
    say("%s", text);
    recorder_add(recorder, SHM_KIND_NOTICE)->text = must_copy(text);
}

void recorder_notice_at_once(struct recorder *recorder, const char *text)
{
    const uint64_t ticks = recorder->stream.next.start_ticks;

    say("%s", text);
    roster_add(&recorder->roster, ticks, SHM_KIND_NOTICE)->text = must_copy(text);
    if (!writer_wait(recorder->writer))
        return;
    struct window *window = take_before(recorder, ticks + 1);
    if (window->parcel.encoder->event_count)
        write_window(recorder, window, 0);
    windows_rest(&recorder->windows);
    writer_wait(recorder->writer);
}
