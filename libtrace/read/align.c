#include "libtrace/read/align.h"

#include <stdlib.h>

#include "libtrace/format/bytes.h"
#include "libtrace/include/compare.h"

/* Between two working clocks, each of which may be off by 200 parts per million. */
#define USUAL_DRIFT 400e-6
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

static double magnitude(double value)
{
    return value < 0 ? -value : value;
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static int64_t whole_ns(double ns)
{
    return ns < (double)FORMAT_MAX_NS ? (int64_t)ns : FORMAT_MAX_NS;
}

/* The offset is right at that moment, and the clocks may have drifted ever since. */
static struct alignment align_by_one_round(const struct stream_clock *clock,
                                           const struct stream_clock *base)
{
    double since_ns = larger((double)clock->end_ns - (double)clock->first.ns, 0);

    return (struct alignment){
        .offset_ns = bounded((__int128)base->first.ns - clock->first.ns),
        .measured = true,
        .uncertainty_ns = whole_ns((double)clock->first.uncertainty_ns +
                                   (clock == base ? 0 : USUAL_DRIFT * since_ns)),
    };
}

static struct alignment align_by_two_rounds(const struct stream_clock *clock,
                                            const struct stream_clock *base)
{
    __int128 first_offset = (__int128)base->first.ns - clock->first.ns;
    __int128 last_offset = (__int128)base->last.ns - clock->last.ns;
    double span_ns = (double)((__int128)clock->last.ns - clock->first.ns);
    double noise_ns =
        larger((double)clock->first.uncertainty_ns, (double)clock->last.uncertainty_ns);
    double measured = (double)(last_offset - first_offset) / span_ns;

    /* In a short job, noise can look like a steep drift, which would stretch every duration. */
    double limit = larger(USUAL_DRIFT, magnitude(measured) - noise_ns / span_ns);
    limit = limit < MAX_DRIFT ? limit : MAX_DRIFT;
    double drift = measured > limit ? limit : larger(measured, -limit);

    return (struct alignment){
        .offset_ns = bounded((first_offset + last_offset) / 2),
        .pivot_ns = bounded(((__int128)clock->first.ns + clock->last.ns) / 2),
        .drift = drift,
        .measured = true,
        .uncertainty_ns = whole_ns(noise_ns + magnitude(measured - drift) * span_ns),
    };
}

/* Onto the time of `base`, which is the reference if there is one. */
static struct alignment align_one(const struct stream_clock *clock, const struct stream_clock *base)
{
    if (!clock->first.round || clock->first.round != base->first.round)
        return (struct alignment){.offset_ns =
                                      bounded((__int128)clock->origin_ns - base->origin_ns)};
    if (clock->last.round == base->last.round && clock->last.ns > clock->first.ns &&
        base->last.ns > base->first.ns)
        return align_by_two_rounds(clock, base);
    return align_by_one_round(clock, base);
}

static int compare_first_rounds(const void *a, const void *b, void *context)
{
    struct stream_clock *const *clocks = context;
    const size_t left = *(const size_t *)a, right = *(const size_t *)b;
    const struct clock_point *one = &clocks[left]->first, *other = &clocks[right]->first;

    return COMPARE(one->round, other->round)
               ?: COMPARE(one->uncertainty_ns, other->uncertainty_ns) ?: COMPARE(left, right);
}

/* Hosts that have met in another job agree with each other by its rounds, and with the base only by
 * real time. So they do not count as measured. */
static void align_other_groups(struct stream_clock *const *clocks, size_t count,
                               const struct stream_clock *base)
{
    size_t *order = must_allocate(count * sizeof *order), others = 0;
    const struct stream_clock *head = base;

    for (size_t i = 0; i < count; i++)
        if (clocks[i]->origin_ns && clocks[i]->first.round &&
            clocks[i]->first.round != base->first.round)
            order[others++] = i;
    qsort_r(order, others, sizeof *order, compare_first_rounds, (void *)clocks);
    for (size_t i = 0; i < others; i++) {
        struct stream_clock *clock = clocks[order[i]];

        if (clock->first.round != head->first.round) {
            head = clock;
            continue;
        }

        const struct alignment own = align_one(clock, head);
        clock->alignment = (struct alignment){
            .offset_ns = bounded((__int128)own.offset_ns + head->alignment.offset_ns),
            .pivot_ns = own.pivot_ns,
            .drift = own.drift};
    }
    free(order);
}

static struct alignment align_as_leader(const struct stream_clock *clock)
{
    const int64_t to_leader_ns = bounded((__int128)clock->origin_ns - clock->leader->origin_ns);
    struct alignment alignment = clock->leader->alignment;

    alignment.offset_ns = bounded((__int128)alignment.offset_ns + to_leader_ns);
    alignment.pivot_ns = bounded((__int128)alignment.pivot_ns - to_leader_ns);
    return alignment;
}

void align_streams(struct stream_clock *const *clocks, size_t count, int64_t *start_ns)
{
    const struct stream_clock *base = find_reference(clocks, count);
    int64_t earliest = 0;

    for (size_t i = 0; i < count && !base; i++)
        if (clocks[i]->origin_ns && !clocks[i]->leader)
            base = clocks[i];
    if (!base)
        return;
    for (size_t i = 0; i < count; i++)
        if (clocks[i]->origin_ns)
            clocks[i]->alignment = align_one(clocks[i], base);
    align_other_groups(clocks, count, base);
    for (size_t i = 0; i < count; i++) {
        if (!clocks[i]->origin_ns)
            continue;
        if (clocks[i]->leader)
            clocks[i]->alignment = align_as_leader(clocks[i]);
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
