#include "collectord/supplied.h"

#include <sys/param.h>

/* By shape: a bit for each field that says when the event happened. */
static uint8_t time_fields[FORMAT_MAX_IDS];

static bool find_time_fields(const struct gather *gather)
{
    const struct batch *batch = &gather->encoder->batch;
    bool found = false;

    for (uint32_t i = 0; i < batch->shape_count; i++) {
        uint16_t kind = batch->shapes[i].kind;

        time_fields[i] = kind == SHM_KIND_CORRECTION                                ? 1 << 0
                         : kind == SHM_KIND_COUNTER_AT || kind == SHM_KIND_GAUGE_AT ? 1 << 1
                         : gather->describer->kinds[kind].type == TRACE_INTERVAL    ? 3 << 1
                                                                                    : 0;
        found |= time_fields[i] && batch->shape_is_used[i];
    }
    return found;
}

void supplied_measure(struct status *status, const struct gather *gather,
                      const struct chunk_header *header)
{
    const struct encoder *encoder = gather->encoder;
    const uint64_t start = status_start_word(status, header);
    int64_t earliest = 0, latest = 0; /* Since `start`. */

    if (!find_time_fields(gather))
        return;
    for (uint32_t stretch = 0, event = 0; stretch < encoder->batch.stretch_count; stretch++) {
        const uint64_t *base = encoder->stretch_bases[stretch];

        for (uint32_t end = event + encoder->batch.stretches[stretch].count; event < end; event++) {
            for (unsigned bits = time_fields[encoder->event_shapes[event]]; bits;
                 bits &= bits - 1) {
                uint64_t word = SHM_ONCE(base[encoder->event_args[event] + __builtin_ctz(bits)]);
                int64_t since_start = word ? (int64_t)(word - start) : 0;

                earliest = MIN(earliest, since_start);
                latest = MAX(latest, since_start);
            }
        }
    }
    int64_t behind = header->start_ns - status_time_field_ns(status, header, start + earliest);
    int64_t ahead = status_time_field_ns(status, header, start + latest) - chunk_end_ns(header);
    status->reach = (struct supplied_reach){behind, MAX(ahead, 0)};
    status->farthest.behind_ns = MAX(status->farthest.behind_ns, behind);
    status->farthest.ahead_ns = MAX(status->farthest.ahead_ns, ahead);
}
