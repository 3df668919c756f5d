#include "collectord/drain.h"

#include <stdlib.h>

#include "collectord/merge.h"
#include "shm-layout/clock.h"

#define MAX_WINDOW ((uint64_t)UINT32_MAX)
#define MAX_SKEW_NS 2000000000ull /* A record further in the future is damage. */
#define MAX_WAKE_BATCH 4096

/* A shape's key is a record's tag without the thread, so a match vouches for the length too. */
#define KEY_IN_USE (1ull << 48)
#define KEY_HAS_TEXT (1ull << 49)

void drain_init(struct drain *drain, struct session *session, struct describer *describer,
                uint32_t max_events)
{
    const struct shm_segment *segment = &session->segment;

    drain->session = session;
    drain->describer = describer;
    drain->window_ticks = MAX_WINDOW;
    drain->max_events = max_events;
    drain->keys = must_allocate(FORMAT_MAX_EVENTS * sizeof *drain->keys);
    drain->spare_keys = must_allocate(FORMAT_MAX_EVENTS * sizeof *drain->keys);
    encoder_init(&drain->encoder);
    for (uint32_t i = 0; i < segment->ring_count; i++) {
        uint64_t position = atomic_load(&segment->rings[i].ring->read_pos);

        drain->lanes[i] = (struct lane){position, position, position, position, 0, 1, false};
    }
}

void drain_free(struct drain *drain)
{
    free(drain->keys);
    free(drain->spare_keys);
    encoder_free(&drain->encoder);
}

static void give_up_lane(struct drain *drain, struct lane *lane, uint64_t end, const char *damage)
{
    session_note_damage(drain->session, damage);
    lane->is_damaged = true;
    lane->written = end;
}

void drain_look(struct drain *drain)
{
    const struct shm_segment *segment = &drain->session->segment;

    drain->now_ticks = shm_ticks(segment);
    shm_order_clock();
    for (uint32_t i = 0; i < segment->ring_count; i++) {
        struct lane *lane = &drain->lanes[i];
        /* [publish] Pairs with libproducer/rseq.h and write_claimed() in libproducer/ring.c. */
        uint64_t written =
            atomic_load_explicit(&segment->rings[i].ring->write_pos, memory_order_acquire);
        uint64_t fill = written - lane->released;

        if (lane->is_damaged)
            continue;
        if (fill > segment->rings[i].mask + 1 || fill < lane->written - lane->released ||
            (written | lane->taken) % 8) {
            give_up_lane(drain, lane, lane->taken, "a ring has an impossible write position");
            continue;
        }
        lane->written = written;
        if (fill > lane->peak_fill)
            lane->peak_fill = fill;
    }
}

bool drain_is_filled_to(const struct drain *drain, unsigned one_in)
{
    const struct shm_segment *segment = &drain->session->segment;

    for (uint32_t i = 0; i < segment->ring_count; i++)
        if (drain->lanes[i].written - drain->lanes[i].taken > segment->rings[i].mask / one_in)
            return true;
    return false;
}

static const volatile uint64_t *record_at(const struct shm_ring_view *view, uint64_t position)
{
    return (const volatile uint64_t *)(const void *)(view->data + (position & view->mask));
}

uint64_t drain_oldest(const struct drain *drain)
{
    const struct shm_segment *segment = &drain->session->segment;
    uint64_t oldest = UINT64_MAX;

    for (uint32_t i = 0; i < segment->ring_count; i++) {
        if (drain->lanes[i].taken == drain->lanes[i].written)
            continue;
        uint64_t ticks = *record_at(&segment->rings[i], drain->lanes[i].taken);
        oldest = ticks < oldest ? ticks : oldest;
    }
    return oldest;
}

/* ---- Gathering ---- */

struct gathering {
    uint64_t base, cut;
    uint64_t full_at; /* The time of the record that did not fit, or 0. */
    uint32_t max_events;
};

static struct shape_slot *find_shape(struct drain *drain, uint16_t kind_id, uint16_t name,
                                     const struct known_kind *kind)
{
    uint64_t key = SHM_TAG(0, name, kind_id, kind->field_count) >> 16 | KEY_IN_USE |
                   (kind->text_fields ? KEY_HAS_TEXT : 0);
    struct shape_slot *slot = encoder_find_shape(drain->encoder.slots, key);

    if (!slot->key)
        encoder_add_shape(&drain->encoder, slot, key, kind->field_count, kind->text_fields);
    return slot;
}

static bool add_text(struct bytes *out, const char *text, size_t size, unsigned text_fields)
{
    const char *end = text;

    for (; text_fields; text_fields &= text_fields - 1) {
        end = memchr(end, 0, text + size - end);
        if (!end++)
            return false;
    }
    bytes_put(out, text, end - text);
    return true;
}

/* Any record but one of a known shape, without text, in the present stretch. */
static __attribute__((noinline)) bool add_carefully(struct drain *drain, uint64_t tag,
                                                    const volatile uint64_t *args, int cpu)
{
    const struct shm_segment *segment = &drain->session->segment;
    const struct known_kind *kind = describer_kind(drain->describer, SHM_TAG_KIND(tag));
    struct encoder *encoder = &drain->encoder;
    unsigned count = SHM_TAG_WORDS(tag);
    uint64_t words[SHM_MAX_RECORD_WORDS];

    if (!kind || count > SHM_MAX_RECORD_WORDS || count < kind->field_count ||
        SHM_TAG_THREAD(tag) >= segment->thread_capacity ||
        SHM_TAG_NAME(tag) >= segment->names.capacity)
        return false;
    for (unsigned i = 0; i < count; i++)
        words[i] = args[i];
    if (cpu < 0) {
        if (count == kind->field_count)
            return false;
        cpu = words[--count] < INT16_MAX ? (int)words[count] : -1;
        drain->spare_events += trace_type_is_event(kind->type);
    }
    if (kind->text_fields ? !add_text(&encoder->text, (const char *)(words + kind->field_count),
                                      8 * (count - kind->field_count), kind->text_fields)
                          : count != kind->field_count)
        return false;

    const struct batch_stretch *next = &encoder->batch.stretches[encoder->batch.stretch_count];
    if (encoder->cursor.event_count == encoder->lane_start ||
        next[-1].thread != SHM_TAG_THREAD(tag) || next[-1].cpu != cpu)
        encoder_start_stretch(encoder, SHM_TAG_THREAD(tag), (int16_t)cpu);
    encoder_add(encoder, &encoder->cursor,
                find_shape(drain, SHM_TAG_KIND(tag), SHM_TAG_NAME(tag), kind), words,
                kind->field_count);
    return true;
}

static bool has_room(const struct encoder *encoder, const struct encoder_cursor *cursor,
                     const struct gathering *gathering)
{
    return cursor->event_count < gathering->max_events &&
           cursor->word_count <= BATCH_MAX_WORDS - TRACE_MAX_FIELDS &&
           encoder->text.size < 16 * gathering->max_events;
}

/* Where a lane's gathering has got to. */
struct lane_cursor {
    uint64_t position;
    uint64_t ticks; /* Of the last record taken. */
    uint16_t thread;
};

/* How many bytes can be taken with no thought for room or for the end of the ring. */
static uint64_t carefree_bytes(const struct encoder_cursor *cursor, uint32_t max_events,
                               const struct shm_ring_view *view, uint64_t position, uint64_t end)
{
    uint64_t bytes = end - position, to_wrap = view->mask + 1 - (position & view->mask);
    uint64_t by_events = (uint64_t)SHM_RECORD_HEADER_SIZE * (max_events - cursor->event_count);
    int64_t by_words = 8 * ((int64_t)BATCH_MAX_WORDS - TRACE_MAX_FIELDS - cursor->word_count);

    bytes = to_wrap < bytes ? to_wrap : bytes;
    bytes = by_events < bytes ? by_events : bytes;
    return by_words < 0 ? 0 : (uint64_t)by_words < bytes ? (uint64_t)by_words : bytes;
}

/* The collector's hot loop. Takes the records that start in the next `bytes`, for as long as they
 * are in order, of the same thread, and of a known shape without text. */
static __attribute__((noinline)) void add_quickly(struct drain *drain,
                                                  const volatile uint64_t *start, uint64_t bytes,
                                                  const struct gathering *gathering,
                                                  struct lane_cursor *at)
{
    struct encoder *encoder = &drain->encoder;
    struct encoder_cursor cursor = encoder->cursor;
    const volatile uint64_t *record = start, *end = start + bytes / 8;
    const uint64_t cut = gathering->cut;
    const uint64_t key_offset = ORDER_KEY(-gathering->base, encoder->batch.lane_count, 0);
    const uint16_t thread = at->thread;
    uint64_t previous = at->ticks;
    struct shape_slot *slot = NULL;

    for (uint64_t known_tag = 0; record < end;) {
        uint64_t ticks = record[0], tag = record[1];

        __builtin_prefetch((const char *)record + 1024);
        if (tag != known_tag || !slot) {
            uint64_t key = tag >> 16 | KEY_IN_USE;

            slot = encoder_find_shape(encoder->slots, key);
            if (__builtin_expect(slot->key != key || SHM_TAG_THREAD(tag) != thread, 0))
                break;
            known_tag = tag;
        }
        if (__builtin_expect(ticks >= cut || ticks < previous, 0))
            break;
        previous = ticks;
        drain->keys[cursor.event_count] = (ticks << 32) + key_offset + cursor.event_count;
        /* With a constant step, the next record's loads need not wait for this one's tag. */
        if (SHM_TAG_WORDS(tag) == 0) {
            encoder_add(encoder, &cursor, slot, record + 2, 0);
            record += 2;
        } else if (SHM_TAG_WORDS(tag) == 1) {
            encoder_add(encoder, &cursor, slot, record + 2, 1);
            record += 3;
        } else {
            encoder_add(encoder, &cursor, slot, record + 2, SHM_TAG_WORDS(tag));
            record += 2 + SHM_TAG_WORDS(tag);
        }
    }
    encoder->cursor = cursor;
    at->position += 8 * (record - start);
    at->ticks = previous;
}

static void gather_lane(struct drain *drain, uint32_t ring, struct gathering *gathering)
{
    const struct shm_segment *segment = &drain->session->segment;
    const struct shm_ring_view *view = &segment->rings[ring];
    const int cpu = ring < segment->geometry.core_count ? (int)ring : -1;
    struct lane *lane = &drain->lanes[ring];
    struct encoder *encoder = &drain->encoder;
    struct lane_cursor at = {lane->taken, gathering->base, 0};

    while (at.position != lane->written) {
        const volatile uint64_t *record = record_at(view, at.position);
        uint64_t ticks = record[0], tag = record[1];
        uint64_t size = SHM_RECORD_HEADER_SIZE + 8 * SHM_TAG_WORDS(tag);
        uint32_t index = encoder->cursor.event_count;

        if (ticks >= gathering->cut)
            break;
        if (!has_room(encoder, &encoder->cursor, gathering)) {
            gathering->full_at = ticks > at.ticks ? ticks : at.ticks;
            break;
        }
        if (size > lane->written - at.position || !add_carefully(drain, tag, record + 2, cpu)) {
            give_up_lane(drain, lane, at.position, "a ring holds an impossible record");
            break;
        }
        drain->late += ticks < at.ticks;
        at = (struct lane_cursor){at.position + size, ticks > at.ticks ? ticks : at.ticks,
                                  SHM_TAG_THREAD(tag)};
        drain->keys[index] =
            ORDER_KEY(at.ticks - gathering->base, encoder->batch.lane_count, index);
        if (cpu >= 0)
            add_quickly(drain, record_at(view, at.position),
                        carefree_bytes(&encoder->cursor, gathering->max_events, view, at.position,
                                       lane->written),
                        gathering, &at);
        if ((int64_t)(lane->written - at.position) < 0) {
            at.position = lane->written;
            give_up_lane(drain, lane, at.position, "a ring holds an impossible record");
        }
    }
    lane->reached = at.position;
    encoder_end_lane(encoder);
}

/* Last, so that an exit follows any record of the same time. */
static void gather_own(struct drain *drain, struct roster *roster, struct gathering *gathering)
{
    struct encoder *encoder = &drain->encoder;
    size_t count;
    const struct own_event *events = roster_waiting(roster, &count);

    for (; drain->own_events < count; drain->own_events++) {
        const struct own_event *event = &events[drain->own_events];
        const struct known_kind *kind = describer_kind(drain->describer, event->kind);
        uint64_t ticks = event->ticks > gathering->base ? event->ticks : gathering->base;
        uint32_t index = encoder->cursor.event_count;

        if (ticks >= gathering->cut)
            break;
        if (!has_room(encoder, &encoder->cursor, gathering)) {
            gathering->full_at = ticks;
            break;
        }
        if (event->text)
            bytes_put_string(&encoder->text, event->text, strlen(event->text));
        encoder_start_stretch(encoder, event->thread, -1);
        encoder_add(encoder, &encoder->cursor, find_shape(drain, event->kind, event->name, kind),
                    event->args, kind->field_count);
        drain->keys[index] = ORDER_KEY(ticks - gathering->base, encoder->batch.lane_count, index);
    }
    encoder_end_lane(encoder);
}

/* The fullest ring goes first: if it alone fills the chunk, the cut moves and nothing is redone. */
static bool try_to_gather(struct drain *drain, struct roster *roster, uint32_t fullest,
                          struct gathering *gathering)
{
    uint32_t ring_count = drain->session->segment.ring_count;

    encoder_reset(&drain->encoder);
    drain->late = drain->spare_events = drain->own_events = 0;
    for (uint32_t i = 0; i < ring_count; i++)
        drain->lanes[i].reached = drain->lanes[i].taken;
    gathering->full_at = 0;
    gathering->max_events = drain->max_events - drain->max_events / 16;
    gather_lane(drain, fullest, gathering);
    if (gathering->full_at > gathering->base) {
        gathering->cut = gathering->full_at;
        gathering->full_at = 0;
    }
    gathering->max_events = drain->max_events;
    for (uint32_t i = 0; i < ring_count && !gathering->full_at; i++)
        if (i != fullest && drain->lanes[i].taken != drain->lanes[i].written)
            gather_lane(drain, i, gathering);
    if (!gathering->full_at)
        gather_own(drain, roster, gathering);
    return !gathering->full_at;
}

/* Returns the fullest ring. A record that would block its ring for ever is damage. */
static uint32_t survey_lanes(struct drain *drain, uint64_t *total)
{
    const struct shm_segment *segment = &drain->session->segment;
    uint64_t most = 0, horizon = drain->now_ticks + (MAX_SKEW_NS << 32) / segment->ns_per_tick;
    uint32_t fullest = 0;

    for (uint32_t i = 0; i < segment->ring_count; i++) {
        struct lane *lane = &drain->lanes[i];

        if (lane->taken != lane->written && *record_at(&segment->rings[i], lane->taken) > horizon)
            give_up_lane(drain, lane, lane->taken, "a ring holds a record from the future");
        *total += lane->written - lane->taken;
        if (lane->written - lane->taken > most) {
            most = lane->written - lane->taken;
            fullest = i;
        }
    }
    return fullest;
}

static void adjust_window(struct drain *drain, uint64_t ticks)
{
    const struct encoder *encoder = &drain->encoder;
    double fullness = (double)encoder->cursor.event_count / drain->max_events;
    double by_words = (double)encoder->cursor.word_count / BATCH_MAX_WORDS;
    double by_text = (double)encoder->text.size / (16.0 * drain->max_events);

    fullness = by_words > fullness ? by_words : fullness;
    fullness = by_text > fullness ? by_text : fullness;
    double window = (double)ticks * (fullness > 0.2 ? 0.8 / fullness : 4) + 1;
    drain->window_ticks = window < (double)MAX_WINDOW ? (uint64_t)window : MAX_WINDOW;
}

uint32_t drain_gather(struct drain *drain, struct roster *roster, uint64_t start_ticks,
                      uint64_t watermark)
{
    uint64_t pending = 0;
    uint32_t fullest = survey_lanes(drain, &pending);
    size_t own_count;
    const struct own_event *own = roster_waiting(roster, &own_count);
    struct gathering gathering = {.base = drain_oldest(drain)};

    if (own_count && own->ticks < gathering.base)
        gathering.base = own->ticks;
    if (gathering.base < start_ticks)
        gathering.base = start_ticks;
    if (gathering.base >= watermark)
        return 0;

    uint64_t window =
        pending <= SHM_RECORD_HEADER_SIZE * drain->max_events ? MAX_WINDOW : drain->window_ticks;
    gathering.cut = watermark - gathering.base > window ? gathering.base + window : watermark;
    while (!try_to_gather(drain, roster, fullest, &gathering)) {
        /* More records of one time than a chunk holds: the rest go in the next. */
        if (gathering.cut - gathering.base == 1) {
            gathering.cut = gathering.base;
            break;
        }
        uint64_t half = gathering.base + (gathering.cut - gathering.base) / 2;
        gathering.cut = half < gathering.full_at ? half : gathering.full_at;
        gathering.cut += gathering.cut == gathering.base;
    }
    if (gathering.cut < watermark)
        adjust_window(drain, gathering.cut - gathering.base);

    for (uint32_t i = 0; i < drain->session->segment.ring_count; i++)
        drain->lanes[i].taken = drain->lanes[i].reached;
    roster->taken += drain->own_events;
    drain->base_ticks = gathering.base;
    drain->cut_ticks = gathering.cut;
    drain->order = merge_lanes(drain->keys, drain->spare_keys, drain->encoder.batch.lane_sizes,
                               drain->encoder.batch.lane_count, gathering.cut - gathering.base);
    return drain->encoder.cursor.event_count;
}

/* ---- Giving back ---- */

void drain_release(struct drain *drain, uint32_t ring, uint64_t position)
{
    if (drain->lanes[ring].released == position)
        return;
    drain->lanes[ring].released = position;
    drain->lanes[ring].wake_batch = 1;
    /* [release] [waiters] Pairs with fill_of() in libproducer/ring.c. */
    atomic_store(&drain->session->segment.rings[ring].ring->read_pos, position);
}

/* Waking all would have them fight over a little room; waking one stalls if it has no more to say.
 */
bool drain_wake_waiters(struct drain *drain, bool ring_was_released)
{
    const struct shm_segment *segment = &drain->session->segment;
    bool some_left = false;

    for (uint32_t i = 0; i < segment->ring_count; i++) {
        struct shm_ring *ring = segment->rings[i].ring;
        struct lane *lane = &drain->lanes[i];

        /* [waiters] Pairs with ring_wait() in libproducer/ring.c. */
        if (!atomic_load(&ring->has_waiters))
            continue;
        uint64_t fill = atomic_load(&ring->write_pos) - lane->released;
        if (ring_was_released ? lane->wake_batch > 1 : fill > segment->rings[i].mask / 2) {
            some_left = true;
            continue;
        }
        atomic_store(&ring->has_waiters, 0);
        atomic_fetch_add(&ring->wake_count, 1);
        if (shm_futex_wake(&ring->wake_count, lane->wake_batch) == lane->wake_batch) {
            atomic_store(&ring->has_waiters, 1);
            some_left = true;
        }
        if (lane->wake_batch < MAX_WAKE_BATCH)
            lane->wake_batch *= 2;
    }
    return some_left;
}

uint64_t drain_count_left(const struct drain *drain)
{
    const struct shm_segment *segment = &drain->session->segment;
    uint64_t count = 0;

    for (uint32_t i = 0; i < segment->ring_count; i++) {
        const struct lane *lane = &drain->lanes[i];

        for (uint64_t done = 0; done < lane->written - lane->taken;) {
            uint64_t tag = record_at(&segment->rings[i], lane->taken + done)[1];

            count += shm_kind_is_event(SHM_TAG_KIND(tag));
            done += SHM_RECORD_HEADER_SIZE + 8 * SHM_TAG_WORDS(tag);
        }
    }
    return count;
}
