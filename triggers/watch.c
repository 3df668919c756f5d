#include "triggers/watch.h"

#include "analysis/json.h"
#include "analysis/monitor.h"
#include "libtrace/include/name_glob.h"
#include "libtrace/include/newest.h"
#include "triggers/deaths.h"

/* A reader remembers every thread, so after so many it is opened anew. */
enum { MOST_THREADS = 20000, EVENTS_A_STEP = 1 << 18 };

#define TEND_US 50000
#define SAME_FINDING_NS 1000000000

struct finding_seen {
    const char *kind;
    int64_t at_ns;
};

struct watch {
    const struct trigger_orders *orders;
    struct incidents incidents;
    struct selection selection;
    struct replay *replay; /* NULL while the trace cannot be read. */
    struct deaths *deaths;
    struct monitor *monitor;
    GArray *findings_seen;
    int64_t first_ns;   /* Where it began to watch; -1 before that. */
    int64_t scanned_ns; /* Open spans have been looked at up to here. */
    int64_t shortest_limit_ns, tended_us;
    bool is_done; /* The replay has met the end of a closed trace. */
};

/* ---- Spans and marks ---- */

/* INT64_MAX if the span has none. */
static int64_t limit_of(const struct watch *watch, const struct trace_name *name)
{
    const struct trigger_settings *settings = &watch->orders->settings;
    int64_t limit_ns = INT64_MAX;

    for (unsigned i = 0; i < settings->span_count; i++)
        if (name_matches(settings->spans[i].name, name->text))
            limit_ns = MIN(limit_ns, (int64_t)settings->spans[i].longer_than_ns);
    return limit_ns;
}

static void on_end(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct watch *watch = context;
    const int64_t ns = event->time_ns - event->begin_ns;

    if (ns <= watch->shortest_limit_ns || ns <= limit_of(watch, event->name))
        return;

    /* The beginning of a very long span was kept while it was open. */
    const bool was_seen = watch->scanned_ns - event->begin_ns > limit_of(watch, event->name);
    const struct trace_process *process = thread->thread->process;
    incidents_add(
        &watch->incidents, "span",
        (struct trace_extent){was_seen ? event->time_ns : event->begin_ns, event->time_ns},
        g_strdup_printf("the span %s of %s (pid %d) took %s", event->name->text, process->command,
                        process->pid, units_duration(ns).text));
}

static void scan_open_spans(struct watch *watch, const struct replay_thread *thread, int64_t now_ns)
{
    const struct trace_process *process = thread->thread->process;

    for (uint32_t depth = 1; depth <= thread->depth; depth++) {
        const struct replay_span *span = &thread->stack[depth];

        if (span->role == REPLAY_TASK || now_ns - span->begin_ns <= watch->shortest_limit_ns)
            continue;
        const int64_t limit_ns = limit_of(watch, span->name);
        if (now_ns - span->begin_ns > limit_ns && watch->scanned_ns - span->begin_ns <= limit_ns)
            incidents_add(&watch->incidents, "span",
                          (struct trace_extent){span->begin_ns, span->begin_ns + limit_ns},
                          g_strdup_printf("the span %s of %s (pid %d) was still open after %s",
                                          span->name->text, process->command, process->pid,
                                          units_duration(limit_ns).text));
    }
}

static void on_mark(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct watch *watch = context;
    const struct trigger_settings *settings = &watch->orders->settings;
    const struct trace_process *process = thread->thread->process;
    unsigned i = 0;

    while (i < settings->mark_count && !name_matches(settings->marks[i], event->name->text))
        i++;
    if (i < settings->mark_count)
        incidents_add(&watch->incidents, "mark",
                      (struct trace_extent){event->time_ns, event->time_ns},
                      g_strdup_printf("the mark %s of %s (pid %d)", event->name->text,
                                      process->command, process->pid));
}

/* ---- Findings ---- */

/* A finding stays in the monitor's list, and its time may still shift a little. */
static bool is_new(struct watch *watch, struct finding_seen finding)
{
    for (guint i = 0; i < watch->findings_seen->len; i++) {
        const struct finding_seen *seen =
            &g_array_index(watch->findings_seen, struct finding_seen, i);

        if (seen->kind == finding.kind && ABS(seen->at_ns - finding.at_ns) <= SAME_FINDING_NS)
            return false;
    }
    g_array_append_val(watch->findings_seen, finding);
    return finding.at_ns >= watch->first_ns;
}

static void take_findings(struct watch *watch)
{
    const struct trigger_settings *settings = &watch->orders->settings;
    json_auto_t *result = monitor_result(watch->monitor, 0);
    const json_t *findings = json_object_get(result, "findings");

    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *kind = string_at(finding, "kind");
        const struct finding_seen seen = {settings->hangs && g_strcmp0(kind, "hung") == 0 ? "hang"
                                          : settings->slowdowns && g_strcmp0(kind, "slowdown") == 0
                                              ? "slowdown"
                                              : NULL,
                                          (int64_t)sum_at(finding, "from_ns")};

        /* Up to the present, so that the cut shows the finding too. */
        if (seen.kind && is_new(watch, seen))
            incidents_add(&watch->incidents, seen.kind,
                          (struct trace_extent){seen.at_ns,
                                                MAX((int64_t)sum_at(result, "to_ns"), seen.at_ns)},
                          g_strdup(string_at(finding, "text") ?: kind));
    }
}

/* ---- Following ---- */

static bool is_own_host(const void *orders, const char *host)
{
    return g_str_equal(host, ((const struct trigger_orders *)orders)->host);
}

static void on_problem(void *context, enum trace_problem problem, const char *message)
{
    if (problem == TRACE_MISSED)
        ((struct watch *)context)->incidents.say(message);
}

static bool find_start(struct watch *watch)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_summary summary;

    if (!newest_summary(watch->orders->trace, &summary, error))
        return false;
    watch->first_ns = watch->scanned_ns =
        CLAMP(watch->orders->since_ns - summary.start_realtime_ns, 0, summary.end_ns);
    return true;
}

/* The present replay stays if no other can be opened. */
static void open_replay(struct watch *watch)
{
    const struct trigger_settings *settings = &watch->orders->settings;
    char error[TRACE_ERROR_SIZE];

    if (watch->first_ns < 0 && !find_start(watch))
        return;
    /* A closed trace has given its last event too, which must not fire again. */
    watch->selection.from_ns = watch->scanned_ns + watch->is_done;

    struct replay *replay =
        replay_open(watch->orders->trace,
                    &(struct replay_options){.selection = &watch->selection,
                                             .follow = true,
                                             .hosts = {is_own_host, watch->orders},
                                             .without_matching = true,
                                             .on_problem = on_problem,
                                             .context = watch},
                    error);
    if (!replay)
        return;
    deaths_free(watch->deaths);
    replay_close(watch->replay);
    watch->replay = replay;
    watch->incidents.reader = replay_reader(replay);
    watch->deaths = settings->signals ? deaths_new(&watch->incidents, replay) : NULL;
    watch->is_done = false;
    if (settings->span_count)
        replay_add(replay, &(struct replay_consumer){
                               .context = watch, .types = REPLAY_BIT(TRACE_END), .event = on_end});
    if (settings->mark_count)
        replay_add(replay, &(struct replay_consumer){.context = watch,
                                                     .types = REPLAY_BIT(TRACE_MARK),
                                                     .event = on_mark});
    if (!settings->hangs && !settings->slowdowns)
        return;
    if (watch->monitor)
        monitor_stop(watch->monitor);
    watch->monitor = monitor_start(watch->orders->trace, NULL, MONITOR_QUICK_LOOK);
}

static void tend(struct watch *watch)
{
    struct trace_summary summary;

    trace_summarize(replay_reader(watch->replay), &summary);

    const int64_t now_ns = MAX(MIN(summary.position_ns, summary.end_ns), watch->scanned_ns);
    for (uint32_t i = 0;
         watch->orders->settings.span_count && i < replay_thread_count(watch->replay); i++) {
        const struct replay_thread *thread = replay_thread_at(watch->replay, i);

        if (thread && !thread->exited)
            scan_open_spans(watch, thread, now_ns);
    }
    watch->scanned_ns = now_ns;
    if (watch->deaths)
        deaths_tend(watch->deaths);
    if (watch->monitor)
        take_findings(watch);
    incidents_tend(&watch->incidents, now_ns);
    watch->tended_us = g_get_monotonic_time();
}

/* The threads that still live would be met again at once. */
static bool remembers_too_much(const struct watch *watch)
{
    uint32_t exited = 0;

    for (uint32_t i = 0; i < replay_thread_count(watch->replay); i++) {
        const struct replay_thread *thread = replay_thread_at(watch->replay, i);

        exited += thread && thread->exited;
    }
    return exited > MOST_THREADS;
}

bool watch_step(struct watch *watch)
{
    if (!watch->replay || watch->is_done)
        open_replay(watch);
    if (!watch->replay)
        return false;

    const enum replay_status status = replay_step(watch->replay, EVENTS_A_STEP);
    watch->is_done = status == REPLAY_DONE;
    if (status == REPLAY_MORE && g_get_monotonic_time() - watch->tended_us < TEND_US)
        return true;
    tend(watch);
    if (replay_thread_count(watch->replay) > MOST_THREADS && remembers_too_much(watch))
        open_replay(watch);
    return status == REPLAY_MORE;
}

struct watch *watch_new(const struct trigger_orders *orders, void (*say)(const char *text))
{
    struct watch *watch = g_new(struct watch, 1);

    *watch = (struct watch){.orders = orders,
                            .incidents = {.orders = orders, .say = say, .kept = {0, -1}},
                            .findings_seen = g_array_new(FALSE, FALSE, sizeof(struct finding_seen)),
                            .first_ns = -1,
                            .shortest_limit_ns = INT64_MAX};
    for (unsigned i = 0; i < orders->settings.span_count; i++)
        watch->shortest_limit_ns =
            MIN(watch->shortest_limit_ns, (int64_t)orders->settings.spans[i].longer_than_ns);
    return watch;
}

void watch_finish(struct watch *watch)
{
    const int64_t stopped_ns = g_get_real_time() * 1000;
    struct trace_summary summary = {0};

    /* After a restart, the next collector's watch takes over from here. */
    while (watch_step(watch) &&
           summary.end_realtime_ns - (summary.end_ns - summary.position_ns) < stopped_ns)
        trace_summarize(replay_reader(watch->replay), &summary);
    deaths_free(watch->deaths);
    incidents_tend(&watch->incidents, INT64_MAX);
    if (watch->monitor)
        monitor_stop(watch->monitor);
    replay_close(watch->replay);
    g_array_unref(watch->findings_seen);
    g_free(watch);
}
