#include "collectord/drain/windows.h"

#include <stdlib.h>
#include <sys/param.h>

#include "collectord/drain/lanes.h"
#include "collectord/drain/merge.h"
#include "collectord/segment/cores.h"
#include "shm-layout/clock.h"

enum { MAX_KEPT_SHAPES = 16384 };
/* The workers have these to go on with, while the sequencer has one and they wait for another. */
enum { EXTRA_WINDOWS = CREW_MAX_JOBS - CONFIG_MAX_THREADS };

/* ---- What a worker does ---- */

static void read_activities(struct window *window)
{
    const struct shm_entry *names = window->gather.source->segment->names.entries;
    const struct batch *batch = &window->gather.encoder->batch;

    for (uint32_t i = 0; i < batch->shape_count; i++)
        window->activities[i] = atomic_load(&names[batch->shapes[i].name].activity);
}

static void make_window(void *job, void *merge)
{
    const uint64_t processor_ns = shm_read_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t wall_ns = shm_read_ns(CLOCK_MONOTONIC);
    struct window *window = job;
    struct gather *gather = &window->gather;
    struct encoder *encoder = gather->encoder;

    gather_window(gather);
    if (encoder->event_count) {
        const struct batch_order order = merge_lanes(
            merge, encoder->event_ticks, encoder->batch.lane_sizes, encoder->batch.lane_count);

        reduce_chunk(&window->remainder, encoder, order, gather->source->describer->kinds);
        read_activities(window);
        parcel_pack(&window->parcel, order, gather->base_ticks,
                    gather->source->segment->ns_per_tick);
    }
    window->effort.processor_ns = shm_read_ns(CLOCK_THREAD_CPUTIME_ID) - processor_ns;
    window->effort.wall_ns = shm_read_ns(CLOCK_MONOTONIC) - wall_ns;
}

/* ---- Shapes ---- */

static bool has_shapes(const struct batch *batch, const struct bytes *shapes)
{
    return batch->shape_count * sizeof *batch->shapes == shapes->size &&
           (!shapes->size || memcmp(batch->shapes, shapes->data, shapes->size) == 0);
}

static void copy_shapes(const struct batch *batch, struct bytes *shapes)
{
    shapes->size = 0;
    bytes_put(shapes, batch->shapes, batch->shape_count * sizeof *batch->shapes);
}

/* The longest list wins, so that the windows soon agree. */
static void pass_on_shapes(struct windows *windows, const struct window *window)
{
    const struct gather *gather = &window->gather;
    struct encoder *encoder = gather->encoder;
    const struct batch *batch = &encoder->batch;

    if (!has_shapes(batch, &windows->written_shapes) ||
        memcmp(windows->written_activities, window->activities, batch->shape_count) != 0) {
        memcpy(windows->written_activities, window->activities, batch->shape_count);
        encoder->has_new_shapes = true;
        copy_shapes(batch, &windows->written_shapes);
    }
    /* Unused shapes take space, which matters only in a small chunk. */
    if (encoder->event_count < gather->max_events / 8 || batch->shape_count > MAX_KEPT_SHAPES ||
        2 * encoder->used_shape_count <= batch->shape_count)
        windows_forget_shapes(windows);
    else if (batch->shape_count * sizeof *batch->shapes > windows->kept_shapes.size)
        copy_shapes(batch, &windows->kept_shapes);
}

void windows_forget_shapes(struct windows *windows)
{
    windows->kept_shapes.size = 0;
}

/* ---- The workers ---- */

static void free_slots(struct windows *windows, unsigned from)
{
    for (unsigned i = from; i < CREW_MAX_JOBS; i++) {
        if (windows->slots[i])
            parcel_free(&windows->slots[i]->parcel);
        free(windows->slots[i]);
        windows->slots[i] = NULL;
    }
}

static unsigned widest_row(const struct windows *windows)
{
    return windows->crew.size ? windows->crew.size + EXTRA_WINDOWS : 1;
}

static void staff(struct windows *windows)
{
    if (windows->staffed == windows->staffing.workers)
        return;
    windows->staffed = windows->staffing.workers;
    crew_resize(&windows->crew, windows->staffed);
    free_slots(windows, widest_row(windows));
}

static void note_work(struct windows *windows, uint64_t ticks, struct effort effort)
{
    staffing_note(&windows->staffing, shm_ticks_to_ns(windows->source.segment, ticks), effort);
}

/* ---- A row of windows ---- */

static struct cut *cut_before(struct windows *windows, uint64_t number)
{
    struct cut **cut = &windows->cuts[number % (windows->width + 1)];

    return *cut = *cut ?: cut_new(windows->source.segment->ring_count);
}

/* The roster's list may move while the workers read. */
static void copy_own_events(struct windows *windows)
{
    struct gather_source *source = &windows->source;
    const struct own_event *own = roster_waiting(windows->roster, &source->own_count);

    source->own = must_resize(source->own, (source->own_count + 1) * sizeof *own);
    if (own)
        memcpy(source->own, own, source->own_count * sizeof *own);
    windows->roster_serial = windows->roster->next_serial;
}

static void begin_row(struct windows *windows, uint64_t start_ticks, uint64_t watermark,
                      uint32_t max_events)
{
    const uint64_t bytes = drain_survey(windows->drain).bytes;
    struct gather_source *source = &windows->source;

    staff(windows);
    windows->has_row = true;
    windows->is_behind = drain_is_filled_to(windows->drain, 2);
    windows->issued = 0;
    windows->width = MIN(widest_row(windows), 1 + bytes / SHM_RECORD_HEADER_SIZE / max_events);
    source->watermark = watermark;
    copy_own_events(windows);

    struct cut *start = cut_before(windows, 0);
    for (uint32_t i = 0; i < source->segment->ring_count; i++) {
        cut_set_position(start, i, windows->drain->lanes[i].taken);
        source->written[i] = windows->drain->lanes[i].written;
    }
    cut_announce(start, (struct cut_news){.reach = CUT_FINAL, .ticks = start_ticks});
}

static void end_row(struct windows *windows)
{
    while (crew_jobs_under_way(&windows->crew))
        crew_await(&windows->crew);
    windows->has_row = false;
}

static void issue(struct windows *windows, uint32_t max_events)
{
    struct window **slot = &windows->slots[windows->issued % windows->width];

    if (!*slot) {
        *slot = must_allocate(sizeof **slot);
        parcel_init(&(*slot)->parcel);
    }
    struct gather *gather = &(*slot)->gather;
    *gather = (struct gather){.source = &windows->source,
                              .encoder = (*slot)->parcel.encoder,
                              .before = cut_before(windows, windows->issued),
                              .after = cut_before(windows, windows->issued + 1),
                              .max_events = max_events};
    if (!has_shapes(&gather->encoder->batch, &windows->kept_shapes))
        lanes_adopt_shapes(gather, (const void *)windows->kept_shapes.data,
                           windows->kept_shapes.size / sizeof(struct batch_shape));
    cut_withdraw(gather->after);
    windows->issued++;
    crew_submit(&windows->crew, *slot);
}

static struct window *await_next(struct windows *windows, uint64_t start_ticks, uint64_t watermark,
                                 uint32_t max_events)
{
    if (watermark != windows->source.watermark ||
        windows->roster->next_serial != windows->roster_serial)
        end_row(windows);
    /* The crew can change only when the row has run out. */
    const bool crew_stays = windows->staffed == windows->staffing.workers;
    const bool begins = !windows->has_row || (!crew_stays && !crew_jobs_under_way(&windows->crew));

    if (begins)
        begin_row(windows, start_ticks, watermark, max_events);
    while ((begins || crew_stays) && crew_jobs_under_way(&windows->crew) < windows->width)
        issue(windows, max_events);
    return crew_await(&windows->crew);
}

struct window *windows_take(struct windows *windows, uint64_t start_ticks, uint64_t watermark,
                            uint32_t max_events)
{
    struct window *window;

    /* The disk may have had more room when it was issued. */
    while ((window = await_next(windows, start_ticks, watermark, max_events))
               ->gather.encoder->event_count > max_events)
        end_row(windows);

    const struct gather *gather = &window->gather;
    for (uint32_t i = 0; i < windows->source.segment->ring_count; i++)
        windows->drain->lanes[i].taken = cut_position(gather->after, i);
    windows->roster->taken += gather->counts.own_events;
    if (gather->counts.has_damage) {
        const uint32_t ring = gather->counts.damaged_ring;

        end_row(windows);
        drain_give_up(windows->drain, ring, windows->drain->lanes[ring].taken,
                      "a ring holds an impossible record");
    }
    if (gather->encoder->event_count)
        pass_on_shapes(windows, window);
    window->effort.is_behind = windows->is_behind;
    /* Workers could only take turns at a single ring. */
    note_work(windows, gather->cut_ticks,
              gather->encoder->batch.lane_count > 1 ? window->effort : (struct effort){0});
    return window;
}

void windows_rest(struct windows *windows)
{
    end_row(windows);
    if (!drain_has_records(windows->drain))
        note_work(windows, windows->drain->now_ticks, (struct effort){0});
    staff(windows);
}

void windows_init(struct windows *windows, struct drain *drain, struct describer *describer,
                  struct roster *roster, unsigned threads)
{
    *windows = (struct windows){.drain = drain,
                                .roster = roster,
                                .staffing = staffing_for(threads, cores_count()),
                                .source = {.segment = &drain->session->segment,
                                           .describer = describer,
                                           .window_ticks = GATHER_MAX_WINDOW}};
    crew_init(&windows->crew, make_window, sizeof(struct merge));
    staff(windows);
}

void windows_free(struct windows *windows)
{
    crew_free(&windows->crew);
    free_slots(windows, 0);
    for (unsigned i = 0; i <= CREW_MAX_JOBS; i++)
        cut_free(windows->cuts[i]);
    free(windows->source.own);
    bytes_free(&windows->kept_shapes);
    bytes_free(&windows->written_shapes);
}
