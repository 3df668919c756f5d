#include "libtrace/read/decode.h"

#include <sys/param.h>

_Static_assert(BYTES_PADDING >= NUMBERS_PADDING, "tails are read from buffers of bytes");

/* Numbers are decoded this many at a time, which keeps them in the nearest cache. */
enum { GROUP = 512 };
enum { STRETCH_HINTS = 256 };

/* Inlined into one function, the hot loops spill each other's variables. */
#define OWN_REGISTERS __attribute__((noinline))

#define ROOM_FOR(type, bytes, count) ((type *)(void *)bytes_reserve(bytes, (count) * sizeof(type)))

void decode_scratch_init(struct decode_scratch *scratch, const struct number_coder *coder)
{
    *scratch = (struct decode_scratch){.decompressor = ZSTD_createDCtx(), .coder = coder};
    if (!scratch->decompressor)
        out_of_memory();
}

void decode_scratch_free(struct decode_scratch *scratch)
{
    ZSTD_freeDCtx(scratch->decompressor);
    for (int i = 0; i < COLUMN_COUNT; i++)
        bytes_free(&scratch->columns[i]);
    bytes_free(&scratch->meta);
    bytes_free(&scratch->turns);
    bytes_free(&scratch->indexes);
    bytes_free(&scratch->lane_events);
    bytes_free(&scratch->histories);
    bytes_free(&scratch->lane_cursors);
}

void decoded_free(struct decoded *decoded)
{
    __auto_type memory = &decoded->memory;
    struct bytes *all[] = {&memory->shapes, &memory->uses,  &memory->stretches, &memory->lanes,
                           &memory->events, &memory->words, &memory->times,     &memory->text};

    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        bytes_free(all[i]);
}

static bool get_shapes(struct cursor cursor, struct decoded *out)
{
    struct batch *batch = &out->batch;
    uint64_t name = 0;

    batch->shape_count = cursor_below(&cursor, MIN(FORMAT_MAX_IDS, cursor.end - cursor.at) + 1);
    batch->shapes = ROOM_FOR(struct batch_shape, &out->memory.shapes, batch->shape_count);
    for (uint32_t i = 0; i < batch->shape_count; i++)
        batch->shapes[i] = (struct batch_shape){.kind = cursor_below(&cursor, FORMAT_MAX_IDS)};
    for (uint32_t i = 0; i < batch->shape_count; i++)
        batch->shapes[i].name = (uint16_t)(name += cursor_int(&cursor));
    return !cursor.failed;
}

/* A stretch as it is stored. */
struct turn {
    uint32_t count;
    uint32_t stretch; /* The one that it has joined. */
};

/* Threads that share a lane can take a turn for each event. Readers need each thread only once. */
static bool get_stretches(struct cursor *cursor, uint32_t count, struct decode_scratch *scratch,
                          struct decoded *out)
{
    const uint32_t turn_count = cursor_below(cursor, count + 1);
    struct turn *turns = ROOM_FOR(struct turn, &scratch->turns, turn_count);
    struct batch_stretch *joined =
        ROOM_FOR(struct batch_stretch, &out->memory.stretches, turn_count);
    uint32_t hints[STRETCH_HINTS] = {0}, joined_count = 0;
    uint64_t in_turns = 0;

    for (struct turn *turn = turns; turn < turns + turn_count; turn++) {
        in_turns += turn->count = cursor_below(cursor, count + 1);

        const uint16_t thread = cursor_below(cursor, FORMAT_MAX_IDS);
        const int16_t cpu = (int16_t)cursor_int(cursor);
        uint32_t *hint = &hints[thread % STRETCH_HINTS];
        if (!joined_count || joined[*hint].thread != thread || joined[*hint].cpu != cpu)
            joined[ *hint = joined_count++] = (struct batch_stretch){0, thread, cpu};
        joined[turn->stretch = *hint].count += turn->count;
    }
    out->batch.stretch_count = joined_count;
    out->batch.stretches = joined;
    return in_turns == count;
}

static bool get_layout(struct cursor cursor, uint32_t count, struct decode_scratch *scratch,
                       struct decoded *out)
{
    struct batch *batch = &out->batch;
    uint64_t in_lanes = 0;

    out->base_ticks = cursor_uint(&cursor);
    batch->shape_is_used =
        memset(bytes_reserve(&out->memory.uses, batch->shape_count), 1, batch->shape_count);
    for (uint32_t left = cursor_below(&cursor, batch->shape_count), at = 0; left; left--)
        batch->shape_is_used[at += cursor_below(&cursor, batch->shape_count - at)] = 0;
    batch->lane_count = cursor_below(&cursor, FORMAT_MAX_RINGS + 1);
    batch->lane_sizes = ROOM_FOR(uint32_t, &out->memory.lanes, batch->lane_count);
    for (uint32_t i = 0; i < batch->lane_count; i++)
        in_lanes += batch->lane_sizes[i] = cursor_below(&cursor, count + 1);
    return get_stretches(&cursor, count, scratch, out) && !cursor.failed && in_lanes == count;
}

bool decode_layout(const struct chunk *chunk, struct decode_scratch *scratch, struct decoded *out)
{
    out->batch = (struct batch){0};
    out->event_count = 0;
    return chunk->header.event_count == 0 ||
           (chunk_unpack(chunk, scratch->decompressor, COLUMN_SHAPES, &scratch->meta) &&
            get_shapes(cursor_over(&scratch->meta), out) &&
            chunk_unpack(chunk, scratch->decompressor, COLUMN_LAYOUT, &scratch->meta) &&
            get_layout(cursor_over(&scratch->meta), chunk->header.event_count, scratch, out));
}

static bool unpack(const struct chunk *chunk, struct decode_scratch *scratch, unsigned column,
                   size_t max_size)
{
    return chunk->columns[column].size <= max_size &&
           chunk_unpack(chunk, scratch->decompressor, column, &scratch->columns[column]);
}

static bool unpack_numbers(const struct chunk *chunk, struct decode_scratch *scratch,
                           unsigned column, struct number_reader *reader)
{
    const struct bytes *heads = &scratch->columns[column], *tails = heads + 1;

    if (!unpack(chunk, scratch, column, chunk->header.event_count) ||
        !unpack(chunk, scratch, column + 1, 8 * heads->size))
        return false;
    *reader = (struct number_reader){heads->data, heads->data + heads->size, tails->data,
                                     tails->data + tails->size};
    return true;
}

/* One for each event, all below `choices`; or NULL. They are valid until the next call. */
static OWN_REGISTERS const uint16_t *unpack_indexes(const struct chunk *chunk,
                                                    struct decode_scratch *scratch, unsigned column,
                                                    uint32_t choices)
{
    const size_t count = chunk->header.event_count, pairs = (count + 1) / 2;
    const size_t high_size = choices > FORMAT_MAX_NIBBLE_CHOICES ? count
                             : choices > 256                     ? pairs
                                                                 : 0;
    uint16_t *restrict indexes = ROOM_FOR(uint16_t, &scratch->indexes, 2 * pairs), highest = 0;

    if (chunk->columns[column].size != (choices > 1 ? count : 0) ||
        chunk->columns[column + 1].size != high_size || !unpack(chunk, scratch, column, count) ||
        !unpack(chunk, scratch, column + 1, count))
        return NULL;
    if (choices <= 1)
        return choices ? memset(indexes, 0, count * sizeof *indexes) : NULL;
    const uint8_t *restrict low = scratch->columns[column].data;
    const uint8_t *restrict high = scratch->columns[column + 1].data;
    if (choices > FORMAT_MAX_NIBBLE_CHOICES) {
        for (size_t i = 0; i < count; i++)
            indexes[i] = (uint16_t)(low[i] | high[i] << 8);
    } else if (choices > 256) {
        for (size_t i = 0; i < pairs; i++) {
            indexes[2 * i] = (uint16_t)(low[2 * i] | (high[i] & 15) << 8);
            indexes[2 * i + 1] = (uint16_t)(low[2 * i + 1] | high[i] >> 4 << 8);
        }
    } else {
        for (size_t i = 0; i < count; i++)
            indexes[i] = low[i];
    }
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, indexes[i]);
    return highest < choices ? indexes : NULL;
}

/* What the next event of a shape builds on. */
struct history {
    uint64_t first_field;
    uint32_t args_at;
    uint8_t field_count;
    uint8_t has_first, has_more; /* Text counts as more. */
};

struct lanes_decoder {
    struct history *histories;
    const struct batch_shape *shapes;
    uint64_t *words;
    uint32_t word_count, word_limit;
    const struct number_coder *coder;
    struct number_reader fields[TRACE_MAX_FIELDS];
    struct cursor text;
};

/* For the events at `positions` in `listed`. Each field's steps are decoded in one go. */
static OWN_REGISTERS bool get_other_fields(struct lanes_decoder *decoder,
                                           const struct decoded_event *listed,
                                           const uint16_t *positions, size_t count)
{
    uint64_t steps[GROUP * (TRACE_MAX_FIELDS - 1)], *end = steps;
    const uint64_t *next[TRACE_MAX_FIELDS];
    uint16_t by_field_count[TRACE_MAX_FIELDS + 1] = {0};

    for (size_t i = 0; i < count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.*): has_more is 0 or 1, so all are set. */
        by_field_count[decoder->histories[listed[positions[i]].shape].field_count]++;
    for (size_t field = TRACE_MAX_FIELDS - 1, having = 0; field > 0; field--) {
        having += by_field_count[field + 1];
        if (having > numbers_left(&decoder->fields[field]))
            return false;
        if (having)
            decoder->coder->get(&decoder->fields[field], end, having);
        next[field] = end;
        end += having;
    }
    for (uint64_t *step = steps; step < end; step++)
        *step = unzigzag(*step);
    for (size_t i = 0; i < count; i++) {
        const struct decoded_event event = listed[positions[i]];
        const struct batch_shape shape = decoder->shapes[event.shape];
        const uint64_t *previous = decoder->words + decoder->histories[event.shape].args_at;
        uint64_t *words = decoder->words + event.args_at;

        decoder->histories[event.shape].args_at = event.args_at;
        for (unsigned field = 1; field < shape.field_count; field++)
            words[field] = previous[field] + *next[field]++;
        for (unsigned bits = shape.text_fields; bits; bits &= bits - 1)
            words[__builtin_ctz(bits)] =
                (uintptr_t)cursor_string(&decoder->text, FORMAT_MAX_STRING);
    }
    return true;
}

/* A struct decoded_event in one piece, which takes half the stores. */
static uint64_t packed_event(uint64_t args_at, uint64_t shape)
{
    return args_at | shape << 32;
}

static bool is_run(const struct lanes_decoder *decoder, const uint16_t *shapes, size_t count)
{
    const struct history *history = &decoder->histories[*shapes];

    return history->has_first && !history->has_more &&
           memcmp(shapes, shapes + 1, (count - 1) * sizeof *shapes) == 0;
}

/* Events of one shape with one field, as from a counter in a loop. */
static OWN_REGISTERS bool get_run(struct lanes_decoder *decoder, uint16_t shape, size_t count,
                                  struct decoded_event *events)
{
    uint64_t *words = decoder->words + decoder->word_count;
    uint64_t value = decoder->histories[shape].first_field;
    uint64_t event = packed_event(decoder->word_count, shape);

    if (decoder->word_count + count > decoder->word_limit ||
        count > numbers_left(&decoder->fields[0]))
        return false;
    decoder->word_count += count;
    decoder->coder->get(&decoder->fields[0], words, count);
    for (size_t i = 0; i < count; i++, event++) {
        memcpy(&events[i], &event, sizeof event);
        words[i] = unzigzag(words[i]);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        words[i] = value += words[i];
    decoder->histories[shape].first_field = value;
    return true;
}

/* The lists of events with a first field, and with more, spare branches that cannot be foreseen. */
static OWN_REGISTERS bool get_group(struct lanes_decoder *decoder, const uint16_t *shapes,
                                    size_t count, struct decoded_event *events)
{
    struct history *histories = decoder->histories;
    struct decoded_event listed[GROUP];
    uint16_t with_more[GROUP];
    uint64_t steps[GROUP], *words = decoder->words, word_count = decoder->word_count;
    size_t first_count = 0, more_count = 0;

    for (size_t i = 0; i < count; i++) {
        const struct history *history = &histories[shapes[i]];
        uint64_t event = packed_event(word_count, shapes[i]);

        word_count += history->field_count;
        memcpy(&listed[first_count], &event, sizeof event);
        first_count += history->has_first;
        memcpy(&events[i], &event, sizeof event);
    }
    if (word_count > decoder->word_limit || first_count > numbers_left(&decoder->fields[0]))
        return false;
    decoder->word_count = word_count;
    decoder->coder->get(&decoder->fields[0], steps, first_count);
    for (size_t i = 0; i < first_count; i++)
        steps[i] = unzigzag(steps[i]);
    for (size_t i = 0; i < first_count; i++) {
        struct decoded_event event = listed[i];
        struct history *history = &histories[event.shape];

        words[event.args_at] = history->first_field += steps[i];
        with_more[more_count] = i;
        more_count += history->has_more;
    }
    return more_count == 0 || get_other_fields(decoder, listed, with_more, more_count);
}

/* Until now, all events are of stretch 0. */
static void assign_stretches(const struct turn *turn, struct decoded_event *events, size_t count)
{
    for (size_t at = 0; at < count; at += turn++->count) {
        const struct turn own = *turn;

        for (size_t i = 0; own.stretch && i < own.count; i++)
            events[at + i].stretch = (uint16_t)own.stretch;
    }
}

/* Gives the events in lane order. */
static bool decode_lanes(const struct chunk *chunk, struct decode_scratch *scratch,
                         struct decoded *out, struct decoded_event *events)
{
    const struct batch *batch = &out->batch;
    const uint16_t *shapes =
        unpack_indexes(chunk, scratch, COLUMN_EVENT_SHAPES, batch->shape_count);
    /* The words start with zeros, which are the previous event of a new shape. */
    struct lanes_decoder decoder = {.shapes = batch->shapes,
                                    .word_count = TRACE_MAX_FIELDS,
                                    .word_limit = TRACE_MAX_FIELDS,
                                    .coder = scratch->coder};

    if (!shapes || !chunk_unpack(chunk, scratch->decompressor, COLUMN_TEXT, &out->memory.text))
        return false;
    for (int i = 0; i < TRACE_MAX_FIELDS; i++) {
        if (!unpack_numbers(chunk, scratch, COLUMN_FIELDS + 2 * i, &decoder.fields[i]))
            return false;
        decoder.word_limit += numbers_left(&decoder.fields[i]);
    }
    decoder.text = cursor_over(&out->memory.text);
    decoder.words = out->words = ROOM_FOR(uint64_t, &out->memory.words, decoder.word_limit);
    memset(decoder.words, 0, TRACE_MAX_FIELDS * sizeof *decoder.words);
    decoder.histories = ROOM_FOR(struct history, &scratch->histories, batch->shape_count);
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        struct batch_shape shape = batch->shapes[i];

        decoder.histories[i] = (struct history){0, 0, shape.field_count, shape.field_count > 0,
                                                shape.field_count > 1 || shape.text_fields};
    }
    for (uint32_t at = 0, size; at < chunk->header.event_count; at += size) {
        size = MIN(GROUP, chunk->header.event_count - at);
        if (is_run(&decoder, shapes + at, size)
                ? !get_run(&decoder, shapes[at], size, events + at)
                : !get_group(&decoder, shapes + at, size, events + at))
            return false;
    }
    assign_stretches((const void *)scratch->turns.data, events, chunk->header.event_count);
    for (int i = 0; i < TRACE_MAX_FIELDS; i++)
        if (!number_reader_is_spent(&decoder.fields[i]))
            return false;
    return !decoder.text.failed;
}

struct lane_cursor {
    uint32_t next, end;
};

static OWN_REGISTERS bool put_in_time_order(const struct chunk *chunk,
                                            struct decode_scratch *scratch, struct decoded *out,
                                            const struct decoded_event *lane_events)
{
    const struct batch *batch = &out->batch;
    const uint16_t *order = unpack_indexes(chunk, scratch, COLUMN_EVENT_LANES, batch->lane_count);
    struct lane_cursor *lanes =
        ROOM_FOR(struct lane_cursor, &scratch->lane_cursors, batch->lane_count);
    struct decoded_event *events = out->events;

    if (!order)
        return false;
    for (uint32_t i = 0, start = 0; i < batch->lane_count; start += batch->lane_sizes[i++])
        lanes[i] = (struct lane_cursor){start, start + batch->lane_sizes[i]};
    for (size_t i = 0, count = chunk->header.event_count; i < count; i++) {
        struct lane_cursor *lane = &lanes[order[i]];

        if (lane->next == lane->end)
            return false;
        events[i] = lane_events[lane->next++];
    }
    return true;
}

static OWN_REGISTERS bool decode_times(const struct chunk *chunk, struct decode_scratch *scratch,
                                       struct decoded *out)
{
    const struct chunk_header *header = &chunk->header;
    const uint64_t span = header->end_ticks - header->start_ticks, rate = header->ns_per_tick;
    struct number_reader reader;
    uint64_t steps[GROUP], ticks = 0, all_bits = 0;
    int64_t *times_ns = out->times_ns;

    if (!unpack_numbers(chunk, scratch, COLUMN_TIMES, &reader) ||
        numbers_left(&reader) != header->event_count || out->base_ticks > span)
        return false;
    /* chunk_ns(), split so that nothing in the loop needs 128 bits. */
    const int64_t base_ns = chunk_ns(header, out->base_ticks);
    const uint64_t base_fraction = (uint32_t)(out->base_ticks * rate);
    for (size_t count; (count = MIN(GROUP, numbers_left(&reader))); times_ns += count) {
        scratch->coder->get(&reader, steps, count);
        for (size_t i = 0; i < count; i++)
            all_bits |= steps[i];
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            ticks += steps[i];
            times_ns[i] = (int64_t)(base_ns + ((ticks * (uint32_t)rate + base_fraction) >> 32));
            steps[i] = ticks;
        }
        /* Only for a clock that is slower than 1 GHz. */
        for (size_t i = 0; i < count && rate >> 32; i++)
            times_ns[i] = (int64_t)(times_ns[i] + steps[i] * (rate >> 32));
    }
    return (all_bits | ticks) <= UINT32_MAX && ticks <= span - out->base_ticks &&
           number_reader_is_spent(&reader);
}

bool decode_events(const struct chunk *chunk, struct decode_scratch *scratch, struct decoded *out)
{
    uint32_t count = chunk->header.event_count;
    bool is_merged = out->batch.lane_count > 1;

    if (count == 0)
        return true;
    out->events = ROOM_FOR(struct decoded_event, &out->memory.events, count);
    out->times_ns = ROOM_FOR(int64_t, &out->memory.times, count);
    struct decoded_event *lane_events =
        is_merged ? ROOM_FOR(struct decoded_event, &scratch->lane_events, count) : out->events;
    if (!decode_lanes(chunk, scratch, out, lane_events) ||
        (is_merged && !put_in_time_order(chunk, scratch, out, lane_events)) ||
        !decode_times(chunk, scratch, out))
        return false;
    out->event_count = count;
    return true;
}
