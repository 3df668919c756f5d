#include "cli/top/watch.h"

#include <math.h>

#include "analysis/account.h"
#include "libtrace/include/arrays.h"
#include "libtrace/include/job_list.h"
#include "libtrace/include/newest.h"

enum {
    MOST_EVENTS = 2 << 20, /* In one go: a fraction of a second. */
    LOOK_BACK_DIVISOR = 4,
    REST_FACTOR = 20, /* It rests this many times as long as it counts the events of jobs. */
    SHORTEST_LOOK_BACK_NS = 100 * 1000,
    CREDIT_CPU_EVERY_NS = 50 * 1000 * 1000,
};

static void free_name(void *pointer)
{
    struct watched_name *name = pointer;

    records_clear(&name->counter.latest);
    records_clear(&name->gauge.latest);
    g_free(name->text);
    g_free(name);
}

static void free_thread(void *pointer)
{
    struct watched_thread *thread = pointer;

    if (!thread)
        return;
    g_array_unref(thread->begins);
    g_free(thread->sampled);
    g_free(thread);
}

static struct watched_name *name_of(struct watch *watch, const struct trace_name *recorded)
{
    void **slot = pointer_at(watch->names_by_index, recorded->index);

    if (!*slot && !(*slot = g_hash_table_lookup(watch->names, recorded->text))) {
        struct watched_name *name = *slot = g_new0(struct watched_name, 1);

        name->text = g_strdup(recorded->text);
        g_hash_table_insert(watch->names, name->text, name);
    }
    return *slot;
}

static struct watched_thread *thread_of(struct watch *watch, const struct replay_thread *replayed)
{
    void **slot = pointer_at(watch->threads, replayed->thread->index);

    if (!*slot) {
        struct watched_thread *thread = *slot = g_new0(struct watched_thread, 1);

        thread->replayed = replayed;
        thread->changed_ns = thread->credited_ns = thread->accounted_ns = replayed->now_ns;
        thread->begins = ZEROED_ARRAY(int64_t);
    }
    return *slot;
}

static void read_account(struct watched_thread *thread)
{
    int64_t from_ns = thread->accounted_ns, now_ns = thread->replayed->now_ns;

    if (now_ns <= from_ns)
        return;

    int64_t work_ns = account_as_seen(thread->replayed).ns[TRACE_WORKING];
    recent_spread(&thread->busy_ns, from_ns, now_ns, (double)(work_ns - thread->work_ns));
    thread->work_ns = work_ns;
    thread->accounted_ns = now_ns;
}

/* The account takes back work that turns out to have been polling. */
static void take_polls(struct watched_thread *thread, const struct trace_event *event)
{
    const struct replay_thread *replayed = thread->replayed;
    const struct trace_extent run = trace_event_extent(event);
    int64_t taken_ns = replay_unmarked_ns(replayed, REPLAY_POLLING) +
                       replay_unmarked_ns(replayed, REPLAY_UNKNOWN) - thread->polled_ns;

    thread->polled_ns += taken_ns;
    if (taken_ns <= 0 || replayed->last_call || replayed->exited)
        return;

    int64_t from_ns = MAX(run.start_ns, replayed->first_ns);
    recent_spread(&thread->busy_ns, from_ns, replayed->now_ns, (double)-taken_ns);
    thread->work_ns -= taken_ns;
    thread->polling_share = (double)taken_ns / (double)MAX(replayed->now_ns - from_ns, 1);
}

double watch_busy_share(const struct watch *watch, const struct watched_thread *thread)
{
    const struct replay_thread *replayed = thread->replayed;
    int64_t seen_ns = replayed->now_ns - MAX(watch_start(watch), replayed->first_ns);
    int64_t since_polls_ns = replayed->now_ns - replayed->polled_until_ns;
    double busy_ns = recent_sum(&thread->busy_ns, watch->now_ns);

    /* Polls are recorded about once a second. Until a call ends them, they are taken to go on. */
    if (!watch->has_ended && thread->changed_ns < replayed->polled_until_ns &&
        since_polls_ns < 2 * RECENT_SECOND_NS)
        busy_ns -= thread->polling_share * (double)since_polls_ns;
    return CLAMP(busy_ns / (double)MAX(seen_ns, 1), 0, 1);
}

/* Books the time since the last change to the span that was on top. */
static void credit(struct watch *watch, struct watched_thread *thread,
                   const struct replay_span *top)
{
    int64_t now_ns = thread->replayed->now_ns;

    if (now_ns <= thread->credited_ns)
        return;
    if (top->name)
        recent_add_time(&name_of(watch, top->name)->self_ns, thread->credited_ns, now_ns);
    if (now_ns - thread->accounted_ns >= CREDIT_CPU_EVERY_NS)
        read_account(thread);
    thread->credited_ns = now_ns;
}

static void on_enter(void *context, struct replay_thread *replayed, struct replay_span *span)
{
    struct watch *watch = context;
    struct watched_thread *thread = thread_of(watch, replayed);

    credit(watch, thread, span - 1);
    thread->changed_ns = replayed->now_ns;
    thread->lost_in = NULL;
    *ELEMENT(thread->begins, int64_t, replayed->depth) =
        MIN(replayed->now_ns, watch->clipped_begin_ns);
    watch->clipped_begin_ns = INT64_MAX;
}

int64_t watch_begin_of(const struct watched_thread *thread, uint32_t depth)
{
    return depth < thread->begins->len ? g_array_index(thread->begins, int64_t, depth)
                                       : thread->changed_ns;
}

static void on_leave(void *context, struct replay_thread *replayed, struct replay_span *span)
{
    struct watch *watch = context;
    struct watched_thread *thread = thread_of(watch, replayed);
    struct watched_name *name = name_of(watch, span->name);

    credit(watch, thread, span);
    thread->changed_ns = replayed->now_ns;
    if (span->flags & TRACE_TRUNCATED) {
        thread->lost_in = thread->lost_in ? thread->lost_in : name->text;
        return;
    }
    name->longest_ns =
        MAX(name->longest_ns, replayed->now_ns - watch_begin_of(thread, replayed->depth));
    recent_add(&name->ended, replayed->now_ns, span->ending);
}

static void on_activity(void *context, struct replay_thread *replayed, enum trace_activity activity)
{
    (void)activity;
    credit(context, thread_of(context, replayed), &replayed->stack[replayed->depth]);
}

static void add_to_mean(struct watched_values *values, double value, int sign)
{
    if (!isfinite(value))
        return;
    values->finite += sign;
    values->sum = values->finite ? values->sum + sign * value : 0;
}

/* A sampled thread has the id that the stream which was met first gave it. */
uint64_t watch_thread_key(const struct watch *watch, const struct trace_thread *thread)
{
    return watch->has_sampler
               ? (uint64_t)(uint32_t)thread->process->pid << 32 | (uint32_t)thread->tid
               : thread->id;
}

static void set_value(const struct watch *watch, struct watched_values *values,
                      const struct trace_event *event)
{
    uintptr_t host = (uintptr_t)g_intern_string(event->thread->process->stream->host);
    uint64_t thread = watch_thread_key(watch, event->thread);

    if (!values->latest.count)
        records_init(&values->latest, sizeof(struct watched_value), g_free);

    int64_t at_ns = trace_event_extent(event).start_ns;
    struct watched_value *latest = records_find(&values->latest, host, thread);
    if (latest && at_ns < latest->at_ns)
        return;
    if (latest)
        add_to_mean(values, latest->value, -1);
    else
        latest = records_get(&values->latest, host, thread);
    latest->value = event->type == TRACE_GAUGE ? event->args[0].f : (double)event->args[0].i;
    latest->at_ns = at_ns;
    add_to_mean(values, latest->value, 1);
    if (values->finite)
        trend_set(&values->mean, event->time_ns, values->sum / values->finite);
}

static void take_sampled(struct watch *watch, struct watched_thread *thread,
                         const struct trace_event *event)
{
    if (!thread->sampled) {
        thread->sampled = g_new0(struct sampled, 1);
        thread->sampled->credited_ns = event->time_ns;
    }
    if (event->type == TRACE_CPU_USE ||
        event->time_ns - thread->sampled->credited_ns >= CREDIT_CPU_EVERY_NS)
        sampled_credit(thread->sampled, thread->replayed);
    if (event->type == TRACE_CPU_USE)
        sampled_count(thread->sampled, event);
    if (event->type == TRACE_SAMPLE)
        sampled_add(thread->sampled, trace_call_at(replay_reader(watch->replay), event->args[0].u),
                    event->time_ns);
}

static void on_event(void *context, struct replay_thread *replayed, const struct trace_event *event)
{
    struct watch *watch = context;
    bool clipped = event->flags & TRACE_CLIPPED;
    int64_t begin_ns = clipped ? event->begin_ns : event->time_ns;

    if (trace_type_is_event(event->type) && !(event->flags & (TRACE_CLIPPED | TRACE_TRUNCATED)))
        recent_add(&watch->events, event->time_ns, 1);
    watch->clipped_begin_ns = clipped ? begin_ns : INT64_MAX;
    if (event->type == TRACE_COUNTER) {
        set_value(watch, &name_of(watch, event->name)->counter, event);
    } else if (event->type == TRACE_GAUGE) {
        set_value(watch, &name_of(watch, event->name)->gauge, event);
    } else if (event->type == TRACE_INTERVAL) {
        take_polls(thread_of(watch, replayed), event);
    } else if (event->type == TRACE_STATE) {
        thread_of(watch, replayed)->state_ns = begin_ns;
        thread_of(watch, replayed)->changed_ns = event->time_ns;
    } else if (event->type >= TRACE_SAMPLE && event->type <= TRACE_CPU_USE) {
        take_sampled(watch, thread_of(watch, replayed), event);
    }
}

static bool reopen(struct watch *watch, int64_t back_ns, int64_t *end_ns,
                   char error[TRACE_ERROR_SIZE])
{
    struct replay_options options = {
        .selection = &watch->selection, .follow = true, .with_cpu = true, .leaves_open = true};
    struct trace_summary summary;
    GHashTableIter each;
    void *name;

    replay_close(watch->replay);
    g_ptr_array_set_size(watch->threads, 0);
    g_ptr_array_set_size(watch->names_by_index, 0);
    watch->events = (struct recent){0};
    for (g_hash_table_iter_init(&each, watch->names); g_hash_table_iter_next(&each, NULL, &name);)
        ((struct watched_name *)name)->self_ns = ((struct watched_name *)name)->ended =
            watch->events;
    watch->selection = selection_newest(watch->given, watch->end_ns, back_ns);
    watch->replay = replay_open(watch->directory, &options, error);
    if (!watch->replay)
        return false;
    trace_summarize(replay_reader(watch->replay), &summary);
    *end_ns = selection_end_ns(watch->given, summary.end_ns);
    watch->has_sampler = summary.sampler_count > 0;
    watch->joined_ns = MAX(MAX(summary.first_ns, *end_ns - back_ns),
                           MAX(watch->given->from_ns, watch->given->processes.first_ns));
    replay_add(watch->replay, &(struct replay_consumer){.context = watch,
                                                        .types = REPLAY_ALL,
                                                        .event = on_event,
                                                        .roles = REPLAY_ALL,
                                                        .enter = on_enter,
                                                        .leave = on_leave,
                                                        .activity = on_activity});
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
    for (uint32_t i = 0; i < watch->threads->len; i++) {
        struct watched_thread *thread = watch->threads->pdata[i];

        if (!thread)
            continue;
        credit(watch, thread, &thread->replayed->stack[thread->replayed->depth]);
        read_account(thread);
        if (thread->sampled)
            sampled_credit(thread->sampled, thread->replayed);
    }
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
    watch->names = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_name);
    watch->names_by_index = g_ptr_array_new();
    watch->threads = g_ptr_array_new_with_free_func(free_thread);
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
    struct trace_summary summary = {0}, watched;

    if (g_get_monotonic_time() < watch->look_again_us)
        return false;
    watch->look_again_us = g_get_monotonic_time() + G_USEC_PER_SEC;

    struct trace_reader *reader = trace_open(watch->directory, NULL, error);
    if (reader)
        trace_summarize(reader, &summary);
    trace_close(reader);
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
    g_ptr_array_unref(watch->threads);
    g_ptr_array_unref(watch->names_by_index);
    g_hash_table_unref(watch->names);
    g_free(watch);
}

double watch_seconds(const struct watch *watch)
{
    return (double)MAX(watch->now_ns - watch_start(watch), 1) / RECENT_SECOND_NS;
}
