#include "sampler/records.h"

#include <sys/resource.h>

#include "sampler/clock.h"

void records_init(struct records *records, struct chains *chains, struct events *events)
{
    *records = (struct records){.tasks = chains->tasks,
                                .chains = chains,
                                .events = events,
                                .period_ns = SECOND / events->settings.hertz,
                                .timers = g_new0(struct timer, RECORDS_TIMERS_REMEMBERED),
                                .last_times = g_new0(uint64_t, events->cpu_count),
                                .running_tids = g_new0(int, events->cpu_count),
                                .counted_at = chains->tasks->now};
    for (int cpu = 0; cpu < events->cpu_count; cpu++)
        records->last_times[cpu] = records->tasks->now;
}

void records_free(struct records *records)
{
    g_free(records->timers);
    g_free(records->last_times);
    g_free(records->running_tids);
}

static int *exit_slot(struct records *records, int tid)
{
    return &records->exited[tid % RECORDS_EXITS_REMEMBERED];
}

static void tell_sample(struct records *records, struct thread *thread, int cpu, uint32_t stack)
{
    const struct sink *sink = records->tasks->sink;

    records->sampled_ns += records->period_ns;
    sink->sample(sink->context, records->tasks->now, &thread->facts, cpu, stack);
}

static int64_t *unexplained_time(struct records *records, uint64_t timer_id)
{
    struct timer *timer = &records->timers[timer_id % RECORDS_TIMERS_REMEMBERED];

    if (timer->id != timer_id)
        *timer = (struct timer){.id = timer_id};
    return &timer->unexplained_ns;
}

/*
 * A timer fires after every period that it has run. If that gave no sample, it fired in the kernel;
 * a quarter of a period is allowed for lateness. The count is kept by timer, because related
 * threads swap theirs when one follows another on a CPU.
 */
static void count_running_time(struct records *records, struct thread *thread)
{
    const uint64_t elapsed = records->tasks->now - thread->counted_until;

    thread->counted_until = records->tasks->now;
    if (thread->state != SINK_RUNNING)
        return;
    int64_t *unexplained = unexplained_time(records, thread->timer_id);
    for (*unexplained += (int64_t)elapsed; *unexplained >= records->period_ns * 5 / 4;
         *unexplained -= records->period_ns)
        tell_sample(records, thread, thread->cpu, chains_kernel(records->chains));
}

static void set_state(struct records *records, struct thread *thread, enum sink_state state,
                      int cpu)
{
    count_running_time(records, thread);
    thread->may_have_changed = true;
    if (state == SINK_RUNNING)
        records->running_tids[cpu] = thread->facts.tid;
    if (!records->is_paused)
        tasks_set_state(records->tasks, thread, state, cpu);
}

void records_mark_gap(struct records *records)
{
    g_autoptr(GList) threads = tasks_threads(records->tasks);

    for (GList *link = threads; link; link = link->next) {
        struct thread *thread = link->data;

        tasks_set_state(records->tasks, thread, SINK_UNKNOWN, -1);
        thread->may_have_changed = thread->process->needs_maps = true;
    }
    memset(records->exited, 0, sizeof records->exited);
    records->has_gap = true;
}

static void tell_loss(struct records *records, uint64_t since, uint64_t total)
{
    const struct sink *sink = records->tasks->sink;

    if (total > records->lost)
        sink->lost(sink->context, records->tasks->now, since, total - records->lost);
    records->lost = MAX(records->lost, total);
}

/* Each new thread's timer starts from zero, so its first sample comes after a whole period. */
static void tell_of_short_lives(struct records *records)
{
    enum { FEWEST_PERIODS = 20, LEAST_PERCENT = 20 };
    const int64_t missing = records->unsampled_ns, all = missing + records->sampled_ns;

    if (missing >= FEWEST_PERIODS * records->period_ns && missing >= all / 100 * LEAST_PERCENT)
        tasks_notice(records->tasks,
                     "%.0f%% of the CPU time has no samples, because many threads or processes ran "
                     "for little more than the %.2g ms between two samples, or less: raise "
                     "sampling.hertz to see it",
                     100.0 * (double)missing / (double)all, (double)records->period_ns / 1e6);
    records->sampled_ns = records->unsampled_ns = 0;
}

void records_settle_losses(struct records *records)
{
    uint64_t since = records->tasks->now;

    for (int cpu = 0; cpu < records->events->cpu_count; cpu++)
        since = MIN(since, records->last_times[cpu]);
    tell_loss(records, since, records->events->lost_by_closed);
    tell_of_short_lives(records);
}

static void load_registers(struct unwinder *unwinder, const struct record_sample *sample)
{
#if defined(__x86_64__)
    /* The kernel has ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. */
    static const uint8_t in_dwarf[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};

    for (int i = 0; i < REGISTER_COUNT; i++)
        unwinder->registers[in_dwarf[i]] = sample->registers[i];
#else
    memcpy(unwinder->registers, sample->registers, sizeof unwinder->registers);
#endif
}

/* A ring holds only 8 such copies. A small stack_size is a request to lose fewer records. */
static bool can_afford_deep(const struct sampler_settings *settings)
{
    enum { MOST_HERTZ = 1000 };

    return settings->hertz <= MOST_HERTZ && settings->stack_size >= SAMPLER_DEFAULTS.stack_size &&
           settings->stack_size < LAYOUT_MAX_STACK_SIZE;
}

/* Outer frames that are read later, or taken from another sample, might never have been there. */
static void deepen(struct records *records, struct thread *thread)
{
    struct events *events = records->events;
    struct proc_thread seen;
    struct rlimit descriptors;

    thread->wants_deep = true;
    if (events->settings.deepens && can_afford_deep(&events->settings) &&
        rings_size(events->rings) >= (size_t)8 * LAYOUT_MAX_STACK_SIZE &&
        getrlimit(RLIMIT_NOFILE, &descriptors) == 0 &&
        events->targets->len + events->cpu_count < descriptors.rlim_cur / 2 &&
        proc_read_thread(thread->facts.pid, thread->facts.tid, &seen))
        events_add(events, thread->facts.tid, EVENTS_DEEP);
}

/* A coroutine's stack may lie inside its thread's, so the end never moves down. */
static void learn_stack_end(struct records *records, struct thread *thread,
                            const struct queued *queued, const struct unwinder *unwinder,
                            enum unwind_result result)
{
    enum { MARGIN = 256 };
    const uint64_t outermost = unwinder->registers[REGISTER_SP];

    if (result == UNWIND_BEYOND_COPY && queued->is_trimmed)
        thread->stack_end = UINT64_MAX;
    else if (result == UNWIND_OUTERMOST && outermost > thread->stack_end)
        thread->stack_end = outermost + MARGIN;
    else
        return;
    rings_trim_stacks(records->events->rings, thread->facts.tid, queued->origin.time,
                      thread->stack_end);
}

static bool has_stack(const struct queued *queued)
{
    return queued->record->type == PERF_RECORD_SAMPLE &&
           queued->record->size > sizeof(struct record_sample);
}

static bool is_deep(const struct records *records, const struct queued *queued)
{
    return has_stack(queued) && ((const struct record_sample *)queued->record)->stack_size >
                                    records->events->settings.stack_size;
}

static void on_sample(struct records *records, struct thread *thread, const struct queued *queued)
{
    const struct record_sample *sample = (const void *)queued->record;
    struct unwinder unwinder = {.copy = sample->stack, .copy_size = queued->stack_copied};
    enum unwind_result end;

    thread->is_deep |= is_deep(records, queued);
    if (records->is_paused || !has_stack(queued) || thread->is_deep != is_deep(records, queued))
        return;
    load_registers(&unwinder, sample);
    unwinder.copy_start = unwinder.registers[REGISTER_SP];
    if (sample->abi != PERF_SAMPLE_REGS_ABI_64)
        unwinder.copy_size = 0;
    tell_sample(records, thread, queued->cpu,
                chains_unwind(records->chains, thread->process, &unwinder, &end));
    learn_stack_end(records, thread, queued, &unwinder, end);

    if (end == UNWIND_BEYOND_COPY && unwinder.copy_size == sample->stack_size &&
        !thread->wants_deep)
        deepen(records, thread);
}

static void end_process(struct tasks *tasks, int pid)
{
    g_autoptr(GList) threads = tasks_process(tasks, pid) ? tasks_threads(tasks) : NULL;

    for (GList *link = threads; link; link = link->next)
        if (((struct thread *)link->data)->facts.pid == pid)
            tasks_end(tasks, link->data);
}

static void on_fork(struct records *records, struct thread *creator, const struct record_task *fork)
{
    struct thread *thread = tasks_thread(records->tasks, fork->tid);

    if (fork->tid <= 0 || thread == creator)
        return;
    *exit_slot(records, fork->tid) = 0;
    /* An attach may have found it first. Otherwise this is an earlier one, whose exit was lost. */
    if (thread && thread->facts.pid == fork->pid && !thread->gone_at && !thread->counted_until)
        return;
    if (thread)
        tasks_end(records->tasks, thread);
    if (fork->pid != creator->facts.pid)
        end_process(records->tasks, fork->pid);
    thread = tasks_start(records->tasks, fork->pid, fork->tid, creator);
    set_state(records, thread, SINK_PREEMPTED, -1);
}

static void on_name(struct records *records, struct thread *thread, const struct queued *queued)
{
    const struct record_name *record = (const void *)queued->record;
    struct thread *named = tasks_thread(records->tasks, record->tid);

    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        /* It may be another thread under the same id, with other events. */
        for (int cpu = 0; cpu < records->events->cpu_count; cpu++)
            thread->event_ids[cpu] = cpu == queued->cpu ? queued->origin.event_id : 0;
        thread->start_ticks = thread->stack_end = 0;
        thread->is_deep = false;
        tasks_exec(records->tasks, thread, record->name);
    } else if (named) {
        tasks_rename(records->tasks, named, record->name);
    }
}

static void on_mapping(struct records *records, struct process *process,
                       const struct record_mapping *record)
{
    struct mapping mapping = {record->start, record->size, record->file_position,
                              .path = record->path};

    if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        mapping.build_id = record->build_id;
        mapping.build_id_size = MIN(record->build_id_size, sizeof record->build_id);
    } else {
        mapping.inode = record->inode;
    }
    objects_map(records->chains->objects, process->ranges, process->facts.pid, records->tasks->now,
                &mapping);
}

static void on_thread_exit(struct records *records, struct thread *thread)
{
    struct proc_thread seen;

    tasks_read_totals(records->tasks, thread, &seen);
    records->unsampled_ns += MAX(*unexplained_time(records, thread->timer_id), 0);
    *exit_slot(records, thread->facts.tid) = thread->facts.tid;
    tasks_end(records->tasks, thread);
}

/* The thread that was running, or NULL if the record is to be ignored. */
static struct thread *origin_of(struct records *records, const struct queued *queued)
{
    const struct record_origin *origin = &queued->origin;
    const struct perf_event_header *header = queued->record;
    struct thread *thread = tasks_thread(records->tasks, origin->tid);

    if (origin->pid <= 0 || origin->tid <= 0)
        return NULL;
    if (thread && thread->facts.pid != origin->pid) {
        tasks_end(records->tasks, thread);
        thread = NULL;
    }
    if (!thread) {
        const bool is_exec =
            header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC;

        if (*exit_slot(records, origin->tid) == origin->tid && !is_exec)
            return NULL;
        thread = tasks_start(records->tasks, origin->pid, origin->tid, NULL);
    }
    if (is_deep(records, queued))
        return thread;
    /* A thread that was born during an attach has its own events and inherited ones. One counts. */
    uint64_t *event_id = &thread->event_ids[queued->cpu];
    *event_id = *event_id ?: origin->event_id;
    return *event_id == origin->event_id ? thread : NULL;
}

static enum sink_state state_after(const struct perf_event_header *header)
{
    if (header->type != PERF_RECORD_SWITCH || !(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
        return SINK_RUNNING;
    return header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SINK_PREEMPTED : SINK_BLOCKED;
}

/* The samples that are held back must not count as time in the kernel. */
static void on_throttle(struct records *records, const struct queued *queued)
{
    *unexplained_time(records, queued->origin.timer_id) = -(int64_t)(10 * MILLISECOND);
    if (!records->was_throttled)
        tasks_notice(records->tasks, "the kernel holds back samples, because hertz is too close to "
                                     "kernel.perf_event_max_sample_rate");
    records->was_throttled = true;
}

static void deliver(struct records *records, const struct queued *queued)
{
    const void *record = queued->record;
    const uint32_t type = queued->record->type;

    if (type == PERF_RECORD_LOST) {
        records->lost_in_rings += ((const struct record_lost *)record)->count;
        tell_loss(records, records->last_times[queued->cpu], records->lost_in_rings);
        records_mark_gap(records);
        return;
    }
    if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE) {
        on_throttle(records, queued);
        return;
    }
    struct thread *thread = origin_of(records, queued);
    if (!thread)
        return;
    if (is_deep(records, queued)) {
        on_sample(records, thread, queued);
        return;
    }
    set_state(records, thread, state_after(record), queued->cpu);
    thread->timer_id = queued->origin.timer_id;
    if (type == PERF_RECORD_SAMPLE) {
        *unexplained_time(records, thread->timer_id) = 0;
        on_sample(records, thread, queued);
    }
    if (type == PERF_RECORD_SAMPLE || type == PERF_RECORD_SWITCH)
        return;

    records->changed_at = records->tasks->now;
    if (type == PERF_RECORD_FORK)
        on_fork(records, thread, record);
    else if (type == PERF_RECORD_COMM)
        on_name(records, thread, queued);
    else if (type == PERF_RECORD_MMAP2)
        on_mapping(records, thread->process, record);
    else if (type == PERF_RECORD_EXIT)
        on_thread_exit(records, thread);
}

/*
 * A thread that stays in the kernel gives no record. Its samples must still get their own times,
 * or they would all fall into whatever span comes next.
 */
static void move_to(struct records *records, uint64_t time)
{
    struct tasks *tasks = records->tasks;

    for (const uint64_t step = records->period_ns / 2; records->counted_at + step <= time;) {
        records->counted_at += step;
        tasks->now = MAX(tasks->now, records->counted_at);
        for (int cpu = 0; cpu < records->events->cpu_count; cpu++) {
            const int tid = records->running_tids[cpu];
            struct thread *thread = tid ? tasks_thread(tasks, tid) : NULL;

            if (thread && thread->state == SINK_RUNNING)
                count_running_time(records, thread);
            else
                records->running_tids[cpu] = 0;
        }
    }
    tasks->now = MAX(tasks->now, time);
}

/* The copy has left the cache by now, and unwinding would wait for one line after another. */
static void prefetch(const struct queued *queued)
{
    enum { LINE = 64 };

    for (size_t at = 0; at < queued->size; at += LINE)
        __builtin_prefetch((const char *)queued + at);
}

void records_deliver(struct records *records, struct batch batch)
{
    struct tasks *tasks = records->tasks;

    for (size_t at = 0; at < batch.size;) {
        const struct queued *queued = (const struct queued *)(batch.bytes + at);

        at += queued->size;
        if (has_stack(queued))
            prefetch(queued);
        move_to(records, queued->origin.time);
        deliver(records, queued);
        /* Samples that may be lost must not count as time in the kernel. */
        if (queued->crowds_ring)
            records->running_tids[queued->cpu] = 0;
        if (queued->fills_ring)
            records_mark_gap(records);
        records->last_times[queued->cpu] = tasks->now;
    }
    move_to(records, batch.until);
}
