/* Turns events into the columns of a chunk. Its memory is reserved once, and touched as needed. */
#ifndef LIBTRACE_WRITE_ENCODE_H
#define LIBTRACE_WRITE_ENCODE_H

#include "libtrace/format/batch.h"
#include "libtrace/format/numbers.h"
#include "libtrace/write/pack.h"

#define ENCODER_SLOTS (8 * FORMAT_MAX_IDS)
#define ENCODER_GROUP 512 /* The most events for one call that adds them. */

struct encoder {
    struct batch batch;
    uint32_t event_count;
    uint32_t lane_start, stretch_start;
    uint32_t used_shape_count;          /* At the last encoder_write_events(). */
    bool has_new_shapes;                /* Since the last encoder_write_outline(). */
    int64_t earliest_word, latest_word; /* Of the watched times that are not 0. */
    struct bytes text;                  /* The caller adds the strings of text fields. */

    /* The caller fills these in for each event, and counts it. */
    uint32_t event_ticks[FORMAT_MAX_EVENTS];
    uint32_t event_args[FORMAT_MAX_EVENTS]; /* Where they are, in words from the stretch's base. */
    uint16_t event_shapes[FORMAT_MAX_EVENTS];
    uint8_t shape_is_used[FORMAT_MAX_IDS];

    /* Shapes by key. */
    uint64_t slot_keys[ENCODER_SLOTS];
    uint16_t slot_shapes[ENCODER_SLOTS];
    uint32_t shape_slots[FORMAT_MAX_IDS];

    /* The fields of each shape's previous event. */
    struct shape_history {
        uint64_t first;
        uint32_t rest_at;
        uint8_t rest_count, has_rest;
        uint8_t first_time, time_count; /* See encoder_watch_times(). */
    } histories[FORMAT_MAX_IDS];
    uint32_t previous_rest_size;
    uint64_t previous_rest[(TRACE_MAX_FIELDS - 1) * FORMAT_MAX_IDS];

    /* Their differences wait here, until there are enough to code at once. */
    int64_t *waiting_ends[TRACE_MAX_FIELDS];
    int64_t waiting[TRACE_MAX_FIELDS][2 * ENCODER_GROUP + 8];

    const uint64_t *stretch_bases[FORMAT_MAX_EVENTS];
    struct stretch_ticks {
        uint32_t first, last;
    } stretch_ticks[FORMAT_MAX_EVENTS]; /* Once it has ended. */
    struct bytes shape_list, layout;
    const struct number_coder *coder;
    struct number_writer fields[TRACE_MAX_FIELDS];
    struct {
        uint8_t heads[FORMAT_MAX_EVENTS], tails[8 * FORMAT_MAX_EVENTS + NUMBERS_PADDING];
    } field_columns[TRACE_MAX_FIELDS];
};

/* For memory that others may change. Unlike volatile, it leaves the compiler its addressing modes.
 */
static inline uint64_t encoder_load_once(const uint64_t *word)
{
    uint64_t value = *word;

    __asm__("" : "+r"(value));
    return value;
}

struct encoder *encoder_new(const struct number_coder *coder);
void encoder_free(struct encoder *encoder);

/* Drops all events, and all but the first shapes. Keeping those spares a busy stream finding and
 * describing them again. */
void encoder_reset(struct encoder *encoder, uint32_t kept_shapes);

/* The caller makes up a key for each shape: not 0, the name in bits 16-31, the kind in 32-47.
 * Names are dense, so a key is nearly always in this slot, and near others that are in use. */
static inline uint32_t encoder_first_slot(uint64_t key)
{
    return (key >> 16) % ENCODER_SLOTS;
}

/* The slot that holds the key, or the empty one that would. */
uint32_t encoder_find_slot(const struct encoder *encoder, uint64_t key);

/* Finds or adds a shape. The caller keeps to FORMAT_MAX_IDS of them. */
uint16_t encoder_shape(struct encoder *encoder, uint64_t key, unsigned field_count,
                       unsigned text_fields);

/* Before a shape's first event: these fields count for earliest_word and latest_word. */
static inline void encoder_watch_times(struct encoder *encoder, uint16_t shape,
                                       struct trace_time_fields fields)
{
    struct shape_history *history = &encoder->histories[shape];

    history->first_time = fields.first;
    history->time_count = fields.count;
    history->has_rest |= fields.count > 0;
}

/* A stretch must get at least one event. */
void encoder_start_stretch(struct encoder *encoder, uint16_t thread, int16_t cpu,
                           const uint64_t *base);
void encoder_end_lane(struct encoder *encoder);

/* Must follow, in order and within their stretch, for all events that have fields. */
void encoder_add_fields(struct encoder *encoder, const uint16_t *events, size_t count);

/* Adds events whose ticks have been filled in, of one shape with at most one field. Their arguments
 * lie `stride` words apart, and event_args is not told where. */
void encoder_add_run(struct encoder *encoder, uint16_t shape, size_t count, uint32_t args_at,
                     uint32_t stride);

/* Both steps for one event. The caller keeps to FORMAT_MAX_EVENTS. */
void encoder_add(struct encoder *encoder, uint32_t ticks, uint16_t shape, uint32_t args_at);

/* Writes the columns of the events, from COLUMN_TEXT on. */
void encoder_write_events(struct encoder *encoder, struct batch_order order,
                          struct chunk_draft *draft);

/* Then writes the shapes and the layout. The events' ticks count from `base_ticks` after the start
 * of the chunk. */
void encoder_write_outline(struct encoder *encoder, uint64_t base_ticks, struct chunk_draft *draft);

#endif
