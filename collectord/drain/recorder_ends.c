/* Opens a recorder where its stream stopped, and closes it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "collectord/drain/follow.h"
#include "collectord/drain/recorder.h"
#include "collectord/say.h"
#include "collectord/segment/geometry.h"
#include "shm-layout/clock.h"

/* Bytes in the rings that a run may still write at the reserve, as it ends. */
#define LAST_BACKLOG (32 << 10)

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

struct recorder *recorder_open(struct session *session, const struct config *config, int place,
                               const char *directory)
{
    if (place < 0)
        return NULL;

    struct recorder *recorder = must_allocate(sizeof *recorder);
    struct rlimit limit;

    recorder->session = session;
    recorder->config = config;
    recorder->space.rule = config->output.keep_free;
    recorder->rotate_size = config->output.rotate_size;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur / 2 < recorder->rotate_size) {
        recorder->rotate_size = limit.rlim_cur / 2;
        say("the file size limit (ulimit -f) is %s: starting a new file every %s",
            units_size(limit.rlim_cur).text, units_size(recorder->rotate_size).text);
    }
    if (store_lock(&recorder->store, place, directory) && take_up(recorder))
        return recorder;
    recorder_free(recorder);
    return NULL;
}

static void describe_stream(struct recorder *recorder)
{
    const struct shm_segment *segment = &recorder->session->segment;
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
    atomic_store(&recorder->session->segment.header->released, header->sequence);
    for (uint32_t i = 0; i < recorder->session->segment.ring_count; i++) {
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
    uint64_t oldest = drain_survey(&recorder->drain).oldest_ticks, now = recorder->drain.now_ticks;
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
    header->segment_id = recorder->session->segment.id;
    timebase->offset_ns = recorder->status.monotonic_offset_ns = header->start_ns - monotonic;
    atomic_store(&recorder->session->segment.header->released, header->sequence);
}

static void find_place(struct recorder *recorder)
{
    const struct shm_segment *segment = &recorder->session->segment;
    struct chunk_header *header = &recorder->next;
    struct status *status = &recorder->status;
    bool continues = header->size && header->segment_id == segment->id &&
                     status->ring_count == segment->ring_count;

    drain_init(&recorder->drain, recorder->session);
    gather_init(&recorder->gather, &recorder->drain, &recorder->describer, &recorder->roster,
                FORMAT_MAX_EVENTS);
    roster_init(&recorder->roster, recorder->session, &recorder->stacks);
    recorder->sealed = header->released = header->sequence += header->size != 0;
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

static void notice(void *recorder, const char *text)
{
    recorder_notice(recorder, text);
}

bool recorder_start(struct recorder *recorder)
{
    struct shm_segment *segment = &recorder->session->segment;

    packers_start(&recorder->packers, recorder->config->output.compression_threads);
    writer_init(&recorder->writer, !recorder->config->output.force_pwrite);
    timebase_init(&recorder->timebase, segment);
    describer_init(&recorder->describer, recorder->session);
    naming_init(&recorder->naming, segment, notice, recorder);
    for (int i = 0; i < WRITER_DEPTH; i++)
        recorder->jobs[i].positions = must_allocate(segment->ring_count * sizeof(uint64_t));
    describe_stream(recorder);
    find_place(recorder);
    atomic_store(&segment->header->stalled_at, 0);
    atomic_store(&segment->header->awaited, 0);
    recorder->file_is_new = recorder->store.end == 0;
    recorder->started_ns = shm_read_ns(CLOCK_MONOTONIC);
    recorder_write_key(recorder);

    bool is_written = recorder_settle(recorder, 0);
    recorder_publish_place(recorder);
    recorder_retain(recorder);
    recorder_has_room(recorder);
    return is_written;
}

/* Goes back to the last chunk that was written, and says there how much is missing. */
static void close_with_events_stranded(struct recorder *recorder)
{
    struct store *store = &recorder->store;
    const int error = recorder->write_error;
    char text[200];

    recorder_seal(recorder, true);
    while (recorder->writer.in_flight)
        writer_reap(&recorder->writer, true);
    stacks_clear(&recorder->stacks);
    free(recorder->status.rings);
    recorder->status = (struct status){0};
    roster_free(&recorder->roster);
    recorder->roster = (struct roster){0};
    gather_free(&recorder->gather);
    close(store->fd);
    store->fd = -1;

    struct trace_totals totals_at_start = recorder->totals_at_start;
    bool resumed = take_up(recorder);
    recorder->totals_at_start = totals_at_start;
    find_place(recorder);
    drain_look(&recorder->drain);
    store_spend_spare(store);
    recorder->retry_at_ns = 0;
    if (resumed && store->end == 0)
        recorder_write_key(recorder);
    snprintf(text, sizeof text, "the run has ended while recording was stopped: %s",
             error == SHM_AT_RESERVE ? "only the reserve was left" : strerror(error));
    if (resumed)
        recorder_notice_at_once(recorder, text);
    recorder->status.stranded =
        drain_count_left(&recorder->drain) + roster_unreported_drops(&recorder->roster);
    if (!resumed)
        return;
    if (!recorder_write_empty(recorder, CHUNK_CLOSED, 0))
        store_cut(store, recorder->jobs[recorder->next.released % WRITER_DEPTH].write.offset);
}

bool recorder_finish(struct recorder *recorder)
{
    recorder->retry_at_ns = recorder->space.look_at_ns = 0;
    recorder_follow_folder(recorder, true);
    drain_look(&recorder->drain);
    recorder->may_overdraw = drain_survey(&recorder->drain).bytes <= LAST_BACKLOG;
    /* Twice: the first may have had a backlog of its own events, and so not swept for losses. */
    bool drained = recorder_drain(recorder, 0) && recorder_survey(recorder, 0) &&
                   recorder_follow_folder(recorder, true) && recorder_drain(recorder, 0) &&
                   recorder_write_empty(recorder, CHUNK_CLOSED, 0);

    if (!drained)
        close_with_events_stranded(recorder);
    return store_sync(&recorder->store) && drained;
}

void recorder_free(struct recorder *recorder)
{
    packers_stop(&recorder->packers);
    while (recorder->writer.in_flight)
        writer_reap(&recorder->writer, true);
    writer_free(&recorder->writer);
    store_close(&recorder->store);
    describer_forget(&recorder->describer);
    naming_free(&recorder->naming);
    roster_free(&recorder->roster);
    gather_free(&recorder->gather);
    stacks_clear(&recorder->stacks);
    for (int i = 0; i < WRITER_DEPTH; i++) {
        bytes_free(&recorder->jobs[i].write.data);
        free(recorder->jobs[i].positions);
    }
    free(recorder->status.rings);
    free(recorder->facts.rings);
    free(recorder);
}
