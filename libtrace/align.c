#include "libtrace/align.h"

#define MAX_DRIFT 0.01

static int64_t bounded(__int128 ns)
{
    return ns > FORMAT_MAX_NS ? FORMAT_MAX_NS : ns < -FORMAT_MAX_NS ? -FORMAT_MAX_NS : (int64_t)ns;
}

int64_t align_to_trace(const struct alignment *alignment, int64_t stream_ns)
{
    double since_pivot = (double)((__int128)stream_ns - alignment->pivot_ns);

    return bounded((__int128)stream_ns + alignment->offset_ns +
                   (int64_t)(alignment->drift * since_pivot));
}

int64_t align_to_stream(const struct alignment *alignment, int64_t trace_ns)
{
    __int128 shifted = (__int128)trace_ns - alignment->offset_ns;
    double excess =
        (double)(shifted - alignment->pivot_ns) * alignment->drift / (1 + alignment->drift);

    return bounded(shifted - (int64_t)excess - (alignment->drift != 0 ? 2 : 0));
}

static const struct stream_clock *find_reference(struct stream_clock *const *clocks, size_t count)
{
    const struct stream_clock *best = NULL;

    for (size_t i = 0; i < count; i++)
        if (clocks[i]->first.round &&
            (!best || clocks[i]->first.uncertainty_ns < best->first.uncertainty_ns))
            best = clocks[i];
    return best;
}

/* Onto the time of `base`, which is the reference if there is one. */
static struct alignment align_one(const struct stream_clock *clock, const struct stream_clock *base)
{
    struct alignment alignment = {.offset_ns = bounded(clock->origin_ns - base->origin_ns)};

    if (!clock->first.round || clock->first.round != base->first.round)
        return alignment;
    uint64_t uncertainty = clock->first.uncertainty_ns;
    alignment.measured = true;
    alignment.pivot_ns = clock->first.ns;
    alignment.offset_ns = bounded(base->first.ns - clock->first.ns);
    if (clock->last.round == base->last.round && clock->last.ns > clock->first.ns) {
        double drift =
            (double)(base->last.ns - base->first.ns) / (double)(clock->last.ns - clock->first.ns) -
            1;

        alignment.drift = drift > -MAX_DRIFT && drift < MAX_DRIFT ? drift : 0;
        if (clock->last.uncertainty_ns > uncertainty)
            uncertainty = clock->last.uncertainty_ns;
    }
    alignment.uncertainty_ns = (int64_t)uncertainty;
    return alignment;
}

void align_streams(struct stream_clock *const *clocks, size_t count, int64_t *start_ns)
{
    const struct stream_clock *base = find_reference(clocks, count);
    int64_t earliest = 0;

    for (size_t i = 0; i < count && !base; i++)
        if (clocks[i]->origin_ns)
            base = clocks[i];
    if (!base)
        return;
    for (size_t i = 0; i < count; i++) {
        if (!clocks[i]->origin_ns)
            continue;
        clocks[i]->alignment = align_one(clocks[i], base);
        int64_t begins = align_to_trace(&clocks[i]->alignment, 0);
        earliest = begins < earliest ? begins : earliest;
    }
    if (!*start_ns)
        *start_ns = base->origin_ns + earliest;
    for (size_t i = 0; i < count; i++)
        if (clocks[i]->origin_ns)
            clocks[i]->alignment.offset_ns =
                bounded((__int128)clocks[i]->alignment.offset_ns + base->origin_ns - *start_ns);
}
