#include "collectord/drain/lanes.h"

#include <sys/param.h>

#include "shm-layout/code.h"
#include "shm-layout/common_ring.h"

enum {
    HEADER_WORDS = SHM_RECORD_HEADER_SIZE / 8,
    PREFETCH_BYTES = 1024,
    SHORT_LANE_BYTES = 32 << 10
};

/* A shape's key is a record's tag with one of these for the thread, so a match vouches for the
 * length too. */
enum { KEY_PLAIN = 0xffff, KEY_WITH_TEXT = 1 };

static uint16_t find_shape(struct encoder *encoder, uint16_t kind_id, uint16_t name,
                           const struct kind_outline *kind)
{
    uint64_t key =
        SHM_TAG(kind->text_fields ? KEY_WITH_TEXT : KEY_PLAIN, name, kind_id, kind->field_count);
    uint16_t shape = encoder_shape(encoder, key, kind->field_count, kind->text_fields);

    encoder_watch_times(encoder, shape, kind->times);
    return shape;
}

void lanes_adopt_shapes(struct gather *gather, const struct batch_shape *shapes, size_t count)
{
    encoder_reset(gather->encoder, 0);
    for (size_t i = 0; i < count; i++)
        find_shape(gather->encoder, shapes[i].kind, shapes[i].name,
                   describer_kind(gather->source->describer, shapes[i].kind));
}

static void add_event(struct gather *gather, uint64_t ticks, uint16_t kind_id, uint16_t name,
                      const struct kind_outline *kind, uint32_t args_at)
{
    encoder_add(gather->encoder, ticks - gather->base_ticks,
                find_shape(gather->encoder, kind_id, name, kind), args_at);
    gather->counts.words += kind->field_count;
}

static bool add_text(struct bytes *out, const uint64_t *words, unsigned count, unsigned text_fields)
{
    uint64_t copy[SHM_MAX_RECORD_WORDS];
    const char *text = (const char *)copy, *end = text;

    for (unsigned i = 0; i < count; i++)
        copy[i] = SHM_ONCE(words[i]);
    for (; text_fields; text_fields &= text_fields - 1) {
        end = memchr(end, 0, text + sizeof *copy * count - end);
        if (!end)
            return false;
        end++;
    }
    bytes_put(out, text, end - text);
    return true;
}

/* Where a lane's gathering has got to. */
struct lane_cursor {
    const uint64_t *words; /* The ring's. */
    uint64_t mask;
    uint64_t position;
    uint64_t ticks; /* Of the last record taken. */
    uint16_t thread;
    uint64_t start;
    const char *next_lane; /* Where that starts, or NULL. Only for prefetching. */
};

/* Any record but one of a known shape, without text, in the present stretch. */
static bool add_carefully(struct gather *gather, const struct lane_cursor *at, uint64_t tag,
                          int cpu)
{
    const struct shm_segment *segment = gather->source->segment;
    const struct kind_outline *kind = describer_kind(gather->source->describer, SHM_TAG_KIND(tag));
    struct encoder *encoder = gather->encoder;
    uint32_t args_at = (at->position & at->mask) / 8 + HEADER_WORDS;
    unsigned count = SHM_TAG_WORDS(tag);

    if (!kind || count > SHM_MAX_RECORD_WORDS || count < kind->field_count ||
        SHM_TAG_THREAD(tag) >= segment->thread_capacity ||
        SHM_TAG_NAME(tag) >= segment->names.capacity)
        return false;
    if (cpu < 0) {
        if (count-- == kind->field_count)
            return false;
        uint64_t recorded_cpu = SHM_ONCE(at->words[args_at + count]);
        cpu = recorded_cpu < INT16_MAX ? (int)recorded_cpu : -1;
        gather->counts.spare_events += trace_type_is_event(kind->type);
    }
    if (kind->text_fields ? !add_text(&encoder->text, at->words + args_at + kind->field_count,
                                      count - kind->field_count, kind->text_fields)
                          : count != kind->field_count)
        return false;

    const struct batch_stretch *next = &encoder->batch.stretches[encoder->batch.stretch_count];
    if (encoder->event_count == encoder->lane_start || next[-1].thread != SHM_TAG_THREAD(tag) ||
        next[-1].cpu != cpu)
        encoder_start_stretch(encoder, SHM_TAG_THREAD(tag), (int16_t)cpu, at->words);
    add_event(gather, at->ticks, SHM_TAG_KIND(tag), SHM_TAG_NAME(tag), kind, args_at);
    return true;
}

static bool has_room(const struct gather *gather)
{
    const struct encoder *encoder = gather->encoder;

    return encoder->event_count < gather->event_limit &&
           gather->counts.words <= MAX_WORDS - TRACE_MAX_FIELDS &&
           encoder->text.size < TEXT_PER_EVENT * gather->event_limit &&
           encoder->batch.shape_count < FORMAT_MAX_IDS;
}

/* How many words can be taken with no thought for room or for the end of the ring. */
static int64_t carefree_words(const struct gather *gather, const struct lane_cursor *at,
                              uint64_t end)
{
    int64_t bytes =
        MIN((int64_t)(end - at->position), (int64_t)(at->mask + 1 - (at->position & at->mask)));
    int64_t events = MIN(gather->event_limit - gather->encoder->event_count, ENCODER_GROUP);

    return MIN(MIN(bytes / 8, HEADER_WORDS * events),
               MAX_WORDS - TRACE_MAX_FIELDS - (int64_t)gather->counts.words);
}

/* With many rings a lane is over before the processor's own prefetching has caught on. So while one
 * is read, the next is fetched at the same pace. Returns how far off to fetch, in bytes. */
static uintptr_t prefetch_distance(const struct lane_cursor *at)
{
    const uint64_t done = at->position - at->start;

    if (!at->next_lane || done >= SHORT_LANE_BYTES)
        return PREFETCH_BYTES;
    return (uintptr_t)at->next_lane + done - (uintptr_t)at->words - (at->position & at->mask);
}

/*
 * The collector's hot loop. Takes the records that start in the next `count` words, for as long as
 * they are in order, of the same thread, and of a known shape without text; and returns whether all
 * were. No branch in it depends on the kind of a record, which could not be foreseen.
 * In a spare ring, the CPU must stay the same too.
 */
static inline __attribute__((always_inline)) bool
add_quickly_from(struct gather *gather, struct lane_cursor *at, size_t count, const bool is_spare)
{
    struct encoder *encoder = gather->encoder;
    const uint64_t *words = at->words, *start = words + (at->position & at->mask) / 8;
    const uint64_t *record = start, *end = start + count;
    const uint64_t base = gather->base_ticks, window = gather->cut_ticks - base;
    const uint16_t thread = at->thread;
    const uintptr_t ahead = prefetch_distance(at);
    const uint64_t cpu = encoder->batch.stretches[encoder->batch.stretch_count - 1].cpu;
    const size_t other_words = HEADER_WORDS + is_spare;
    uint16_t with_fields[ENCODER_GROUP];
    uint64_t previous = at->ticks - base;
    size_t event = encoder->event_count, listed = 0;
    uint32_t args_at = start - words + HEADER_WORDS;

    do {
        uint64_t ticks = encoder_load_once(&record[0]) - base;
        uint64_t tag = encoder_load_once(&record[1]) - SHM_TAG(0, 0, 0, is_spare);
        size_t slot = encoder_first_slot(tag);

        __builtin_prefetch((const void *)((uintptr_t)record + ahead));
        if (__builtin_expect(encoder->slot_keys[slot] != (tag | KEY_PLAIN), 0) &&
            !encoder->slot_keys[slot = encoder_find_slot(encoder, tag | KEY_PLAIN)])
            break;
        if (__builtin_expect(SHM_TAG_THREAD(tag) != thread || ticks >= window || ticks < previous,
                             0))
            break;
        if (is_spare && encoder_load_once(&record[HEADER_WORDS + SHM_TAG_WORDS(tag)]) != cpu)
            break;
        size_t shape = encoder->slot_shapes[slot];
        encoder->event_ticks[event] = previous = ticks;
        encoder->event_args[event] = args_at;
        encoder->event_shapes[event] = shape;
        encoder->shape_is_used[shape] = 1;
        with_fields[listed] = event;
        event++;
        tag >>= 48;
        /* The next record waits for this sum alone, so the compiler must not make it longer. */
        record += other_words;
        __asm__("" : "+r"(tag), "+r"(event), "+r"(record));
        record += tag;
        args_at += other_words + tag;
        listed += tag != 0;
    } while (record < end);

    gather->counts.words += record - start - other_words * (event - encoder->event_count);
    encoder->event_count = event;
    encoder_add_fields(encoder, with_fields, listed);
    at->position += 8 * (record - start);
    at->ticks = base + previous;
    return record >= end;
}

static __attribute__((noinline)) bool add_quickly(struct gather *gather, struct lane_cursor *at,
                                                  size_t count)
{
    return add_quickly_from(gather, at, count, false);
}

/* The same for records that repeat the one before, as a counter in a loop does, in a third of the
 * instructions. */
static bool add_repeats(struct gather *gather, struct lane_cursor *at, size_t count)
{
    struct encoder *encoder = gather->encoder;
    const uint16_t shape = encoder->event_shapes[encoder->event_count - 1];
    const struct batch_shape last = encoder->batch.shapes[shape];
    const uint64_t tag = SHM_TAG(at->thread, last.name, last.kind, last.field_count);
    const uint64_t base = gather->base_ticks, window = gather->cut_ticks - base;
    const size_t start = (at->position & at->mask) / 8, stride = HEADER_WORDS + last.field_count;
    const uint64_t *record = at->words + start;
    uint32_t *event_ticks = encoder->event_ticks + encoder->event_count;
    uint64_t previous = at->ticks - base;
    size_t taken = 0;

    /* Only kinds whose arguments follow.c has no use for. */
    if (record[1] != tag || (last.kind != SHM_KIND_COUNTER && last.kind != SHM_KIND_GAUGE &&
                             last.kind != SHM_KIND_MARK))
        return false;
    count = (count + stride - 1) / stride;
#pragma GCC unroll 4
    for (; taken < count; taken++, record += stride) {
        uint64_t ticks = encoder_load_once(record) - base;

        __builtin_prefetch(record + PREFETCH_BYTES / 8);
        if (record[1] != tag || ticks >= window || ticks < previous)
            break;
        event_ticks[taken] = previous = ticks;
    }
    encoder_add_run(encoder, shape, taken, start + HEADER_WORDS, stride);
    gather->counts.words += taken * last.field_count;
    at->position += 8 * stride * taken;
    at->ticks = base + previous;
    return taken == count;
}

static void add_ordinary_records(struct gather *gather, struct lane_cursor *at, uint64_t end)
{
    for (int64_t count; (count = carefree_words(gather, at, end)) > 0;)
        if (!add_repeats(gather, at, count) &&
            ((count = carefree_words(gather, at, end)) <= 0 || !add_quickly(gather, at, count)))
            return;
}

static void add_spare_records(struct gather *gather, struct lane_cursor *at, uint64_t end)
{
    const struct kind_outline *kinds = gather->source->describer->kinds;
    const struct encoder *encoder = gather->encoder;
    uint32_t event = encoder->event_count, events = 0;

    for (int64_t count; (count = carefree_words(gather, at, end)) > 0;)
        if (!add_quickly_from(gather, at, count, true))
            break;
    for (; event < encoder->event_count; event++)
        events += trace_type_is_event(
            kinds[encoder->batch.shapes[encoder->event_shapes[event]].kind].type);
    gather->counts.spare_events += events;
}

/* Such a name never gets a shape, so the loops above stop at its records. */
static bool is_struck(const struct shm_segment *segment, uint64_t tag)
{
    return SHM_TAG_NAME(tag) < segment->names.capacity &&
           shm_code_word(segment, SHM_TAG_NAME(tag)) & SHM_CODE_STRUCK;
}

static void note_damage(struct gather *gather, uint32_t ring)
{
    gather->counts.has_damage = true;
    gather->counts.damaged_ring = ring;
}

static const char *next_lane_after(const struct gather *gather, uint32_t ring)
{
    const struct shm_segment *segment = gather->source->segment;

    while (++ring < segment->ring_count) {
        const uint64_t position = cut_position(gather->before, ring);

        if (position != gather->source->written[ring] && ring != gather->first_ring)
            return segment->rings[ring].data + (position & segment->rings[ring].mask);
    }
    return NULL;
}

void lanes_add_ring(struct gather *gather, uint32_t ring)
{
    const struct shm_segment *segment = gather->source->segment;
    const int cpu = ring < segment->geometry.core_count ? (int)ring : -1;
    const uint64_t written = gather->source->written[ring];
    const uint64_t start = cut_position(gather->before, ring);
    struct lane_cursor at = {.words = (const void *)segment->rings[ring].data,
                             .mask = segment->rings[ring].mask,
                             .position = start,
                             .ticks = gather->base_ticks,
                             .start = start,
                             .next_lane = next_lane_after(gather, ring)};

    __builtin_prefetch(at.next_lane);
    while (at.position != written) {
        const uint64_t *record = at.words + (at.position & at.mask) / 8;
        uint64_t ticks = SHM_ONCE(record[0]), tag = SHM_ONCE(record[1]);
        uint64_t size = SHM_RECORD_HEADER_SIZE + 8 * SHM_TAG_WORDS(tag);

        if (ticks >= gather->cut_ticks)
            break;
        if (!has_room(gather)) {
            gather->full_at = MAX(ticks, at.ticks);
            break;
        }
        if (size <= written - at.position &&
            (is_struck(segment, tag) || shm_record_is_cancelled(segment, ring, record, tag))) {
            gather->counts.struck++;
            at.position += size;
            continue;
        }
        gather->counts.late += ticks < at.ticks;
        at.ticks = MAX(ticks, at.ticks);
        at.thread = SHM_TAG_THREAD(tag);
        if (size > written - at.position || !add_carefully(gather, &at, tag, cpu)) {
            note_damage(gather, ring);
            break;
        }
        at.position += size;
        if (cpu >= 0)
            add_ordinary_records(gather, &at, written);
        else
            add_spare_records(gather, &at, written);
        if ((int64_t)(written - at.position) < 0) {
            at.position = written;
            note_damage(gather, ring);
        }
    }
    cut_set_position(gather->after, ring, at.position);
    encoder_end_lane(gather->encoder);
}

void lanes_add_own(struct gather *gather)
{
    const struct gather_source *source = gather->source;

    for (size_t i = gather->heard.own_events; i < source->own_count; i++) {
        const struct own_event *event = &source->own[i];
        uint64_t ticks = MAX(event->ticks, gather->base_ticks);

        if (ticks >= gather->cut_ticks)
            break;
        if (!has_room(gather)) {
            gather->full_at = ticks;
            break;
        }
        if (event->text)
            bytes_put_string(&gather->encoder->text, event->text, strlen(event->text));
        encoder_start_stretch(gather->encoder, event->thread, -1, event->args);
        add_event(gather, ticks, event->kind, event->name,
                  describer_kind(source->describer, event->kind), 0);
        gather->counts.own_events++;
    }
    encoder_end_lane(gather->encoder);
}
