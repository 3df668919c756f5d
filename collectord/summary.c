#include "collectord/summary.h"

#include <inttypes.h>

#include "collectord/say.h"

static uint32_t fullest_ring(const struct drain *drain, uint32_t ring_count)
{
    const struct shm_ring_view *rings = drain->session->segment.rings;
    uint32_t fullest = 0;

    for (uint32_t i = 1; i < ring_count; i++)
        if (rings[i].mask + 1 - drain->lanes[i].peak_fill <
            rings[fullest].mask + 1 - drain->lanes[fullest].peak_fill)
            fullest = i;
    return fullest;
}

static void advise_on_size(const struct recorder *recorder)
{
    const struct shm_segment *segment = &recorder->session->segment;
    const uint32_t core = fullest_ring(&recorder->drain, segment->geometry.core_count);
    const uint32_t any = fullest_ring(&recorder->drain, segment->ring_count);

    if (segment->rings[any].mask < segment->rings[core].mask)
        say("the spare rings were full, which threads without rseq use; they have %s each",
            units_size(segment->rings[any].mask + 1).text);
    else
        say("the rings were full: raise %s (now %s for core %u)",
            recorder->config->rings.per_core_count ? "rings.size or rings.per_core" : "rings.size",
            units_size(segment->rings[core].mask + 1).text, core);
}

static void advise_on_losses(const struct recorder *recorder, uint64_t dropped)
{
    const struct shm_segment *segment = &recorder->session->segment;
    const struct config *config = recorder->config;

    if (dropped && atomic_load(&segment->threads[0].dropped))
        say("some events were dropped because over %u threads or %u processes were alive, or "
            "waiting to be written",
            segment->thread_capacity, segment->process_capacity);
    advise_on_size(recorder);
    if (dropped && config->rings.drop_when_full)
        say("to drop nothing, set rings.on_full (now drop) to wait");
    else if (dropped)
        say("events were dropped after a wait without progress: raise rings.wait_timeout (now %s)",
            units_duration((int64_t)config->rings.wait_timeout_ns).text);
}

/* As the user gave it, while that is still true. */
static const char *name_of_trace(const struct recorder *recorder, const char *given)
{
    return place_is_in(writer_place(recorder->writer), given) ? given : recorder->stream.directory;
}

void summary_say(const struct recorder *recorder, const char *directory)
{
    const struct session *session = recorder->session;
    const struct trace_totals *now = &recorder->stream.status.totals,
                              *then = &recorder->totals_at_start;
    uint64_t dropped = now->dropped - then->dropped + recorder->stream.status.stranded;
    uint64_t waits = now->waits - then->waits;

    say("%" PRIu64 " events, %" PRIu64 " dropped, %" PRIu64 " waits (%s), %" PRIu64 " bytes in %s",
        now->events - then->events, dropped, waits,
        units_duration((int64_t)(now->wait_ns - then->wait_ns)).text,
        recorder->stream.bytes_written, name_of_trace(recorder, directory));
    if ((dropped || waits) && !recorder->stream.status.stranded && !session->damage)
        advise_on_losses(recorder, dropped);
    if (session->segment.names.counts->overflows && !session->damage)
        say("%" PRIu64 " names did not fit in the table", session->segment.names.counts->overflows);
}
