#include "viewer/overview.h"

#include "analysis/heat.h"

enum {
    BATCH = 1 << 16,
    POLL_US = 200 * 1000,
    STEPS_US = 500 * 1000,
    REST_FACTOR = 10,         /* It reads this many times as long as it concludes. */
    PATIENCE_US = 100 * 1000, /* A small trace is read by then, and its first picture is whole. */
};

struct overview {
    struct summary *summary;
    GMutex turnstile; /* The reader would otherwise take the lock again before anyone else. */
    GMutex lock;      /* For the rest. */
    GCond stopped;
    GThread *thread;
    bool stopping;
    struct heat *heat;
    uint32_t revision; /* Of the summary, when the heat was opened. */
    enum replay_status status;
    int64_t steps_due_us;
    char error[TRACE_ERROR_SIZE];
};

static void lock(struct overview *overview)
{
    g_mutex_lock(&overview->turnstile);
    g_mutex_lock(&overview->lock);
    g_mutex_unlock(&overview->turnstile);
}

static struct trace_summary reading_of(const struct heat *heat)
{
    struct trace_summary reading;

    trace_summarize(replay_reader(heat->report.replay), &reading);
    return reading;
}

/* The summary starts over whenever times change. A closed trace goes on if its collector does. */
static bool is_outdated(const struct overview *overview)
{
    const struct summary_status status = summary_status(overview->summary);

    return !overview->heat || status.revision != overview->revision ||
           (overview->status == REPLAY_DONE &&
            status.end_ns > reading_of(overview->heat).end_ns + 1);
}

static void start_over(struct overview *overview)
{
    g_clear_pointer(&overview->heat, heat_close);
    overview->revision = summary_status(overview->summary).revision;
    overview->status = REPLAY_MORE;
    overview->heat =
        heat_open(summary_source(overview->summary)->directory,
                  &(struct replay_options){.follow = true}, HEAT_MAX_COLUMNS, overview->error);
}

static void read_on(struct overview *overview)
{
    const enum replay_status before = overview->status;

    overview->status = replay_step(overview->heat->report.replay, BATCH);

    const int64_t now_us = g_get_monotonic_time();
    if (now_us < overview->steps_due_us &&
        (overview->status != REPLAY_DONE || before == REPLAY_DONE))
        return;
    heat_conclude(overview->heat);
    overview->steps_due_us =
        now_us + MAX(STEPS_US, REST_FACTOR * (g_get_monotonic_time() - now_us));
}

static void *keep_up(void *context)
{
    struct overview *overview = context;

    for (bool stopping = false; !stopping; g_mutex_unlock(&overview->lock)) {
        lock(overview);
        if (is_outdated(overview))
            start_over(overview);
        if (overview->heat && overview->status != REPLAY_DONE)
            read_on(overview);
        if (!overview->stopping && (!overview->heat || overview->status != REPLAY_MORE))
            g_cond_wait_until(&overview->stopped, &overview->lock,
                              g_get_monotonic_time() + POLL_US);
        stopping = overview->stopping;
    }
    return NULL;
}

struct overview *overview_new(struct summary *summary)
{
    struct overview *overview = g_new0(struct overview, 1);

    overview->summary = summary;
    g_mutex_init(&overview->turnstile);
    g_mutex_init(&overview->lock);
    g_cond_init(&overview->stopped);
    return overview;
}

void overview_free(struct overview *overview)
{
    lock(overview);
    overview->stopping = true;
    g_cond_broadcast(&overview->stopped);
    g_mutex_unlock(&overview->lock);
    g_clear_pointer(&overview->thread, g_thread_join);
    g_clear_pointer(&overview->heat, heat_close);
    g_cond_clear(&overview->stopped);
    g_mutex_clear(&overview->lock);
    g_mutex_clear(&overview->turnstile);
    g_free(overview);
}

/* It does not wait for the thread, since a condition would take the lock past the turnstile. */
static void start_reading(struct overview *overview)
{
    const int64_t until_us = g_get_monotonic_time() + PATIENCE_US;

    while (overview->heat && overview->status == REPLAY_MORE && g_get_monotonic_time() < until_us)
        read_on(overview);
    overview->thread = g_thread_new("overview", keep_up, overview);
}

/* With the lock. Returns false with a message in `error` if there is no heat. */
static bool settle(struct overview *overview, char error[TRACE_ERROR_SIZE])
{
    if (is_outdated(overview))
        start_over(overview);
    if (!overview->thread)
        start_reading(overview);
    if (!overview->heat)
        return trace_fail(error, "%s", overview->error);
    if (overview->status == REPLAY_CAUGHT_UP)
        read_on(overview); /* So that it is no older than the status that the page has. */
    heat_settle(overview->heat);
    return true;
}

json_t *overview_draw(struct overview *overview, const struct heat_query *query,
                      char error[TRACE_ERROR_SIZE])
{
    json_t *answer = NULL;

    lock(overview);
    if (settle(overview, error)) {
        answer = heat_map_draw(overview->heat, overview->heat, query);
        put_int(answer, "read_ns", overview->heat->report.totals.last_ns);
        put_int(answer, "finest_ns", overview->heat->column_ns);
        json_object_set_new(answer, "is_reading", json_boolean(overview->status == REPLAY_MORE));
    }
    g_mutex_unlock(&overview->lock);
    return answer;
}

json_t *overview_draw_closely(struct overview *overview, const struct replay_options *how,
                              const struct heat_query *query, char error[TRACE_ERROR_SIZE])
{
    struct heat *heat =
        heat_read(summary_source(overview->summary)->directory, how, query->columns, error);

    if (!heat)
        return NULL;
    lock(overview);

    const bool knows_more =
        !how->selection->jobs && !is_outdated(overview) &&
        (overview->status != REPLAY_MORE || overview->heat->report.totals.last_ns >= query->to_ns);
    json_t *answer = heat_map_draw(heat, knows_more ? overview->heat : heat, query);
    g_mutex_unlock(&overview->lock);
    heat_close(heat);
    return answer;
}
