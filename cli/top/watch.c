#include "cli/top/watch.h"

#include "cli/top/tally.h"
#include "libtrace/include/job_list.h"
#include "libtrace/include/newest.h"

enum {
    MOST_EVENTS = 2 << 20, /* In one go: a fraction of a second. */
    LOOK_BACK_DIVISOR = 4,
    REST_FACTOR = 20, /* It rests this many times as long as it counts the events of jobs. */
    SHORTEST_LOOK_BACK_NS = 100 * 1000,
};

static bool reopen(struct watch *watch, int64_t back_ns, int64_t *end_ns,
                   char error[TRACE_ERROR_SIZE])
{
    struct replay_options options = {
        .selection = &watch->selection, .follow = true, .with_cpu = true, .leaves_open = true};
    struct trace_summary summary;

    replay_close(watch->replay);
    tally_forget(watch);
    watch->selection = selection_newest(watch->given, watch->end_ns, back_ns);
    watch->replay = replay_open(watch->directory, &options, error);
    if (!watch->replay)
        return false;
    trace_summarize(replay_reader(watch->replay), &summary);
    *end_ns = selection_end_ns(watch->given, summary.end_ns);
    watch->has_sampler = summary.sampler_count > 0;
    watch->joined_ns = MAX(MAX(summary.first_ns, *end_ns - back_ns),
                           MAX(watch->given->from_ns, watch->given->processes.first_ns));
    tally_follow(watch);
    return true;
}

/* Returns whether it came as far as goal_ns, or to the end of what is written. */
static bool read_on(struct watch *watch, int64_t goal_ns)
{
    enum replay_status status = replay_step(watch->replay, MOST_EVENTS);
    struct trace_summary summary;

    trace_summarize(replay_reader(watch->replay), &summary);
    watch->now_ns = MIN(summary.position_ns, selection_end_ns(watch->given, summary.end_ns));
    watch->finished = status == REPLAY_DONE;
    watch->has_ended = watch->finished && summary.excerpt.to_ns > summary.end_ns &&
                       selection_end_ns(watch->given, summary.end_ns) == summary.end_ns;
    if (!watch->finished)
        replay_settle(watch->replay);
    tally_catch_up(watch);
    return status != REPLAY_MORE || watch->now_ns >= goal_ns;
}

static uint64_t count_recorded(const struct trace_reader *reader)
{
    struct trace_totals totals = newest_totals(reader);

    return totals.events + totals.samples + totals.cpu_states;
}

/* By the streams' running totals, which costs a seek rather than the reading. */
static bool is_too_far_back(struct watch *watch, uint64_t all_events)
{
    replay_step(watch->replay, 1);
    return all_events > count_recorded(replay_reader(watch->replay)) + MOST_EVENTS;
}

/* Starts as far back as it can read in one go, and at most back_ns. */
static bool join(struct watch *watch, int64_t back_ns, char error[TRACE_ERROR_SIZE])
{
    struct trace_reader *newest = newest_open(watch->directory, error);
    struct trace_summary summary;
    int64_t end_ns;

    if (!newest)
        return false;

    uint64_t all_events = count_recorded(newest);
    trace_summarize(newest, &summary);
    trace_close(newest);
    watch->end_ns = summary.end_ns;

    const bool reaches_end = selection_end_ns(watch->given, summary.end_ns) == summary.end_ns;
    while (reopen(watch, back_ns, &end_ns, error)) {
        bool last_try = back_ns <= SHORTEST_LOOK_BACK_NS;

        back_ns = end_ns - watch->joined_ns;
        if (last_try || !reaches_end || !is_too_far_back(watch, all_events)) {
            if (read_on(watch, end_ns) || last_try)
                return true;
            back_ns = end_ns - watch->now_ns;
        }
        back_ns = MAX(back_ns / LOOK_BACK_DIVISOR, SHORTEST_LOOK_BACK_NS);
    }
    return false;
}

/* The streams' running totals are those of all jobs, so these come from the census. */
static void count_jobs(struct watch *watch)
{
    const int64_t start_us = g_get_monotonic_time();
    char error[TRACE_ERROR_SIZE];

    if (!watch->given->processes.are_wanted ||
        (start_us < watch->count_again_us && !watch->finished))
        return;

    struct job_list *list = job_list_open(watch->directory, NULL, error);
    if (!list)
        return;
    watch->of_jobs = (struct trace_totals){0};
    for (size_t i = 0; i < list->census.life_count; i++) {
        const struct trace_life *life = &list->census.lives[i];

        if (!selection_holds_process(watch->given, &life->process))
            continue;
        watch->of_jobs.events += life->events;
        watch->of_jobs.dropped += life->dropped;
        watch->of_jobs.samples += life->samples;
    }
    job_list_close(list);
    watch->count_again_us = start_us + REST_FACTOR * (g_get_monotonic_time() - start_us);
}

struct watch *watch_open(const char *directory, const struct selection *selection,
                         char error[TRACE_ERROR_SIZE])
{
    struct watch *watch = g_new0(struct watch, 1);

    watch->directory = directory;
    watch->given = selection;
    tally_init(watch);
    if (!join(watch, RECENT_SECONDS * RECENT_SECOND_NS, error))
        g_clear_pointer(&watch, watch_close);
    else
        count_jobs(watch);
    return watch;
}

/* A closed trace goes on if its collector is started again, and another may take its place. */
static bool has_grown(struct watch *watch)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_summary summary, watched;

    if (g_get_monotonic_time() < watch->look_again_us)
        return false;
    watch->look_again_us = g_get_monotonic_time() + G_USEC_PER_SEC;

    newest_summary(watch->directory, &summary, error);
    trace_summarize(replay_reader(watch->replay), &watched);
    return selection_end_ns(watch->given, summary.end_ns) > watch->now_ns ||
           (summary.end_ns &&
            summary.start_realtime_ns > watched.start_realtime_ns + watched.end_ns);
}

bool watch_update(struct watch *watch, char error[TRACE_ERROR_SIZE])
{
    int64_t before_ns = watch->now_ns;

    if (watch->finished && !has_grown(watch))
        return true;

    const bool is_read = watch->finished ? join(watch, RECENT_SECONDS * RECENT_SECOND_NS, error)
                                         : read_on(watch, INT64_MAX) ||
                                               join(watch,
                                                    CLAMP((watch->now_ns - before_ns) / 2,
                                                          SHORTEST_LOOK_BACK_NS, RECENT_SECOND_NS),
                                                    error);
    if (is_read)
        count_jobs(watch);
    return is_read;
}

int64_t watch_start(const struct watch *watch)
{
    return MAX(watch->joined_ns, recent_start(watch->now_ns));
}

void watch_close(struct watch *watch)
{
    replay_close(watch->replay);
    tally_clear(watch);
    g_free(watch);
}

double watch_seconds(const struct watch *watch)
{
    return (double)MAX(watch->now_ns - watch_start(watch), 1) / RECENT_SECOND_NS;
}
