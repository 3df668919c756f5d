#include "collectord/drain/recorder.h"

#include <sys/param.h>

#include "collectord/drain/follow.h"
#include "collectord/drain/supplied.h"
#include "collectord/say.h"
#include "libtrace/format/snapshot.h"
#include "shm-layout/clock.h"

#define UNSEALED_MARGIN (WRITER_DEPTH * (4ull << 20))
#define RETRY_NS 200000000ull
#define URGENT_LAG_NS 20000ull
/* A seek decodes at most about this many events, or this long a stretch of a slow trace. */
#define KEY_EVERY_EVENTS (1u << 18)
#define KEY_COST 64 /* Events for each byte of its snapshot: up to four times as many. */
#define KEY_EVERY_NS 10000000000ull

/* ---- Starting and finishing writes ---- */

static bool seal_next(struct recorder *recorder, bool wait)
{
    struct job *job = &recorder->jobs[recorder->sealed % WRITER_DEPTH];
    struct chunk_header *header = &job->header;

    if (recorder->sealed == recorder->next.sequence ||
        !packers_is_done(&recorder->packers, job->packing, wait))
        return false;
    header->offset = recorder->store.end;
    if (header->flags & CHUNK_KEY)
        recorder->next.key_offset = header->offset;
    header->key_offset = recorder->next.key_offset;
    header->released = recorder->next.released;
    chunk_seal(&job->write.data, header);
    job->write = (struct write){job->write.data, recorder->store.fd, header->offset, 0, false, 0};
    writer_start(&recorder->writer, &job->write);
    recorder->store.end += header->size;
    recorder->space.headroom -= header->size;
    recorder->sealed++;
    if (header->event_count)
        recorder->recent_chunk_size =
            MAX(header->size, recorder->recent_chunk_size - recorder->recent_chunk_size / 16);
    return true;
}

void recorder_seal(struct recorder *recorder, bool wait)
{
    while (seal_next(recorder, wait))
        continue;
}

static void release(struct recorder *recorder, const struct job *job)
{
    struct shm_segment *segment = &recorder->session->segment;

    /* First: a restart may cut only chunks whose records are all still in the rings. */
    atomic_store(&segment->header->released, ++recorder->next.released);
    for (uint32_t i = 0; i < segment->ring_count; i++)
        drain_release(&recorder->drain, i, job->positions[i]);
    drain_wake_waiters(&recorder->drain, true);
    roster_release(&recorder->roster, job->own_events);
    recorder->bytes_written += job->write.data.size;
    store_written(&recorder->store, job->write.offset + job->write.data.size);
    if (job->header.offset == 0)
        recorder_retain(recorder);
}

bool recorder_settle(struct recorder *recorder, uint64_t allowed)
{
    while (recorder->next.released < recorder->next.sequence) {
        struct job *job = &recorder->jobs[recorder->next.released % WRITER_DEPTH];
        bool is_within = recorder->next.sequence - recorder->next.released <= allowed;

        recorder_seal(recorder, false);
        if (recorder->sealed == recorder->next.released && !seal_next(recorder, !is_within))
            return true;
        writer_reap(&recorder->writer, false);
        if (job->write.error && shm_read_ns(CLOCK_MONOTONIC) >= recorder->retry_at_ns) {
            writer_start(&recorder->writer, &job->write);
            while (job->write.in_flight)
                writer_reap(&recorder->writer, true);
            if (job->write.error)
                recorder->retry_at_ns = shm_read_ns(CLOCK_MONOTONIC) + RETRY_NS;
        }
        if (job->write.error) {
            recorder_set_write_error(recorder, job->write.error);
            return false;
        }
        if (!job->write.in_flight)
            release(recorder, job);
        else if (is_within)
            return true;
        else
            writer_reap(&recorder->writer, true);
    }
    recorder_set_write_error(recorder, 0);
    return true;
}

/* ---- Making chunks ---- */

/* There must be a free job. */
static struct chunk_draft *begin_chunk(struct recorder *recorder, uint32_t flags,
                                       uint64_t end_ticks)
{
    struct chunk_header *header = &recorder->next;

    recorder->status.reach = (struct supplied_reach){0};
    header->flags = flags;
    header->event_count = 0;
    header->end_ticks = MAX(end_ticks, header->start_ticks);
    header->ns_per_tick =
        timebase_rate_from(&recorder->timebase, header->start_ticks, header->start_ns);
    return packers_draft(&recorder->packers);
}

static void end_chunk(struct recorder *recorder, struct chunk_draft *draft, uint32_t own_events)
{
    struct chunk_header *header = &recorder->next;
    struct job *job = &recorder->jobs[header->sequence % WRITER_DEPTH];
    struct status *status = &recorder->status;
    uint64_t now = recorder->drain.now_ticks;

    for (size_t i = 0; i < status->ring_count; i++) {
        const struct lane *lane = &recorder->drain.lanes[i];

        job->positions[i] = lane->taken;
        status->rings[i] =
            (struct ring_status){lane->taken, lane->written - lane->released, lane->peak_fill};
    }
    status->lag_ns = now > header->end_ticks
                         ? shm_ticks_to_ns(&recorder->session->segment, now - header->end_ticks)
                         : 0;
    status_put(&draft->columns[COLUMN_STATUS], status);
    status_put_reach(&draft->columns[COLUMN_SUPPLIED], status);
    job->header = *header;
    job->own_events = own_events;
    job->packing = packers_submit(&recorder->packers, &job->write.data);
    header->start_ns = chunk_end_ns(header);
    header->start_ticks = header->end_ticks;
    header->sequence++;
    recorder_seal(recorder, false);
}

void recorder_write_key(struct recorder *recorder)
{
    struct chunk_draft *draft = begin_chunk(recorder, CHUNK_KEY, 0);

    stream_facts_put(&draft->columns[COLUMN_STREAM], &recorder->facts);
    snapshot_put(&draft->columns[COLUMN_SNAPSHOT], &recorder->stacks, describer_mention,
                 &recorder->describer);
    recorder->key_size = draft->columns[COLUMN_SNAPSHOT].size;
    describer_write(&recorder->describer, &recorder->stacks, draft);
    end_chunk(recorder, draft, 0);
    recorder->needs_key = false;
    recorder->events_since_key = 0;
    recorder->key_ticks = recorder->next.start_ticks;
}

/* At either slower pace, compression takes about a twentieth of the time that the events did. */
static enum pack_pace pace_for(uint64_t events, uint64_t ns)
{
    enum { LEISURE_NS = 2000, STEADY_NS = 250, MOST_AT_LEISURE = 8192 };

    if (ns > events * LEISURE_NS && events <= MOST_AT_LEISURE)
        return PACK_AT_LEISURE;
    return ns > events * STEADY_NS ? PACK_STEADILY : PACK_IN_HASTE;
}

/* With no `end_ticks`, the chunk ends at its last event. */
static void write_gathered(struct recorder *recorder, uint64_t end_ticks)
{
    const struct gather *gather = &recorder->gather;
    struct encoder *encoder = gather->encoder;
    const uint32_t count = encoder->event_count, span = gather->order.ticks[count - 1];
    struct chunk_draft *draft = begin_chunk(recorder, 0, end_ticks ?: gather->base_ticks + span);

    recorder->next.event_count = count;
    recorder->events_since_key += count;
    draft->pace = pace_for(count, shm_ticks_to_ns(&recorder->session->segment, span));
    describer_write_vocabulary(&recorder->describer, &encoder->batch, encoder->has_new_shapes,
                               draft);
    for (uint32_t i = 0; i < encoder->batch.stretch_count; i++)
        describer_mention(&recorder->describer, DEFINES_THREAD, encoder->batch.stretches[i].thread);
    describer_write(&recorder->describer, &recorder->stacks, draft);
    track_chunk(&recorder->stacks, &recorder->status, gather, &recorder->next);
    supplied_measure(&recorder->status, encoder, &recorder->next);
    encoder_write(encoder, gather->order, gather->base_ticks - recorder->next.start_ticks, draft);
    end_chunk(recorder, draft, gather->own_events);
}

static bool file_is_full(struct recorder *recorder)
{
    /* Near the end, the size of the chunks that are still being compressed matters. */
    if (recorder->store.end + UNSEALED_MARGIN > recorder->rotate_size)
        recorder_seal(recorder, true);
    return !recorder->file_is_new &&
           recorder->store.end + 2 * recorder->recent_chunk_size > recorder->rotate_size;
}

static bool key_is_due(const struct recorder *recorder)
{
    uint64_t age = recorder->next.start_ticks - recorder->key_ticks;
    uint64_t events = recorder->events_since_key, size = recorder->key_size;

    /* A big key chunk must not outweigh the events, nor in a busy stream their cost. */
    return recorder->needs_key ||
           events >= MAX(MAX(KEY_EVERY_EVENTS, size), MIN(KEY_COST * size, 4 * KEY_EVERY_EVENTS)) ||
           (events > size && age > timebase_ticks_in(&recorder->timebase, KEY_EVERY_NS));
}

bool recorder_rotate(struct recorder *recorder)
{
    if (!recorder_settle(recorder, 0) || !recorder_follow_folder(recorder, false) ||
        !store_rotate(&recorder->store))
        return false;
    recorder_write_key(recorder);
    recorder->file_is_new = true;
    return recorder_settle(recorder, 0);
}

/* Afterwards there is a free job, and the file and the snapshot are fit for another chunk. */
static bool prepare_for_chunk(struct recorder *recorder)
{
    if (!recorder_settle(recorder, WRITER_DEPTH - 1) || !recorder_has_room(recorder))
        return false;
    if (file_is_full(recorder) && shm_read_ns(CLOCK_MONOTONIC) >= recorder->rotate_retry_at_ns &&
        recorder_has_inode(recorder) && !recorder_rotate(recorder))
        recorder->rotate_retry_at_ns =
            shm_read_ns(CLOCK_MONOTONIC) + (recorder->removed_at_ns ? 1 : 25) * RETRY_NS;
    if (!recorder->write_error && key_is_due(recorder) &&
        recorder_settle(recorder, WRITER_DEPTH - 1))
        recorder_write_key(recorder);
    return recorder_settle(recorder, WRITER_DEPTH - 1);
}

static uint64_t look(struct recorder *recorder, uint64_t lag_ns)
{
    timebase_sample(&recorder->timebase);
    drain_look(&recorder->drain);
    if (lag_ns > URGENT_LAG_NS && drain_is_filled_to(&recorder->drain, 2))
        lag_ns = URGENT_LAG_NS;
    return recorder->drain.now_ticks - timebase_ticks_in(&recorder->timebase, lag_ns);
}

/* Empty chunks show the programs that wait for room that we are still at work. */
bool recorder_name_code(struct recorder *recorder)
{
    while (!naming_catch_up(&recorder->naming))
        if (!recorder_write_empty(recorder, 0, 0))
            return false;
    return true;
}

/* With `tight`, the stream's time stops at the last event instead of running on to the watermark.
 */
static bool drain_to(struct recorder *recorder, uint64_t watermark, bool tight)
{
    for (;;) {
        size_t own_count;

        roster_waiting(&recorder->roster, &own_count);
        if (!own_count && !drain_has_records(&recorder->drain))
            break;
        if (!recorder_name_code(recorder) || !prepare_for_chunk(recorder))
            return false;
        uint32_t count = gather_chunk(&recorder->gather, recorder->next.start_ticks, watermark);
        if (!count && !recorder->gather.struck)
            break;
        bool is_last = recorder->gather.cut_ticks == watermark;
        if (count)
            write_gathered(recorder, tight || !is_last ? 0 : watermark);
        else /* Only a chunk gives the rings their room back. */
            end_chunk(recorder, begin_chunk(recorder, 0, 0), 0);
        recorder->file_is_new = false;
        if (is_last)
            break;
    }
    return recorder_settle(recorder, 0);
}

bool recorder_drain(struct recorder *recorder, uint64_t lag_ns)
{
    return drain_to(recorder, look(recorder, lag_ns), false);
}

bool recorder_survey(struct recorder *recorder, uint64_t lag_ns)
{
    if (!recorder_settle(recorder, 0))
        return false;
    roster_scan(&recorder->roster);
    if (!recorder->roster.unburied)
        return recorder_drain(recorder, lag_ns);
    /* A death has no time of its own, and may be long past: do not move on to the present. */
    if (!drain_to(recorder, look(recorder, 0), true))
        return false;
    roster_bury(&recorder->roster, recorder->next.start_ticks);
    return drain_to(recorder, look(recorder, 0), true);
}

bool recorder_write_empty(struct recorder *recorder, uint32_t flags, uint64_t end_ticks)
{
    if (!recorder_settle(recorder, 0))
        return false;
    end_chunk(recorder, begin_chunk(recorder, flags, end_ticks), 0);
    return recorder_settle(recorder, 0);
}

bool recorder_heartbeat(struct recorder *recorder, uint64_t lag_ns)
{
    uint64_t watermark = look(recorder, lag_ns);

    if (!drain_to(recorder, watermark, false) || !prepare_for_chunk(recorder))
        return false;
    recorder->file_is_new = false;
    return recorder->next.start_ticks >= watermark || recorder_write_empty(recorder, 0, watermark);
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
    const uint64_t ticks = recorder->next.start_ticks;

    say("%s", text);
    roster_add(&recorder->roster, ticks, SHM_KIND_NOTICE)->text = must_copy(text);
    if (recorder_settle(recorder, 0) && gather_chunk(&recorder->gather, ticks, ticks + 1)) {
        write_gathered(recorder, 0);
        recorder_settle(recorder, 0);
    }
}
