#include "collectord/drain/gather.h"

#include <sys/param.h>

#include "collectord/drain/lanes.h"

enum { EVENTS_PER_ANNOUNCEMENT = 4096 };

enum outcome { FITS, OVERFLOWS, LOST_ITS_START };

static bool is_one_tick_wide(const struct gather *gather)
{
    return gather->cut_ticks - gather->base_ticks == 1;
}

static void announce(struct gather *gather, uint32_t reach)
{
    /* See gather_what_fits() for how such a cut may still move. */
    if (reach != CUT_FINAL && is_one_tick_wide(gather))
        return;
    cut_announce(gather->after, (struct cut_news){.reach = reach,
                                                  .first_ring = gather->first_ring,
                                                  .ticks = gather->cut_ticks,
                                                  .own_events = gather->heard.own_events +
                                                                gather->counts.own_events});
}

static void empty(struct gather *gather)
{
    encoder_reset(gather->encoder, gather->kept_shapes);
    gather->counts = (struct gather_counts){0};
    gather->full_at = 0;
}

static void take_nothing_from(struct gather *gather, uint32_t ring)
{
    cut_set_position(gather->after, ring, cut_position(gather->before, ring));
}

/* The fullest ring goes first: if it alone fills the chunk, the cut moves and nothing is redone. */
static enum outcome try_to_gather(struct gather *gather)
{
    const uint32_t ring_count = gather->source->segment->ring_count;
    const struct encoder *encoder = gather->encoder;
    uint32_t announced_events = 0;

    empty(gather);
    gather->event_limit = gather->max_events - gather->max_events / 16;
    lanes_add_ring(gather, gather->first_ring);
    if (gather->full_at > gather->base_ticks) {
        gather->cut_ticks = gather->full_at;
        gather->full_at = 0;
    }
    gather->event_limit = gather->max_events;
    for (uint32_t ring = 0; ring < ring_count; ring++) {
        if (gather->full_at && !is_one_tick_wide(gather))
            return OVERFLOWS;
        if (encoder->event_count - announced_events >=
            EVENTS_PER_ANNOUNCEMENT * gather->max_events / FORMAT_MAX_EVENTS) {
            announce(gather, ring + 1);
            announced_events = encoder->event_count;
        }
        if (ring == gather->first_ring)
            continue;
        if (!cut_await(gather->before, &gather->heard, ring + 2))
            return LOST_ITS_START;
        if (gather->full_at || cut_position(gather->before, ring) == gather->source->written[ring])
            take_nothing_from(gather, ring);
        else
            lanes_add_ring(gather, ring);
    }
    if (!cut_await(gather->before, &gather->heard, CUT_FINAL))
        return LOST_ITS_START;
    if (!gather->full_at)
        lanes_add_own(gather);
    return gather->full_at ? OVERFLOWS : FITS;
}

static void suggest_window(struct gather *gather, uint64_t ticks)
{
    atomic_store_explicit(&gather->source->window_ticks, ticks, memory_order_relaxed);
}

static bool gather_what_fits(struct gather *gather)
{
    const uint64_t base = gather->base_ticks;
    enum outcome outcome;

    while ((outcome = try_to_gather(gather)) == OVERFLOWS) {
        /* More records of one time than a chunk holds: the rest go in the next. */
        if (is_one_tick_wide(gather)) {
            gather->cut_ticks = base;
            break;
        }
        uint64_t half = base + (gather->cut_ticks - base) / 2;
        gather->cut_ticks = MAX(MIN(half, gather->full_at), base + 1);
        suggest_window(gather, gather->cut_ticks - base);
        cut_withdraw(gather->after);
    }
    return outcome != LOST_ITS_START;
}

/* Much of the work is for each chunk, so they should be full. But a window that overflows is made
 * twice, so only a steady stream gets near the limit. */
static double next_aim(struct gather_source *source, double fullness)
{
    enum { LEAST_PERCENT = 80, MOST_PERCENT = 96, STEP_PERCENT = 2, STEADY_PERCENT = 3 };
    const unsigned aim =
        atomic_load_explicit(&source->aim_percent, memory_order_relaxed) ?: LEAST_PERCENT;
    const double error = 100 * fullness - aim;
    const bool is_steady = error < STEADY_PERCENT && error > -4 * STEADY_PERCENT;
    const unsigned next = is_steady ? MIN(aim + STEP_PERCENT, MOST_PERCENT) : LEAST_PERCENT;

    atomic_store_explicit(&source->aim_percent, next, memory_order_relaxed);
    return next / 100.0;
}

static void adjust_window(struct gather *gather)
{
    const struct encoder *encoder = gather->encoder;
    const double by_events = (double)encoder->event_count / gather->max_events;
    const double by_words = (double)gather->counts.words / MAX_WORDS;
    const double by_text = (double)encoder->text.size / TEXT_PER_EVENT / gather->max_events;
    const double fullness = MAX(by_events, MAX(by_words, by_text));
    const double aim = next_aim(gather->source, fullness);
    const double growth = fullness > aim / 4 ? aim / fullness : 4;
    const double window = (double)(gather->cut_ticks - gather->base_ticks) * growth + 1;

    suggest_window(gather,
                   window < (double)GATHER_MAX_WINDOW ? (uint64_t)window : GATHER_MAX_WINDOW);
}

/* After a final cut, the window can skip a silence and start with the fullest ring. Returns whether
 * all that is left fits in it. */
static bool survey(struct gather *gather)
{
    const struct gather_source *source = gather->source;
    const size_t next_own = gather->heard.own_events;
    uint64_t oldest = next_own < source->own_count ? source->own[next_own].ticks : UINT64_MAX;
    uint64_t total = 0, most = 0;

    for (uint32_t ring = 0; ring < source->segment->ring_count; ring++) {
        const uint64_t position = cut_position(gather->before, ring);
        const uint64_t bytes = source->written[ring] - position;

        if (!bytes)
            continue;
        const struct shm_ring_view *view = &source->segment->rings[ring];
        const uint64_t ticks =
            SHM_ONCE(*(const uint64_t *)(const void *)(view->data + (position & view->mask)));
        oldest = MIN(oldest, ticks);
        total += bytes;
        if (bytes > most) {
            most = bytes;
            gather->first_ring = ring;
        }
    }
    gather->base_ticks = MAX(gather->base_ticks, oldest);
    return total <= SHM_RECORD_HEADER_SIZE * gather->max_events;
}

/* Returns false if the window before has had to start again, so that this one must too. */
static bool gather_after_news(struct gather *gather)
{
    struct gather_source *source = gather->source;

    gather->heard = cut_await_news(gather->before);
    gather->base_ticks = gather->heard.ticks;
    gather->first_ring = gather->heard.first_ring;
    const bool fits = gather->heard.reach == CUT_FINAL && survey(gather);
    if (gather->base_ticks >= source->watermark) {
        if (!cut_await(gather->before, &gather->heard, CUT_FINAL))
            return false;
        empty(gather);
        gather->base_ticks = gather->cut_ticks = source->watermark;
        for (uint32_t ring = 0; ring < source->segment->ring_count; ring++)
            take_nothing_from(gather, ring);
        return true;
    }
    const uint64_t window = fits
                                ? GATHER_MAX_WINDOW
                                : atomic_load_explicit(&source->window_ticks, memory_order_relaxed);
    gather->cut_ticks = gather->base_ticks + MIN(source->watermark - gather->base_ticks, window);
    return gather_what_fits(gather);
}

void gather_window(struct gather *gather)
{
    gather->kept_shapes = gather->encoder->batch.shape_count;
    while (!gather_after_news(gather))
        cut_withdraw(gather->after);
    if (gather->cut_ticks < gather->source->watermark)
        adjust_window(gather);
    announce(gather, CUT_FINAL);
}
