#include "libtrace/decode.h"

#include <err.h>

#include "libtrace/numbers.h"

void decode_scratch_init(struct decode_scratch *scratch)
{
    *scratch = (struct decode_scratch){.decompressor = ZSTD_createDCtx()};
    if (!scratch->decompressor)
        errx(1, "out of memory");
}

void decode_scratch_free(struct decode_scratch *scratch)
{
    ZSTD_freeDCtx(scratch->decompressor);
    for (int i = 0; i < 2 * NUMBERS_COUNT; i++)
        bytes_free(&scratch->columns[i]);
    bytes_free(&scratch->meta);
    bytes_free(&scratch->lane_events);
    bytes_free(&scratch->previous_at);
    bytes_free(&scratch->lane_ends);
}

void decoded_free(struct decoded *decoded)
{
    struct bytes *all[] = {&decoded->shapes, &decoded->stretches, &decoded->lanes, &decoded->events,
                           &decoded->words,  &decoded->times,     &decoded->text};

    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        bytes_free(all[i]);
}

/* Inlined into one function, the hot loops spill each other's variables. */
#define OWN_REGISTERS __attribute__((noinline))

#define ROOM_FOR(type, bytes, count) ((type *)(void *)bytes_reserve(bytes, (count) * sizeof(type)))

bool decode_layout(const struct chunk *chunk, struct decode_scratch *scratch, struct decoded *out)
{
    struct batch *batch = &out->batch;
    uint32_t count = chunk->header.event_count;
    uint64_t in_lanes = 0, in_stretches = 0;

    *batch = (struct batch){0};
    out->event_count = 0;
    if (count == 0)
        return true;
    if (!chunk_unpack(chunk, scratch->decompressor, COLUMN_LAYOUT, &scratch->meta))
        return false;
    struct cursor cursor = cursor_over(&scratch->meta);
    batch->shape_count = cursor_below(&cursor, count + 1);
    batch->shapes = ROOM_FOR(struct batch_shape, &out->shapes, batch->shape_count);
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        batch->shapes[i] = (struct batch_shape){.kind = cursor_below(&cursor, FORMAT_MAX_IDS)};
        batch->shapes[i].name = cursor_below(&cursor, FORMAT_MAX_IDS);
    }
    batch->lane_count = cursor_below(&cursor, FORMAT_MAX_RINGS + 1);
    batch->lane_sizes = ROOM_FOR(uint32_t, &out->lanes, batch->lane_count);
    for (uint32_t i = 0; i < batch->lane_count; i++)
        in_lanes += batch->lane_sizes[i] = cursor_below(&cursor, count + 1);
    batch->stretch_count = cursor_below(&cursor, count + 1);
    batch->stretches = ROOM_FOR(struct batch_stretch, &out->stretches, batch->stretch_count);
    for (uint32_t i = 0; i < batch->stretch_count; i++) {
        in_stretches += batch->stretches[i].count = cursor_below(&cursor, count + 1);
        batch->stretches[i].thread = cursor_below(&cursor, FORMAT_MAX_IDS);
        batch->stretches[i].cpu = (int16_t)cursor_int(&cursor);
    }
    return !cursor.failed && in_lanes == count && in_stretches == count;
}

static bool unpack_numbers(const struct chunk *chunk, struct decode_scratch *scratch,
                           struct number_reader readers[NUMBERS_COUNT])
{
    for (int i = 0; i < NUMBERS_COUNT; i++) {
        struct bytes *heads = &scratch->columns[2 * i], *tails = heads + 1;
        unsigned column = COLUMN_NUMBERS + 2 * i;

        if (chunk->columns[column].size > chunk->header.event_count ||
            chunk->columns[column + 1].size > 8 * chunk->columns[column].size ||
            !chunk_unpack(chunk, scratch->decompressor, column, heads) ||
            !chunk_unpack(chunk, scratch->decompressor, column + 1, tails))
            return false;
        readers[i] = (struct number_reader){heads->data, heads->data + heads->size, tails->data,
                                            tails->data + tails->size};
    }
    return true;
}

static size_t numbers_left(const struct number_reader *reader)
{
    return reader->head_end - reader->head;
}

static OWN_REGISTERS bool decode_rest(const struct batch_shape *shape, struct number_reader *fields,
                                      struct cursor *text, const uint64_t *previous,
                                      uint64_t *words)
{
    for (unsigned i = 1; i < shape->field_count; i++) {
        if (!numbers_left(&fields[i]))
            return false;
        words[i] = previous[i] + unzigzag(number_get(&fields[i]));
    }
    for (unsigned bits = shape->text_fields; bits; bits &= bits - 1)
        words[__builtin_ctz(bits)] = (uintptr_t)cursor_string(text, FORMAT_MAX_STRING);
    return true;
}

static OWN_REGISTERS bool decode_lanes(const struct batch *batch, struct number_reader *readers,
                                       struct cursor text, uint32_t *previous_at,
                                       struct batch_event *event)
{
    const uint32_t stretch_count = batch->stretch_count;
    struct number_reader shapes = readers[NUMBERS_SHAPE], first = readers[NUMBERS_FIELD];
    const struct batch_shape *table = batch->shapes;
    uint32_t word_count = TRACE_MAX_FIELDS, shape_count = batch->shape_count;
    uint64_t *words = batch->words;

    for (uint32_t stretch = 0; stretch < stretch_count; stretch++) {
        for (uint32_t left = batch->stretches[stretch].count; left; left--) {
            uint64_t shape = number_get(&shapes);

            if (shape >= shape_count)
                return false;
            *event++ = (struct batch_event){word_count, shape, stretch};
            unsigned field_count = table[shape].field_count;
            if (field_count == 0)
                continue;
            if (!numbers_left(&first))
                return false;
            const uint64_t *previous = words + previous_at[shape];
            words[word_count] = previous[0] + unzigzag(number_get(&first));
            if ((field_count > 1 || table[shape].text_fields) &&
                !decode_rest(&table[shape], readers + NUMBERS_FIELD, &text, previous,
                             words + word_count))
                return false;
            previous_at[shape] = word_count;
            word_count += field_count;
        }
    }
    readers[NUMBERS_SHAPE] = shapes;
    readers[NUMBERS_FIELD] = first;
    return !text.failed;
}

struct lane_cursor {
    uint32_t next, end;
};

static OWN_REGISTERS bool put_in_time_order(const struct batch *batch, uint32_t count,
                                            struct number_reader *order, struct lane_cursor *lanes,
                                            const struct batch_event *lane_events)
{
    struct number_reader reader = *order;
    struct batch_event *events = batch->events;
    uint32_t lane_count = batch->lane_count;

    if (numbers_left(&reader) != count)
        return false;
    for (uint32_t i = 0, start = 0; i < lane_count; start += batch->lane_sizes[i++])
        lanes[i] = (struct lane_cursor){start, start + batch->lane_sizes[i]};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t lane = number_get(&reader);

        if (lane >= lane_count || lanes[lane].next == lanes[lane].end)
            return false;
        events[i] = lane_events[lanes[lane].next++];
    }
    *order = reader;
    return true;
}

static OWN_REGISTERS bool decode_times(const struct chunk_header *stored,
                                       struct number_reader *deltas, int64_t *times_ns)
{
    const struct chunk_header header = *stored;
    struct number_reader reader = *deltas;
    uint64_t ticks = 0, span = header.end_ticks - header.start_ticks;

    for (uint32_t i = 0; i < header.event_count; i++) {
        uint64_t delta = number_get(&reader);

        if (delta > span - ticks)
            return false;
        ticks += delta;
        times_ns[i] = chunk_ns(&header, ticks);
    }
    *deltas = reader;
    return true;
}

bool decode_events(const struct chunk *chunk, struct decode_scratch *scratch, struct decoded *out)
{
    struct batch *batch = &out->batch;
    struct number_reader readers[NUMBERS_COUNT];
    uint32_t count = chunk->header.event_count;
    size_t word_count = TRACE_MAX_FIELDS;

    if (count == 0)
        return true;
    if (!unpack_numbers(chunk, scratch, readers) ||
        !chunk_unpack(chunk, scratch->decompressor, COLUMN_TEXT, &out->text) ||
        numbers_left(&readers[NUMBERS_SHAPE]) != count ||
        numbers_left(&readers[NUMBERS_TIME]) != count)
        return false;
    for (int i = NUMBERS_FIELD; i < NUMBERS_COUNT; i++)
        word_count += numbers_left(&readers[i]);
    batch->words = ROOM_FOR(uint64_t, &out->words, word_count);
    batch->events = ROOM_FOR(struct batch_event, &out->events, count);
    out->times_ns = ROOM_FOR(int64_t, &out->times, count);
    uint32_t *previous_at = ROOM_FOR(uint32_t, &scratch->previous_at, batch->shape_count);
    memset(batch->words, 0, TRACE_MAX_FIELDS * sizeof *batch->words);
    memset(previous_at, 0, batch->shape_count * sizeof *previous_at);

    bool merged = batch->lane_count > 1;
    struct batch_event *lane_events =
        merged ? ROOM_FOR(struct batch_event, &scratch->lane_events, count) : batch->events;
    if (!decode_lanes(batch, readers, cursor_over(&out->text), previous_at, lane_events) ||
        !decode_times(&chunk->header, &readers[NUMBERS_TIME], out->times_ns))
        return false;
    if (merged &&
        !put_in_time_order(batch, count, &readers[NUMBERS_LANE],
                           ROOM_FOR(struct lane_cursor, &scratch->lane_ends, batch->lane_count),
                           lane_events))
        return false;
    for (int i = 0; i < NUMBERS_COUNT; i++)
        if (!number_reader_is_spent(&readers[i]))
            return false;
    out->event_count = count;
    return true;
}
