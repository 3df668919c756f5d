#include "sampler/sampler.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libtrace/include/files.h"
#include "sampler/attach.h"
#include "sampler/clock.h"
#include "sampler/polling.h"
#include "sampler/records.h"

/*
 * While processes come and go, /proc and their files must be read before they vanish. Once all is
 * calm, waking up is most of what a sample costs.
 */
enum { BUSY_STEP_MS = 10, CALM_STEP_MS = 250, STEPS_SINCE_CHANGE = 16, STEPS_FOR_TOTALS = 4 };
enum { POLLING_STEP_MS = 20 };
enum { PROC_SHARE = 50 }; /* Reading /proc takes a fiftieth of a core at most. */

struct sampler {
    struct sampler_settings settings;
    struct sink sink;
    struct tasks tasks;
    bool is_paused;

    /* These are unused when it polls. */
    struct events events;
    struct objects objects;
    struct chains chains;
    struct records records;
    uint64_t asked_at, asking_cost; /* Of ask_proc(). */
};

static int check_settings(const struct sampler_settings *settings, char error[SAMPLER_ERROR_SIZE])
{
    if (settings->hertz < 1 || settings->hertz > 10000)
        snprintf(error, SAMPLER_ERROR_SIZE, "hertz is %u, and must be from 1 to 10000",
                 settings->hertz);
    else if (settings->stack_size < 512 || settings->stack_size > LAYOUT_MAX_STACK_SIZE)
        snprintf(error, SAMPLER_ERROR_SIZE, "stack_size is %u, and must be from 512 to %d bytes",
                 settings->stack_size, LAYOUT_MAX_STACK_SIZE);
    else
        return 0;
    return -EINVAL;
}

int sampler_open(struct sampler **opened, const struct sampler_settings *settings,
                 const struct sink *sink, char error[SAMPLER_ERROR_SIZE])
{
    const int cpu_count = settings->polls ? 0 : (int)sysconf(_SC_NPROCESSORS_CONF);
    struct sampler *sampler = g_new0(struct sampler, 1);
    int status = check_settings(settings, error);

    sampler->settings = *settings;
    sampler->settings.stack_size &= ~7u;
    sampler->sink = *sink;
    prctl(PR_SET_DUMPABLE, 0); /* Our memory holds copies of other programs' stacks. */
    files_raise_limit();
    if (!status && !settings->polls)
        status = events_open(&sampler->events, &sampler->settings, cpu_count, error);
    if (status) {
        g_free(sampler);
        return status;
    }
    tasks_init(&sampler->tasks, &sampler->sink, settings->switches && !settings->polls, cpu_count);
    if (!settings->polls) {
        objects_init(&sampler->objects);
        chains_init(&sampler->chains, &sampler->tasks, &sampler->objects);
        records_init(&sampler->records, &sampler->chains, &sampler->events);
    }
    *opened = sampler;
    return 0;
}

/* Reads the totals, and makes up for records that never came: of an exit, or of a long sleep. */
static void ask_proc(struct sampler *sampler)
{
    struct tasks *tasks = &sampler->tasks;
    const uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GList) threads = tasks_threads(tasks);
    struct proc_thread seen;

    for (GList *link = threads; link; link = link->next) {
        struct thread *thread = link->data;

        if (thread->gone_at && thread->gone_at <= tasks->now) {
            tasks_end(tasks, thread);
        } else if (!thread->gone_at && (thread->may_have_changed || thread->state == SINK_RUNNING ||
                                        !tasks->tells_states)) {
            thread->may_have_changed = false;
            if (!tasks_read_totals(tasks, thread, &seen))
                thread->gone_at = clock_read(CLOCK_MONOTONIC);
            else if (thread->state == SINK_UNKNOWN && seen.state != 'R')
                tasks_set_state(tasks, thread, SINK_BLOCKED, -1);
        }
    }
    sampler->asked_at = tasks->now;
    sampler->asking_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    sampler->records.has_gap = false;
}

static void end_all_threads(struct tasks *tasks)
{
    g_autoptr(GList) threads = tasks_threads(tasks);

    for (GList *link = threads; link; link = link->next)
        tasks_end(tasks, link->data);
}

/* Returns whether the queue was crowded. */
static bool deliver(struct sampler *sampler)
{
    const struct batch batch = rings_take(sampler->events.rings);

    records_deliver(&sampler->records, batch);
    return batch.is_crowded;
}

static void deliver_until_now(struct sampler *sampler)
{
    const uint64_t now = clock_read(CLOCK_MONOTONIC);

    while (sampler->tasks.now < now)
        deliver(sampler);
}

static int calm_wait_ms(const struct sampler *sampler)
{
    const uint64_t calm_ms = (sampler->tasks.now - sampler->records.changed_at) / MILLISECOND;

    return (int)CLAMP(calm_ms / STEPS_SINCE_CHANGE, BUSY_STEP_MS, CALM_STEP_MS);
}

static int step_with_events(struct sampler *sampler)
{
    struct tasks *tasks = &sampler->tasks;
    struct records *records = &sampler->records;
    const bool is_due = clock_read(CLOCK_MONOTONIC) - sampler->asked_at >=
                        MAX(calm_wait_ms(sampler) * MILLISECOND * STEPS_FOR_TOTALS,
                            sampler->asking_cost * PROC_SHARE);
    const bool had_targets = sampler->events.targets->len;

    if (is_due || !g_hash_table_size(tasks->threads))
        events_close_ended(&sampler->events);
    const bool is_crowded = deliver(sampler);
    if (had_targets && !sampler->events.targets->len) {
        deliver_until_now(sampler);
        records_settle_losses(records);
        end_all_threads(tasks);
    }
    if (!sampler->is_paused && (is_due || records->has_gap))
        ask_proc(sampler);
    return is_crowded ? BUSY_STEP_MS : calm_wait_ms(sampler);
}

static int step_by_polling(struct sampler *sampler)
{
    const uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);

    polling_round(&sampler->tasks);
    sampler->tasks.now = clock_read(CLOCK_MONOTONIC);
    const uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    return (int)MAX(POLLING_STEP_MS, cost * PROC_SHARE / MILLISECOND);
}

int sampler_step(struct sampler *sampler)
{
    const int wait_ms =
        sampler->settings.polls ? step_by_polling(sampler) : step_with_events(sampler);

    sampler->sink.watermark(sampler->sink.context, sampler->tasks.now);
    return wait_ms;
}

/* A thread that sleeps throughout gives no record. */
static void find_threads(struct sampler *sampler, int pid)
{
    struct tasks *tasks = &sampler->tasks;
    g_autoptr(GArray) tids = proc_threads(pid);
    struct proc_thread seen;

    for (unsigned i = 0; i < tids->len; i++) {
        const int tid = g_array_index(tids, int, i);

        if (!tasks_thread(tasks, tid) && proc_read_thread(pid, tid, &seen) && !seen.is_exiting)
            tasks_start(tasks, pid, tid, NULL);
    }
}

static void find_objects(struct sampler *sampler, int pid)
{
    struct process *process = tasks_process(&sampler->tasks, pid);

    if (process && process->needs_maps) {
        objects_map_all(&sampler->objects, process->ranges, pid);
        process->needs_maps = false;
    }
}

static void start_polling(struct sampler *sampler, int pid, enum sampler_target target)
{
    polling_add(&sampler->tasks, pid, NULL);
    struct process *process = tasks_process(&sampler->tasks, pid);
    if (process && target == SAMPLER_RUNNING)
        process->first_child_ticks = clock_read(CLOCK_BOOTTIME) / proc_ticks_to_ns(1);
}

int sampler_add(struct sampler *sampler, int pid, enum sampler_target target,
                char error[SAMPLER_ERROR_SIZE])
{
    const bool polls = sampler->settings.polls;
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(int));

    if (!polls)
        deliver_until_now(sampler);
    /* More events would cost the program time, and add nothing. */
    if (tasks_process(&sampler->tasks, pid) && target != SAMPLER_TREE && !sampler->is_paused)
        return 0;
    const int status = attach(polls ? NULL : &sampler->events, pid, target, pids, error);
    if (status)
        return status;
    for (unsigned i = 0; i < pids->len; i++) {
        const int found = g_array_index(pids, int, i);

        if (polls) {
            start_polling(sampler, found, target);
            continue;
        }
        find_threads(sampler, found);
        if (target != SAMPLER_AT_EXEC)
            find_objects(sampler, found);
    }
    if (!polls) {
        deliver_until_now(sampler);
        sampler->records.changed_at = sampler->tasks.now;
        if (target != SAMPLER_AT_EXEC && !sampler->is_paused)
            ask_proc(sampler);
    }
    return 0;
}

void sampler_catch_up(struct sampler *sampler)
{
    if (!sampler->settings.polls)
        deliver_until_now(sampler);
    sampler->asked_at = 0;
    sampler_step(sampler);
}

bool sampler_has(const struct sampler *sampler, int pid)
{
    /* During a pause no exit is seen, so the pid may be another's by now. */
    return tasks_process(&sampler->tasks, pid) && !sampler->is_paused;
}

void sampler_list(const struct sampler *sampler,
                  void (*visit)(void *context, const struct sink_process *), void *context)
{
    GHashTableIter processes;
    void *process;

    g_hash_table_iter_init(&processes, sampler->tasks.processes);
    while (g_hash_table_iter_next(&processes, NULL, &process))
        visit(context, &((struct process *)process)->facts);
}

bool sampler_is_idle(const struct sampler *sampler)
{
    return sampler->settings.polls ? !g_hash_table_size(sampler->tasks.threads)
                                   : !sampler->events.targets->len;
}

void sampler_pause(struct sampler *sampler, bool is_paused)
{
    if (sampler->is_paused == is_paused)
        return;
    sampler->is_paused = sampler->tasks.hides_totals = is_paused;
    if (sampler->settings.polls)
        return;
    if (is_paused)
        events_pause(&sampler->events, true);
    deliver_until_now(sampler);
    sampler->records.is_paused = is_paused;
    records_mark_gap(&sampler->records);
    if (!is_paused)
        events_pause(&sampler->events, false);
}

void sampler_forget(struct sampler *sampler)
{
    if (!sampler->settings.polls)
        chains_forget(&sampler->chains);
}

void sampler_stop(struct sampler *sampler)
{
    const bool polls = sampler->settings.polls;

    if (polls) {
        step_by_polling(sampler);
    } else {
        deliver_until_now(sampler);
        ask_proc(sampler);
        events_keep_first(&sampler->events, 0);
        records_settle_losses(&sampler->records);
    }
    const uint64_t end = sampler->tasks.now;
    tasks_free(&sampler->tasks);
    sampler->sink.watermark(sampler->sink.context, end);
    if (!polls)
        events_close(&sampler->events);
}

void sampler_free(struct sampler *sampler)
{
    if (sampler && !sampler->settings.polls) {
        records_free(&sampler->records);
        chains_free(&sampler->chains);
        objects_free(&sampler->objects);
    }
    g_free(sampler);
}
