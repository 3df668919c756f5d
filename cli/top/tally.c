#include "cli/top/tally.h"

#include <math.h>

#include "analysis/account.h"
#include "libtrace/include/arrays.h"

enum { CREDIT_CPU_EVERY_NS = 50 * 1000 * 1000 };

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

void tally_init(struct watch *watch)
{
    watch->names = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_name);
    watch->names_by_index = g_ptr_array_new();
    watch->threads = g_ptr_array_new_with_free_func(free_thread);
}

void tally_clear(struct watch *watch)
{
    g_ptr_array_unref(watch->threads);
    g_ptr_array_unref(watch->names_by_index);
    g_hash_table_unref(watch->names);
}

void tally_follow(struct watch *watch)
{
    replay_add(watch->replay, &(struct replay_consumer){.context = watch,
                                                        .types = REPLAY_ALL,
                                                        .event = on_event,
                                                        .roles = REPLAY_ALL,
                                                        .enter = on_enter,
                                                        .leave = on_leave,
                                                        .activity = on_activity});
}

void tally_catch_up(struct watch *watch)
{
    for (uint32_t i = 0; i < watch->threads->len; i++) {
        struct watched_thread *thread = watch->threads->pdata[i];

        if (!thread)
            continue;
        credit(watch, thread, &thread->replayed->stack[thread->replayed->depth]);
        read_account(thread);
        if (thread->sampled)
            sampled_credit(thread->sampled, thread->replayed);
    }
}

void tally_forget(struct watch *watch)
{
    GHashTableIter each;
    void *name;

    g_ptr_array_set_size(watch->threads, 0);
    g_ptr_array_set_size(watch->names_by_index, 0);
    watch->events = (struct recent){0};
    for (g_hash_table_iter_init(&each, watch->names); g_hash_table_iter_next(&each, NULL, &name);)
        ((struct watched_name *)name)->self_ns = ((struct watched_name *)name)->ended =
            watch->events;
}
