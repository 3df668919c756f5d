/* Joins the rings to their stream where it stopped, answers the writer's calls, and closes. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "collectord/drain/recorder.h"
#include "collectord/say.h"
#include "collectord/segment/clock.h"
#include "collectord/segment/geometry.h"
#include "shm-layout/clock.h"

/* Bytes in the rings that a run may still write at the reserve, as it ends. */
#define LAST_BACKLOG (32 << 10)

/* ---- What the writer calls ---- */

static void describe(void *context, struct description *description)
{
    describer_describe(&((struct recorder *)context)->describer, description);
}

static void pass_on_news(void *recorder, enum writer_news news, const char *text)
{
    if (news == WRITER_LAST_NOTICE)
        recorder_notice_at_once(recorder, text);
    else if (news == WRITER_NOTICE)
        recorder_notice(recorder, text);
    else
        say("%s", text);
}

static void note_positions(void *context, struct bytes columns[COLUMN_COUNT])
{
    struct recorder *recorder = context;
    const struct chunk_header *header = &recorder->stream.next;
    struct status *status = &recorder->stream.status;
    const uint64_t now = MAX(recorder->drain.now_ticks, header->end_ticks);

    (void)columns;
    for (size_t i = 0; i < status->ring_count; i++) {
        const struct lane *lane = &recorder->drain.lanes[i];

        recorder->taken[header->sequence % QUEUE_DEPTH].positions[i] = lane->taken;
        status->rings[i] =
            (struct ring_status){lane->taken, lane->written - lane->released, lane->peak_fill};
    }
    recorder->taken[header->sequence % QUEUE_DEPTH].own_events =
        header->event_count ? recorder->own_events : 0;
    status->lag_ns = shm_ticks_to_ns(&recorder->session->segment, now - header->end_ticks);
}

static void release(void *context, uint64_t sequence)
{
    struct recorder *recorder = context;
    struct shm_segment *segment = &recorder->session->segment;
    const struct taken *taken = &recorder->taken[sequence % QUEUE_DEPTH];

    /* First: a restart may cut only chunks whose records are all still in the rings. */
    atomic_store(&segment->header->released, sequence + 1);
    for (uint32_t i = 0; i < segment->ring_count; i++)
        drain_release(&recorder->drain, i, taken->positions[i]);
    drain_wake_waiters(&recorder->drain, true);
    roster_release(&recorder->roster, taken->own_events);
}

static void publish(void *context)
{
    struct recorder *recorder = context;
    struct shm_segment *segment = &recorder->session->segment;
    const int error = recorder->stream.error;
    const bool lacks_room = error == WRITER_AT_RESERVE || error == ENOSPC || error == EDQUOT;

    /* Room will not come within any wait that a program should bear. */
    if (lacks_room != recorder->lacks_room) {
        recorder->lacks_room = lacks_room;
        segment->header->settings.drop_when_full =
            lacks_room || recorder->config->rings.drop_when_full;
        if (lacks_room)
            session_wake_all(recorder->session);
    }
    atomic_store(&segment->header->write_error, recorder_error(recorder));
    segment->header->folder_inode = place_inode(writer_place(recorder->writer));
    strcpy(segment->header->directory, recorder->stream.directory);
}

/* ---- Opening ---- */

static void describe_rings(const struct shm_segment *segment, struct stream_facts *facts)
{
    facts->ring_count = segment->ring_count;
    ARRAY_REACH(facts->rings, facts->ring_capacity, facts->ring_count);
    for (uint32_t i = 0; i < segment->ring_count; i++) {
        bool is_spare = i >= segment->geometry.core_count;

        facts->rings[i] = (struct trace_ring){.cpu = is_spare ? -1 : (int32_t)i,
                                              .node = is_spare ? -1 : geometry_node_of(i),
                                              .size = segment->rings[i].mask + 1};
    }
}

static struct writer_backlog backlog_of(const struct shm_segment *segment)
{
    return (struct writer_backlog){segment->id, atomic_load(&segment->header->released)};
}

struct recorder *recorder_open(struct session *session, const struct config *config, int place,
                               const char *directory)
{
    struct recorder *recorder = must_allocate(sizeof *recorder);
    const struct writer_backlog backlog = backlog_of(&session->segment);
    const struct writer_client client = {.program = "collectord",
                                         .suffix = RECORDER_SUFFIX,
                                         .context = recorder,
                                         .describe = describe,
                                         .on_news = pass_on_news,
                                         .on_chunk = note_positions,
                                         .on_written = release,
                                         .on_change = publish};
    char error[TRACE_ERROR_SIZE];

    recorder->session = session;
    recorder->config = config;
    strcpy(recorder->stream.directory, directory);
    strcpy(recorder->stream.facts.session, session->name);
    strcpy(recorder->stream.facts.idle_loops, config->idle_loops);
    describe_rings(&session->segment, &recorder->stream.facts);
    recorder->stream.reads_wall_clock = true;
    recorder->writer =
        writer_open(place, &recorder->stream, &config->output, &client, &backlog, error);
    if (!recorder->writer) {
        say("%s", error);
        free(recorder);
        return NULL;
    }
    recorder->totals_at_start = recorder->stream.status.totals;
    return recorder;
}

/* The file, not the segment, says how far the rings have been taken. */
static void continue_rings(struct recorder *recorder)
{
    for (uint32_t i = 0; i < recorder->session->segment.ring_count; i++) {
        struct lane *lane = &recorder->drain.lanes[i];
        const struct ring_status *ring = &recorder->stream.status.rings[i];

        /* Unless released chunks have since been damaged or deleted. */
        if ((int64_t)(ring->position - lane->released) > 0)
            drain_release(&recorder->drain, i, ring->position);
        lane->taken = lane->written = lane->released;
        lane->peak_fill = ring->peak_fill;
    }
}

static void begin_draining(struct recorder *recorder)
{
    drain_init(&recorder->drain, recorder->session);
    windows_init(&recorder->windows, &recorder->drain, &recorder->describer, &recorder->roster,
                 config_threads(recorder->config));
    roster_init(&recorder->roster, recorder->session, &recorder->stream.stacks);
}

static bool join_stream(struct recorder *recorder)
{
    struct shm_segment *segment = &recorder->session->segment;
    struct status *status = &recorder->stream.status;

    atomic_store(&segment->header->released, recorder->stream.next.sequence);
    ARRAY_REACH(status->rings, status->ring_capacity, segment->ring_count);
    if (writer_continues(recorder->writer)) {
        continue_rings(recorder);
        return writer_start(recorder->writer, 0);
    }
    drain_look(&recorder->drain);
    const uint64_t oldest = drain_survey(&recorder->drain).oldest_ticks;
    return writer_start(recorder->writer, MIN(oldest, recorder->drain.now_ticks));
}

static void notice(void *recorder, const char *text)
{
    recorder_notice(recorder, text);
}

bool recorder_start(struct recorder *recorder)
{
    struct shm_segment *segment = &recorder->session->segment;
    const bool has_counter = segment->geometry.clock == SHM_CLOCK_COUNTER;

    if (has_counter)
        strcpy(recorder->stream.facts.clock, SHM_COUNTER_NAME);
    timebase_init(&recorder->stream.timebase, clock_take_sample(segment, 10), segment->ns_per_tick,
                  has_counter);
    describer_init(&recorder->describer, recorder->session);
    naming_init(&recorder->naming, segment, notice, recorder);
    for (int i = 0; i < QUEUE_DEPTH; i++)
        recorder->taken[i].positions = must_allocate(segment->ring_count * sizeof(uint64_t));
    begin_draining(recorder);
    atomic_store(&segment->header->stalled_at, 0);
    atomic_store(&segment->header->awaited, 0);
    return join_stream(recorder);
}

/* ---- Closing ---- */

/* Goes back to the last chunk that was written, and says there how much is missing. */
static void close_with_events_stranded(struct recorder *recorder)
{
    const struct writer_backlog backlog = backlog_of(&recorder->session->segment);
    const int error = recorder->stream.error;
    const bool is_rewound = writer_rewind(recorder->writer, &backlog);
    char text[200];

    roster_free(&recorder->roster);
    recorder->roster = (struct roster){0};
    windows_free(&recorder->windows);
    begin_draining(recorder);
    if (is_rewound)
        join_stream(recorder);
    drain_look(&recorder->drain);
    snprintf(text, sizeof text, "the run has ended while recording was stopped: %s",
             error == WRITER_AT_RESERVE ? "only the reserve was left" : strerror(error));
    if (is_rewound)
        recorder_notice_at_once(recorder, text);
    recorder->stream.status.stranded =
        drain_count_left(&recorder->drain) + roster_unreported_drops(&recorder->roster);
    if (is_rewound)
        writer_write_empty(recorder->writer, CHUNK_CLOSED, 0);
}

bool recorder_finish(struct recorder *recorder)
{
    struct writer *writer = recorder->writer;

    drain_look(&recorder->drain);
    writer_hurry(writer, drain_survey(&recorder->drain).bytes <= LAST_BACKLOG);
    writer_follow_folder(writer, true);
    /* Twice: the first may have had a backlog of its own events, and so not swept for losses. */
    bool drained = recorder_drain(recorder, 0) && recorder_survey(recorder, 0) &&
                   writer_follow_folder(writer, true) && recorder_drain(recorder, 0) &&
                   writer_write_empty(writer, CHUNK_CLOSED, 0);

    if (!drained)
        close_with_events_stranded(recorder);
    return writer_sync(writer) && drained;
}

void recorder_free(struct recorder *recorder)
{
    writer_free(recorder->writer);
    describer_forget(&recorder->describer);
    naming_free(&recorder->naming);
    roster_free(&recorder->roster);
    windows_free(&recorder->windows);
    for (int i = 0; i < QUEUE_DEPTH; i++)
        free(recorder->taken[i].positions);
    free(recorder);
}
