#include "viewer/summary.h"

#include <string.h>
#include <xxhash.h>

#include "libtrace/include/newest.h"

enum {
    POLL_US = 20 * 1000,
    TOTALS_US = 200 * 1000,
    WARM_UP_US = 2000 * 1000,
    GLANCE_US = 1000 * 1000,
    GLANCE_REST_FACTOR = 30, /* With very many streams a glance is slow, and so is rare. */
};

/* What a fresh reader sees, and a following one does not. */
struct glance {
    struct trace_summary trace;
    struct trace_totals totals;
    uint64_t deleted_events;
    bool partly_deleted;
    uint64_t fingerprint;
    int64_t due_us;
};

struct summary {
    struct source source;
    GThread *thread;
    struct glance glance;
    uint64_t fingerprint; /* Of the pyramid. */
    GMutex lock;          /* For the rest. */
    GCond wake;
    bool stopping;
    struct summary_status status;
    int64_t grown_us; /* When the trace last grew. */
    int64_t warm_us;  /* Until then, the totals are worth waiting for. */
    GArray *totals;
    GArray *values;
};

/* Changes with anything that changes the times of events already read, or adds to them. */
static uint64_t fingerprint_of(const struct trace_reader *reader, const struct trace_summary *trace)
{
    uint64_t hash = trace->start_realtime_ns;

    for (uint32_t i = 0; i < trace->stream_count; i++) {
        const struct trace_stream *stream = trace_stream_at(reader, i);
        int64_t alignment[] = {stream->aligned, stream->uncertainty_ns,
                               stream->aligned && trace->complete && trace->host_count > 1};

        hash = XXH3_64bits_withSeed(stream->host, strlen(stream->host), hash);
        hash = XXH3_64bits_withSeed(alignment, sizeof(alignment), hash);
    }
    return hash;
}

static bool take_glance(const char *directory, struct glance *glance, char error[TRACE_ERROR_SIZE])
{
    int64_t start_us = g_get_monotonic_time();
    struct trace_reader *reader = newest_open(directory, error);

    if (reader) {
        trace_summarize(reader, &glance->trace);
        glance->totals = newest_totals(reader);
        glance->fingerprint = fingerprint_of(reader, &glance->trace);
        glance->deleted_events = 0;
        glance->partly_deleted = false;
        for (uint32_t i = 0; i < glance->trace.stream_count; i++) {
            const struct trace_stream *stream = trace_stream_at(reader, i);

            glance->deleted_events += stream->is_sampler ? 0 : stream->events_before;
            glance->partly_deleted |= stream->rotated_away;
        }
        trace_close(reader);
    }

    int64_t now_us = g_get_monotonic_time();
    glance->due_us = now_us + MAX(GLANCE_US, GLANCE_REST_FACTOR * (now_us - start_us));
    return reader != NULL;
}

static void set_notice(struct summary *summary, const char *notice)
{
    g_mutex_lock(&summary->lock);
    g_strlcpy(summary->status.notice, notice, sizeof(summary->status.notice));
    g_mutex_unlock(&summary->lock);
}

static void publish_status(struct summary *summary, int64_t summarized_ns, bool caught_up)
{
    const struct glance *glance = &summary->glance;
    struct summary_status *status = &summary->status;
    int64_t end_ns = caught_up ? summarized_ns : MAX(summarized_ns, glance->trace.end_ns + 1);

    g_mutex_lock(&summary->lock);
    if (end_ns > status->end_ns && status->end_ns > 0)
        summary->grown_us = g_get_monotonic_time();
    status->first_ns = MAX(glance->trace.first_ns, 0);
    status->end_ns = end_ns;
    status->summarized_ns = summarized_ns;
    status->events = glance->totals.events;
    status->start_realtime_ns = glance->trace.start_realtime_ns;
    status->deleted_events = glance->deleted_events;
    status->partly_deleted = glance->partly_deleted;
    status->dropped = glance->totals.dropped;
    status->samples = glance->totals.samples;
    status->has_sampler = glance->trace.sampler_count > 0;
    status->complete = glance->trace.complete;
    status->has_copies = glance->trace.copied_streams > 0;
    g_mutex_unlock(&summary->lock);
}

static void publish_reading(struct summary *summary, const struct builder *builder)
{
    struct trace_summary reading = builder_reading(builder);

    g_mutex_lock(&summary->lock);
    summary->status.tail_reach_ns = builder_reach(builder);
    summary->status.paused = builder_is_paused(builder);
    summary->status.damaged |= reading.damaged_places > 0;
    summary->status.missed |= reading.missed_places > 0;
    summary->status.delayed |= reading.delayed_events > 0;
    g_mutex_unlock(&summary->lock);
}

static void publish_totals(struct summary *summary, struct builder *builder, bool caught_up)
{
    GArray *totals = builder_totals(builder), *values = builder_values(builder);

    g_mutex_lock(&summary->lock);
    g_array_unref(summary->totals);
    g_array_unref(summary->values);
    summary->totals = totals;
    summary->values = values;
    if (caught_up) {
        summary->warm_us = 0;
        g_cond_broadcast(&summary->wake);
    }
    g_mutex_unlock(&summary->lock);
}

/* Returns false if it is time to stop. */
static bool rest_until(struct summary *summary, int64_t until_us)
{
    g_mutex_lock(&summary->lock);
    while (!summary->stopping && until_us > 0 &&
           g_cond_wait_until(&summary->wake, &summary->lock, until_us))
        ;
    bool stopping = summary->stopping;
    g_mutex_unlock(&summary->lock);
    return !stopping;
}

static int64_t end_of_pyramid(const struct summary *summary)
{
    return source_end_of(&summary->source, pyramid_count(summary->source.pyramid, 0));
}

/* Only the summary's own thread writes the status, so it needs no lock to read it. */
static bool is_outdated(const struct summary *summary)
{
    return summary->fingerprint != summary->glance.fingerprint ||
           pyramid_is_damaged(summary->source.pyramid) ||
           (summary->status.delayed && summary->glance.trace.complete);
}

static bool renew_glance(struct summary *summary)
{
    char error[TRACE_ERROR_SIZE];
    bool succeeded = take_glance(summary->source.directory, &summary->glance, error);

    set_notice(summary, succeeded ? "" : error);
    pyramid_trim(summary->source.pyramid, summary->glance.trace.first_ns);
    return succeeded;
}

/* Returns whether it came to the end of a closed trace. */
static bool follow(struct summary *summary)
{
    char error[TRACE_ERROR_SIZE];
    struct builder *builder = builder_open(&summary->source, error);
    int64_t totals_due_us = 0, now_us;
    enum replay_status status = REPLAY_MORE;

    if (!builder) {
        set_notice(summary, error);
        return false;
    }
    do {
        if (!builder_step(builder, &status, error)) {
            set_notice(summary, error);
            status = REPLAY_MORE;
            break;
        }
        now_us = g_get_monotonic_time();
        if (now_us >= summary->glance.due_us || status == REPLAY_DONE)
            renew_glance(summary);
        if (now_us >= totals_due_us || status == REPLAY_DONE) {
            publish_totals(summary, builder, status != REPLAY_MORE);
            totals_due_us = now_us + TOTALS_US;
        }
        publish_reading(summary, builder);
        if (!is_outdated(summary))
            publish_status(summary, builder_position(builder), status != REPLAY_MORE);
    } while (status != REPLAY_DONE && !is_outdated(summary) &&
             rest_until(summary, status == REPLAY_MORE ? 0 : now_us + POLL_US));
    builder_close(builder);
    return status == REPLAY_DONE;
}

static bool start_over(struct summary *summary)
{
    char error[TRACE_ERROR_SIZE];
    bool cleared = pyramid_clear(summary->source.pyramid, summary->glance.fingerprint, error);
    bool has_sampler = summary->glance.trace.sampler_count > 0;

    summary->fingerprint = summary->glance.fingerprint;
    legend_set_sampled(summary->source.legend, has_sampler);
    if (summary->status.start_realtime_ns != summary->glance.trace.start_realtime_ns ||
        summary->status.has_sampler != has_sampler)
        legend_retire_rows(summary->source.legend);
    g_mutex_lock(&summary->lock);
    summary->status.revision++;
    summary->status.damaged = summary->status.missed = summary->status.delayed = false;
    g_mutex_unlock(&summary->lock);
    publish_status(summary, 0, false);
    if (!cleared)
        set_notice(summary, error);
    return cleared;
}

/* A closed trace is still watched: its collector may be started again. */
static void *keep_up(void *context)
{
    struct summary *summary = context;
    const struct glance *glance = &summary->glance;
    bool done = false;

    do {
        if (g_get_monotonic_time() >= glance->due_us && !renew_glance(summary))
            continue;
        if (is_outdated(summary)) {
            done = false;
            if (!start_over(summary))
                continue;
        }
        if (!done || !glance->trace.complete || glance->trace.end_ns >= end_of_pyramid(summary))
            done = follow(summary);
    } while (rest_until(summary, is_outdated(summary) && done ? 0 : glance->due_us));
    return NULL;
}

static bool has_flaws(struct pyramid *pyramid)
{
    struct tile_head head;

    for (struct place leaf = {0, 0}; pyramid_head(pyramid, leaf, &head); leaf.index++) {
        if (head.flaws)
            return true;
    }
    return false;
}

struct summary *summary_start(const char *directory, char error[TRACE_ERROR_SIZE])
{
    struct glance glance;

    if (!take_glance(directory, &glance, error))
        return NULL;

    struct legend *legend = legend_new();
    struct pyramid *pyramid = pyramid_open(directory, glance.fingerprint, legend, error);
    if (!pyramid) {
        legend_free(legend);
        return NULL;
    }

    struct summary *summary = g_new0(struct summary, 1);
    legend_set_sampled(legend, glance.trace.sampler_count > 0);
    summary->source = (struct source){directory, legend, pyramid};
    summary->glance = glance;
    summary->fingerprint = glance.fingerprint;
    summary->grown_us = g_get_monotonic_time() - newest_age_ns(&glance.trace) / 1000;
    summary->warm_us = g_get_monotonic_time() + WARM_UP_US;
    summary->totals = g_array_new(FALSE, TRUE, sizeof(struct name_total));
    summary->values = g_array_new(FALSE, TRUE, sizeof(struct latest_value));
    g_mutex_init(&summary->lock);
    g_cond_init(&summary->wake);
    summary->status.tail_reach_ns = INT64_MAX;
    /* Since the cache was made, the trace may have lost its end, or have been mended. */
    if (end_of_pyramid(summary) > glance.trace.end_ns + 1 || has_flaws(pyramid))
        start_over(summary);
    publish_status(summary, end_of_pyramid(summary), false);
    summary->thread = g_thread_new("summary", keep_up, summary);
    return summary;
}

void summary_stop(struct summary *summary)
{
    g_mutex_lock(&summary->lock);
    summary->stopping = true;
    g_cond_broadcast(&summary->wake);
    g_mutex_unlock(&summary->lock);
    g_thread_join(summary->thread);
    pyramid_close(summary->source.pyramid);
    legend_free(summary->source.legend);
    g_array_unref(summary->totals);
    g_array_unref(summary->values);
    g_cond_clear(&summary->wake);
    g_mutex_clear(&summary->lock);
    g_free(summary);
}

const struct source *summary_source(const struct summary *summary)
{
    return &summary->source;
}

struct summary_status summary_status(struct summary *summary)
{
    g_mutex_lock(&summary->lock);

    struct summary_status status = summary->status;
    status.growing = (g_get_monotonic_time() - summary->grown_us) * 1000 < NEWEST_STALE_NS;
    g_mutex_unlock(&summary->lock);
    return status;
}

static GArray *share(struct summary *summary, GArray *const *array)
{
    g_mutex_lock(&summary->lock);
    while (summary->warm_us && g_cond_wait_until(&summary->wake, &summary->lock, summary->warm_us))
        ;

    GArray *shared = g_array_ref(*array);
    g_mutex_unlock(&summary->lock);
    return shared;
}

GArray *summary_totals(struct summary *summary)
{
    return share(summary, &summary->totals);
}

GArray *summary_values(struct summary *summary)
{
    return share(summary, &summary->values);
}
