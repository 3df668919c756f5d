/* Keeps the census, by which readers find jobs and times of day without playing the stream. */
#include <stdlib.h>

#include "libtrace/write/private.h"

/* Each key chunk repeats the census so far, which saves readers a step back. With so many new
 * entries, that is no longer worth its room. */
#define MAX_ARRIVALS 32
/* So much census calls for a key chunk. The writer holds several copies of it. */
#define MAX_SETTLED_SIZE (32u << 10)
#define LEAST_STEP_NS 1000000
#define READING_NS 100000 /* Two clocks that were read further apart are not compared. */

void writer_index_key(struct writer *writer)
{
    const struct stream_state *state = writer->state;
    struct census *census = &writer->census;

    census_count_living(census, &state->stacks, state->next.start_ns);
    if (writer->counted.end)
        census_put(&writer->draft.columns[COLUMN_CENSUS], census, writer->counted);
    if (writer->counted.end && writer->store.end && census->arrivals < MAX_ARRIVALS)
        return;
    census_restart(census);
    census_count_living(census, &state->stacks, state->next.start_ns);
    writer->counted = (struct census_range){writer->store.end, state->next.sequence, 0};
}

void writer_index_events(struct writer *writer, const struct encoder *encoder, uint64_t base_ticks)
{
    struct stream_state *state = writer->state;
    const struct batch *batch = &encoder->batch;

    for (uint32_t i = 0; i < batch->stretch_count; i++) {
        const struct batch_stretch stretch = batch->stretches[i];

        census_count(&writer->census, state->stacks.threads[stretch.thread].process, stretch.count,
                     chunk_ns(&state->next, base_ticks + encoder->stretch_ticks[i].first),
                     chunk_ns(&state->next, base_ticks + encoder->stretch_ticks[i].last));
    }
    state->needs_key |= writer->census.settled.size > MAX_SETTLED_SIZE;
}

/* Slewing changes both clocks alike, so only a step or a suspension parts them. */
static void read_wall_clock(struct stream_state *state)
{
    const uint64_t before = timebase_now_ns(CLOCK_MONOTONIC),
                   wall = timebase_now_ns(CLOCK_REALTIME);
    const int64_t skew_ns = (int64_t)(wall - before - (uint64_t)state->status.monotonic_offset_ns -
                                      (uint64_t)state->next.origin_ns);

    if (timebase_now_ns(CLOCK_MONOTONIC) - before < READING_NS && format_is_time(skew_ns) &&
        llabs(skew_ns - state->status.wall_skew_ns) > LEAST_STEP_NS)
        state->status.wall_skew_ns = llabs(skew_ns) > LEAST_STEP_NS ? skew_ns : 0;
}

void writer_index_clock(struct writer *writer)
{
    struct stream_state *state = writer->state;

    if (state->reads_wall_clock)
        read_wall_clock(state);
    census_note_skew(&writer->census, state->next.start_ns, state->status.wall_skew_ns);
}
