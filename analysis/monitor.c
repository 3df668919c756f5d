#include "analysis/monitor.h"

#include <signal.h>

#include "analysis/course.h"
#include "analysis/wording.h"
#include "libtrace/include/newest.h"

enum {
    BATCH = 1 << 16,
    PERIOD_US = 500 * 1000,
    LONGEST_CHASE_US = 20 * 1000 * 1000, /* Behind for this long, it skips ahead. */
    REST_FACTOR = 10,                    /* It rests this many times as long as it concludes. */
};

struct monitor {
    const char *directory;
    struct selection selection;
    uint64_t most_events;
    GThread *thread;
    atomic_bool stops;
    GMutex lock;
    GCond changed;
    json_t *result;
};

/* Returns whether to go on. */
static bool rest(struct monitor *monitor, int64_t us)
{
    int64_t until_us = g_get_monotonic_time() + us;

    g_mutex_lock(&monitor->lock);
    while (!monitor->stops && g_cond_wait_until(&monitor->changed, &monitor->lock, until_us))
        continue;
    g_mutex_unlock(&monitor->lock);
    return !monitor->stops;
}

static void publish(struct monitor *monitor, struct report *report, void *course)
{
    course_conclude_anew(course, report);
    wording_apply(report->root);

    json_auto_t *shared =
        json_pack("{sOsOsIsI}", "findings", json_object_get(report->root, "findings"), "steps",
                  json_object_get(report->root, "steps"), "from_ns",
                  (json_int_t)report->totals.first_ns, "to_ns", (json_int_t)report->totals.last_ns);
    json_t *result = json_deep_copy(shared);

    g_mutex_lock(&monitor->lock);
    json_decref(monitor->result);
    monitor->result = result;
    g_cond_broadcast(&monitor->changed);
    g_mutex_unlock(&monitor->lock);
}

/* Returns whether it came to the end of a closed trace. */
static bool follow(struct monitor *monitor, struct report *report)
{
    void *course = course_analysis.start(report);
    int64_t caught_up_us = g_get_monotonic_time();

    for (;;) {
        enum replay_status status = replay_step(report->replay, BATCH);
        int64_t now_us = g_get_monotonic_time();

        if (status == REPLAY_CANCELLED)
            return false;
        if (status == REPLAY_MORE && now_us - caught_up_us < LONGEST_CHASE_US)
            continue;
        if (status != REPLAY_DONE)
            replay_settle(report->replay);
        publish(monitor, report, course);
        if (status != REPLAY_CAUGHT_UP ||
            !rest(monitor, MAX(PERIOD_US, REST_FACTOR * (g_get_monotonic_time() - now_us))))
            return status == REPLAY_DONE;
        caught_up_us = g_get_monotonic_time();
    }
}

/* Returns the number of events, samples and switches, or 0 if the trace cannot be read. */
static uint64_t look_at(const char *directory, struct trace_summary *summary)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = newest_open(directory, error);

    *summary = (struct trace_summary){0};
    if (!reader)
        return 0;

    struct trace_totals totals = newest_totals(reader);
    trace_summarize(reader, summary);
    trace_close(reader);
    return totals.events + totals.samples + totals.cpu_states;
}

/* A closed trace goes on if its collector is started again, and another may take its place. */
static void await_growth(struct monitor *monitor, const struct trace_summary *read)
{
    struct trace_summary now = *read;

    while (now.start_realtime_ns + now.end_ns <= read->start_realtime_ns + read->end_ns &&
           rest(monitor, 2 * PERIOD_US)) {
        char error[TRACE_ERROR_SIZE];
        struct trace_reader *reader =
            trace_open(monitor->directory,
                       &(struct trace_options){.processes = monitor->selection.processes}, error);

        if (reader)
            trace_summarize(reader, &now);
        trace_close(reader);
    }
}

static void *run(void *context)
{
    struct monitor *monitor = context;
    uint64_t most_events = monitor->most_events;

    do {
        char error[TRACE_ERROR_SIZE];
        struct trace_summary summary;
        uint64_t events = look_at(monitor->directory, &summary);
        struct selection selection = monitor->selection;
        struct report_options options = {.replay = {.selection = &selection,
                                                    .follow = true,
                                                    .without_matching = true,
                                                    .cancel = &monitor->stops}};
        struct report report;

        if (events > most_events)
            selection = selection_newest(
                &selection, summary.end_ns,
                1 + (int64_t)((double)summary.end_ns * ratio(most_events, events)));

        bool is_done =
            report_open(&report, monitor->directory, &options, error) && follow(monitor, &report);
        if (is_done)
            trace_summarize(replay_reader(report.replay), &summary);
        report_close(&report);
        if (is_done)
            await_growth(monitor, &summary);
        most_events = is_done ? monitor->most_events : MONITOR_QUICK_LOOK;
    } while (rest(monitor, PERIOD_US));
    return NULL;
}

struct monitor *monitor_start(const char *directory, const struct selection *selection,
                              uint64_t most_events)
{
    struct monitor *monitor = g_new0(struct monitor, 1);
    sigset_t all, before;

    monitor->directory = directory;
    if (selection)
        monitor->selection = *selection;
    monitor->most_events = most_events;
    g_mutex_init(&monitor->lock);
    g_cond_init(&monitor->changed);
    /* Signals are for the caller's threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    monitor->thread = g_thread_new("monitor", run, monitor);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return monitor;
}

void monitor_stop(struct monitor *monitor)
{
    g_mutex_lock(&monitor->lock);
    monitor->stops = true;
    g_cond_broadcast(&monitor->changed);
    g_mutex_unlock(&monitor->lock);
    g_thread_join(monitor->thread);
    g_mutex_clear(&monitor->lock);
    g_cond_clear(&monitor->changed);
    json_decref(monitor->result);
    g_free(monitor);
}

json_t *monitor_result(struct monitor *monitor, int64_t patience_us)
{
    int64_t until_us = g_get_monotonic_time() + patience_us;

    g_mutex_lock(&monitor->lock);
    while (!monitor->result && g_cond_wait_until(&monitor->changed, &monitor->lock, until_us))
        continue;

    json_t *result = json_deep_copy(monitor->result);
    g_mutex_unlock(&monitor->lock);
    return result;
}
