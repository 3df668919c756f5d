#include "collectord/recorder.h"

#include "collectord/say.h"
#include "collectord/track.h"
#include "libtrace/snapshot.h"
#include "shm-layout/clock.h"

#define RETRY_NS 200000000ull
#define URGENT_LAG_NS 20000ull
/* A seek decodes at most about this many events, or this long a stretch of a slow trace. */
#define KEY_EVERY_EVENTS (1u << 18)
#define KEY_EVERY_NS 10000000000ull

/* ---- Finishing writes ---- */

static void release(struct recorder *recorder, const struct job *job)
{
    struct shm_segment *segment = &recorder->session->segment;
    const struct config *config = recorder->config;

    /* First: a restart may cut only chunks whose records are all still in the rings. */
    atomic_store(&segment->header->released, ++recorder->next.released);
    for (uint32_t i = 0; i < segment->ring_count; i++)
        drain_release(&recorder->drain, i, job->positions[i]);
    drain_wake_waiters(&recorder->drain, true);
    roster_release(&recorder->roster, job->own_events);
    recorder->bytes_written += job->write.data.size;
    store_written(&recorder->store, job->write.offset + job->write.data.size);
    if (job->starts_file && config->output.keep_size)
        store_retain(&recorder->store, config->output.keep_size - recorder->rotate_size);
}

static void set_write_error(struct recorder *recorder, int error)
{
    if (error && error != recorder->write_error)
        say("cannot write to %s: %s. Trying again; events that do not fit in the rings meanwhile "
            "are dropped and counted",
            recorder->store.folder, strerror(error));
    else if (!error && recorder->write_error)
        say("writing to %s again", recorder->store.folder);
    recorder->write_error = error;
    atomic_store(&recorder->session->segment.header->write_error, error);
}

bool recorder_settle(struct recorder *recorder, uint64_t allowed)
{
    while (recorder->next.released < recorder->next.sequence) {
        struct job *job = &recorder->jobs[recorder->next.released % WRITER_DEPTH];

        writer_reap(&recorder->writer, false);
        if (job->write.error && shm_read_ns(CLOCK_MONOTONIC) >= recorder->retry_at_ns) {
            writer_start(&recorder->writer, &job->write);
            while (job->write.in_flight)
                writer_reap(&recorder->writer, true);
            if (job->write.error)
                recorder->retry_at_ns = shm_read_ns(CLOCK_MONOTONIC) + RETRY_NS;
        }
        if (job->write.error) {
            set_write_error(recorder, job->write.error);
            return false;
        }
        if (!job->write.in_flight)
            release(recorder, job);
        else if (recorder->next.sequence - recorder->next.released <= allowed)
            return true;
        else
            writer_reap(&recorder->writer, true);
    }
    set_write_error(recorder, 0);
    return true;
}

/* ---- Making chunks ---- */

static void put_column(struct recorder *recorder, struct job *job, enum column column)
{
    chunk_put_column(&job->write.data, recorder->compressor, column, recorder->column.data,
                     recorder->column.size);
    recorder->column.size = 0;
}

/* There must be a free job. */
static struct job *begin_chunk(struct recorder *recorder, uint32_t flags, uint64_t end_ticks)
{
    struct chunk_header *header = &recorder->next;
    struct job *job = &recorder->jobs[header->sequence % WRITER_DEPTH];

    header->flags = flags;
    header->event_count = 0;
    header->offset = recorder->store.end;
    if (flags & CHUNK_KEY)
        header->key_offset = header->offset;
    header->end_ticks = end_ticks > header->start_ticks ? end_ticks : header->start_ticks;
    header->ns_per_tick =
        timebase_rate_from(&recorder->timebase, header->start_ticks, header->start_ns);
    job->own_events = 0;
    job->starts_file = header->offset == 0;
    chunk_begin(&job->write.data);
    return job;
}

static void end_chunk(struct recorder *recorder, struct job *job)
{
    struct chunk_header *header = &recorder->next;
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
    status_put(&recorder->column, status);
    put_column(recorder, job, COLUMN_STATUS);
    chunk_seal(&job->write.data, header);

    job->write = (struct write){job->write.data, recorder->store.fd, header->offset, 0, false, 0};
    writer_start(&recorder->writer, &job->write);
    recorder->store.end += header->size;
    header->start_ns = chunk_end_ns(header);
    header->start_ticks = header->end_ticks;
    header->sequence++;
}

void recorder_write_key(struct recorder *recorder)
{
    struct job *job = begin_chunk(recorder, CHUNK_KEY, 0);

    stream_facts_put(&recorder->column, &recorder->facts);
    put_column(recorder, job, COLUMN_STREAM);
    snapshot_put(&recorder->column, &recorder->stacks, describer_mention, &recorder->describer);
    recorder->key_size = recorder->column.size;
    put_column(recorder, job, COLUMN_SNAPSHOT);
    describer_write(&recorder->describer, &recorder->stacks, &recorder->column);
    put_column(recorder, job, COLUMN_DEFINITIONS);
    end_chunk(recorder, job);
    recorder->needs_key = false;
    recorder->events_since_key = 0;
    recorder->key_ticks = recorder->next.start_ticks;
}

static void write_gathered(struct recorder *recorder, uint32_t count, uint64_t end_ticks)
{
    struct drain *drain = &recorder->drain;
    const struct batch *batch = &drain->encoder.batch;
    struct job *job = begin_chunk(recorder, 0, end_ticks);

    recorder->next.event_count = count;
    job->own_events = drain->own_events;
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        describer_mention(&recorder->describer, DEFINES_KIND, batch->shapes[i].kind);
        describer_mention(&recorder->describer, DEFINES_NAME, batch->shapes[i].name);
    }
    for (uint32_t i = 0; i < batch->stretch_count; i++)
        describer_mention(&recorder->describer, DEFINES_THREAD, batch->stretches[i].thread);
    describer_write(&recorder->describer, &recorder->stacks, &recorder->column);
    put_column(recorder, job, COLUMN_DEFINITIONS);
    track_chunk(&recorder->stacks, &recorder->status, drain, &recorder->next);
    encoder_write(&drain->encoder, drain->order, drain->base_ticks - recorder->next.start_ticks,
                  recorder->compressor, &job->write.data);
    end_chunk(recorder, job);

    recorder->events_since_key += count;
    recorder->recent_chunk_size -= recorder->recent_chunk_size / 16;
    if (job->write.data.size > recorder->recent_chunk_size)
        recorder->recent_chunk_size = job->write.data.size;
}

static bool key_is_due(const struct recorder *recorder)
{
    uint64_t age = recorder->next.start_ticks - recorder->key_ticks;

    /* A big snapshot must not outweigh the events. */
    return recorder->needs_key || (recorder->events_since_key > recorder->key_size &&
                                   (recorder->events_since_key >= KEY_EVERY_EVENTS ||
                                    age > timebase_ticks_in(&recorder->timebase, KEY_EVERY_NS)));
}

bool recorder_rotate(struct recorder *recorder)
{
    if (!recorder_settle(recorder, 0) || !store_rotate(&recorder->store))
        return false;
    recorder_write_key(recorder);
    recorder->file_is_new = true;
    return recorder_settle(recorder, 0);
}

/* Afterwards there is a free job, and the file and the snapshot are fit for another chunk. */
static bool prepare_for_chunk(struct recorder *recorder)
{
    if (!recorder_settle(recorder, WRITER_DEPTH - 1))
        return false;
    if (!recorder->file_is_new &&
        recorder->store.end + 2 * recorder->recent_chunk_size > recorder->rotate_size &&
        shm_read_ns(CLOCK_MONOTONIC) >= recorder->rotate_retry_at_ns && !recorder_rotate(recorder))
        recorder->rotate_retry_at_ns = shm_read_ns(CLOCK_MONOTONIC) + 25 * RETRY_NS;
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

/* With `tight`, the stream's time stops at the last event instead of running on to the watermark.
 */
static bool drain_to(struct recorder *recorder, uint64_t watermark, bool tight)
{
    struct drain *drain = &recorder->drain;

    for (;;) {
        size_t own_count;

        roster_waiting(&recorder->roster, &own_count);
        if (!own_count && drain_oldest(drain) == UINT64_MAX)
            break;
        if (!prepare_for_chunk(recorder))
            return false;
        uint32_t count =
            drain_gather(drain, &recorder->roster, recorder->next.start_ticks, watermark);
        if (count == 0)
            break;
        bool is_last = drain->cut_ticks == watermark;
        write_gathered(recorder, count,
                       tight || !is_last ? drain->base_ticks + ORDER_TICKS(drain->order[count - 1])
                                         : watermark);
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
    end_chunk(recorder, begin_chunk(recorder, flags, end_ticks));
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
