#include "collectord/recorder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "collectord/geometry.h"
#include "collectord/say.h"
#include "collectord/track.h"
#include "libtrace/snapshot.h"
#include "shm-layout/clock.h"

#define RETRY_NS 200000000ull
#define URGENT_LAG_NS 20000ull
/* A seek decodes at most about this many events, or this long a stretch of a slow trace. */
#define KEY_EVERY_EVENTS (1u << 18)
#define KEY_EVERY_NS 10000000000ull
#define MIN_CHUNK_EVENTS 64

static struct shm_segment *segment_of(const struct recorder *recorder)
{
    return &recorder->session->segment;
}

/* ---- Finishing writes ---- */

static void release(struct recorder *recorder, const struct job *job)
{
    struct shm_segment *segment = segment_of(recorder);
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
    atomic_store(&segment_of(recorder)->header->write_error, error);
}

/* Releases in order what has been written, and waits until at most `allowed` chunks are not. */
static bool settle(struct recorder *recorder, uint64_t allowed)
{
    for (bool wait = false; recorder->next.released < recorder->next.sequence; wait = true) {
        struct job *job = &recorder->jobs[recorder->next.released % WRITER_DEPTH];

        writer_reap(&recorder->writer, wait && job->write.in_flight);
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
        if (!job->write.in_flight && recorder->next.sequence - recorder->next.released <= allowed &&
            recorder->jobs[recorder->next.released % WRITER_DEPTH].write.in_flight)
            return true;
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
                         ? shm_ticks_to_ns(segment_of(recorder), now - header->end_ticks)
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

static void write_key_chunk(struct recorder *recorder)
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
    if (!settle(recorder, 0) || !store_rotate(&recorder->store))
        return false;
    write_key_chunk(recorder);
    recorder->file_is_new = true;
    return settle(recorder, 0);
}

/* Afterwards there is a free job, and the file and the snapshot are fit for another chunk. */
static bool prepare_for_chunk(struct recorder *recorder)
{
    if (!settle(recorder, WRITER_DEPTH - 1))
        return false;
    if (!recorder->file_is_new &&
        recorder->store.end + 2 * recorder->recent_chunk_size > recorder->rotate_size &&
        shm_read_ns(CLOCK_MONOTONIC) >= recorder->rotate_retry_at_ns && !recorder_rotate(recorder))
        recorder->rotate_retry_at_ns = shm_read_ns(CLOCK_MONOTONIC) + 25 * RETRY_NS;
    if (!recorder->write_error && key_is_due(recorder) && settle(recorder, WRITER_DEPTH - 1))
        write_key_chunk(recorder);
    return settle(recorder, WRITER_DEPTH - 1);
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
    return settle(recorder, 0);
}

bool recorder_drain(struct recorder *recorder, uint64_t lag_ns)
{
    return drain_to(recorder, look(recorder, lag_ns), false);
}

bool recorder_survey(struct recorder *recorder, uint64_t lag_ns)
{
    if (!settle(recorder, 0))
        return false;
    roster_scan(&recorder->roster);
    if (!recorder->roster.unburied)
        return recorder_drain(recorder, lag_ns);
    /* A death has no time of its own, and may be long past. The last event is the best guess. */
    if (!drain_to(recorder, look(recorder, 0), true))
        return false;
    roster_bury(&recorder->roster, recorder->next.start_ticks);
    return drain_to(recorder, look(recorder, 0), true);
}

static bool write_empty_chunk(struct recorder *recorder, uint32_t flags, uint64_t end_ticks)
{
    if (!settle(recorder, 0))
        return false;
    end_chunk(recorder, begin_chunk(recorder, flags, end_ticks));
    return settle(recorder, 0);
}

bool recorder_heartbeat(struct recorder *recorder, uint64_t lag_ns)
{
    uint64_t watermark = look(recorder, lag_ns);

    if (!drain_to(recorder, watermark, false) || !prepare_for_chunk(recorder))
        return false;
    recorder->file_is_new = false;
    return recorder->next.start_ticks >= watermark || write_empty_chunk(recorder, 0, watermark);
}

struct own_event *recorder_add(struct recorder *recorder, enum shm_kind kind)
{
    return roster_add(&recorder->roster, shm_ticks(segment_of(recorder)), kind);
}

void recorder_notice(struct recorder *recorder, const char *text)
{
    say("%s", text);
    recorder_add(recorder, SHM_KIND_NOTICE)->text = must_copy(text);
}

/* ---- Starting and stopping ---- */

static bool take_up(struct recorder *recorder)
{
    struct resumption resumption;

    if (!resume_stream(&recorder->store, recorder->session, &resumption))
        return false;
    recorder->next = resumption.last;
    recorder->status = resumption.status;
    recorder->stacks = resumption.stacks;
    recorder->totals_at_start = recorder->status.totals;
    track_losses(&recorder->stacks, &recorder->status);
    return true;
}

struct recorder *recorder_open(struct session *session, const struct config *config,
                               const char *directory)
{
    struct recorder *recorder = must_allocate(sizeof *recorder);
    struct rlimit limit;

    recorder->session = session;
    recorder->config = config;
    recorder->rotate_size = config->output.rotate_size;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur / 2 < recorder->rotate_size) {
        recorder->rotate_size = limit.rlim_cur / 2;
        say("the file size limit (ulimit -f) is %s: starting a new file every %s",
            units_size(limit.rlim_cur).text, units_size(recorder->rotate_size).text);
    }
    if (store_lock(&recorder->store, directory) && take_up(recorder))
        return recorder;
    recorder_free(recorder);
    return NULL;
}

static void describe_stream(struct recorder *recorder)
{
    const struct shm_segment *segment = segment_of(recorder);
    struct stream_facts *facts = &recorder->facts;

    folder_host_name(facts->host);
    strcpy(facts->session, recorder->session->name);
    strcpy(facts->clock,
           segment->geometry.clock == SHM_CLOCK_COUNTER ? SHM_COUNTER_NAME : "monotonic");
    strcpy(facts->writer, recorder->writer.has_ring ? "io_uring" : "pwrite");
    facts->ring_count = segment->ring_count;
    ARRAY_REACH(facts->rings, facts->ring_capacity, facts->ring_count);
    for (uint32_t i = 0; i < segment->ring_count; i++) {
        bool is_spare = i >= segment->geometry.core_count;

        facts->rings[i] = (struct trace_ring){.cpu = is_spare ? -1 : (int32_t)i,
                                              .node = is_spare ? -1 : geometry_node_of(i),
                                              .size = segment->rings[i].mask + 1};
    }
}

/* The file, not the segment, says how far the rings have been taken. */
static void continue_segment(struct recorder *recorder)
{
    struct chunk_header *header = &recorder->next;

    header->start_ns = chunk_end_ns(header);
    header->start_ticks = header->end_ticks;
    recorder->timebase.offset_ns = recorder->status.monotonic_offset_ns;
    atomic_store(&segment_of(recorder)->header->released, header->sequence);
    for (uint32_t i = 0; i < segment_of(recorder)->ring_count; i++) {
        struct lane *lane = &recorder->drain.lanes[i];
        uint64_t position = recorder->status.rings[i].position;

        /* Unless released chunks have since been damaged or deleted. */
        if ((int64_t)(position - lane->released) > 0)
            drain_release(&recorder->drain, i, position);
        lane->taken = lane->reached = lane->written = lane->released;
        lane->peak_fill = recorder->status.rings[i].peak_fill;
    }
}

static void begin_segment(struct recorder *recorder)
{
    struct chunk_header *header = &recorder->next;
    struct timebase *timebase = &recorder->timebase;

    drain_look(&recorder->drain);
    uint64_t oldest = drain_oldest(&recorder->drain), now = recorder->drain.now_ticks;
    uint64_t start = oldest < now ? oldest : now;
    int64_t monotonic = timebase_monotonic_at(timebase, start);
    int64_t realtime =
        monotonic + (int64_t)(shm_read_ns(CLOCK_REALTIME) - shm_read_ns(CLOCK_MONOTONIC));
    int64_t end_ns = header->size ? chunk_end_ns(header) : 0;

    if (!header->size)
        header->origin_ns = realtime > 0 ? realtime : 0;
    header->start_ns =
        realtime - header->origin_ns > end_ns ? realtime - header->origin_ns : end_ns;
    header->start_ticks = start;
    header->segment_id = segment_of(recorder)->id;
    timebase->offset_ns = recorder->status.monotonic_offset_ns = header->start_ns - monotonic;
    atomic_store(&segment_of(recorder)->header->released, header->sequence);
}

static void find_place(struct recorder *recorder)
{
    const struct shm_segment *segment = segment_of(recorder);
    struct chunk_header *header = &recorder->next;
    struct status *status = &recorder->status;
    bool continues = header->size && header->segment_id == segment->id &&
                     status->ring_count == segment->ring_count;
    uint64_t max_events = recorder->rotate_size / 32;

    max_events = max_events < MIN_CHUNK_EVENTS    ? MIN_CHUNK_EVENTS
                 : max_events > FORMAT_MAX_EVENTS ? FORMAT_MAX_EVENTS
                                                  : max_events;
    drain_init(&recorder->drain, recorder->session, &recorder->describer, max_events);
    roster_init(&recorder->roster, recorder->session, &recorder->stacks);
    header->released = header->sequence += header->size != 0;
    if (continues)
        continue_segment(recorder);
    else
        begin_segment(recorder);
    /* What a lost segment still held stays lost; this one's is about to be written. */
    status->totals.dropped += continues ? 0 : status->stranded;
    status->stranded = 0;
    status->program_ns_per_tick = segment->ns_per_tick;
    status->ring_count = segment->ring_count;
    ARRAY_REACH(status->rings, status->ring_capacity, status->ring_count);
}

bool recorder_start(struct recorder *recorder)
{
    struct shm_segment *segment = segment_of(recorder);

    recorder->compressor = chunk_new_compressor();
    writer_init(&recorder->writer, !recorder->config->output.force_pwrite);
    timebase_init(&recorder->timebase, segment);
    describer_init(&recorder->describer, recorder->session);
    for (int i = 0; i < WRITER_DEPTH; i++)
        recorder->jobs[i].positions = must_allocate(segment->ring_count * sizeof(uint64_t));
    describe_stream(recorder);
    find_place(recorder);
    atomic_store(&segment->header->stalled_at, 0);
    write_key_chunk(recorder);
    recorder->file_is_new = recorder->next.offset == 0;
    return settle(recorder, 0);
}

/* Goes back to the last chunk that was written, and says there how much is missing. */
static void close_with_events_stranded(struct recorder *recorder)
{
    struct store *store = &recorder->store;

    while (recorder->writer.in_flight)
        writer_reap(&recorder->writer, true);
    stacks_clear(&recorder->stacks);
    free(recorder->status.rings);
    recorder->status = (struct status){0};
    roster_free(&recorder->roster);
    recorder->roster = (struct roster){0};
    drain_free(&recorder->drain);
    close(store->fd);
    store->fd = -1;

    struct trace_totals totals_at_start = recorder->totals_at_start;
    bool resumed = take_up(recorder);
    recorder->totals_at_start = totals_at_start;
    find_place(recorder);
    drain_look(&recorder->drain);
    recorder->status.stranded =
        drain_count_left(&recorder->drain) + roster_unreported_drops(&recorder->roster);
    store_spend_reserve(store);
    recorder->retry_at_ns = 0;
    if (!resumed)
        return;
    if (store->end == 0)
        write_key_chunk(recorder);
    if (!write_empty_chunk(recorder, CHUNK_CLOSED, 0))
        store_cut(store, recorder->jobs[recorder->next.released % WRITER_DEPTH].write.offset);
}

bool recorder_finish(struct recorder *recorder)
{
    recorder->retry_at_ns = 0;
    /* Twice: the first may have had a backlog of its own events, and so not swept for losses. */
    bool drained = recorder_drain(recorder, 0) && recorder_survey(recorder, 0) &&
                   write_empty_chunk(recorder, CHUNK_CLOSED, 0);

    if (!drained)
        close_with_events_stranded(recorder);
    return store_close(&recorder->store) && drained;
}

void recorder_free(struct recorder *recorder)
{
    while (recorder->writer.in_flight)
        writer_reap(&recorder->writer, true);
    writer_free(&recorder->writer);
    store_close(&recorder->store);
    describer_forget_kinds(&recorder->describer);
    roster_free(&recorder->roster);
    drain_free(&recorder->drain);
    stacks_clear(&recorder->stacks);
    ZSTD_freeCCtx(recorder->compressor);
    bytes_free(&recorder->column);
    for (int i = 0; i < WRITER_DEPTH; i++) {
        bytes_free(&recorder->jobs[i].write.data);
        free(recorder->jobs[i].positions);
    }
    free(recorder->status.rings);
    free(recorder->facts.rings);
    free(recorder);
}
