/*
 * What the sampler says of each thread. A thread's time is summed by activity anyway, so a change
 * of CPU state only has to share out what has been added to those sums since the change before.
 */
#include <string.h>

#include "libtrace/replay/private.h"

enum { FEWEST_WAKEUPS = 20 };    /* To judge others by. */
#define LONGEST_LAG_NS 300e6     /* From the time of a TRACE_CPU_USE until its counts were read. */
#define LATEST_EXIT_NS 250000000 /* Until the collector notices one. */
#define LONGEST_YIELDING_NS 200000000 /* In the kernel, after a sample in an idle loop. */
enum { VOTES_OF_A_YIELD = 8, MOST_VOTES = 32 };

struct split {
    int64_t ns[TRACE_CPU_STATE_COUNT][TRACE_ACTIVITY_COUNT];
};

/* The time for which there are both switches and the kernel's counts. */
struct overlap {
    double length_ns, counted_running_ns, counted_waiting_ns, running_ns, preempted_ns;
    uint64_t wakeups;
};

struct cpu {
    struct split split;
    int64_t shared_out_ns[TRACE_ACTIVITY_COUNT];
    int64_t state_since_ns;
    const struct trace_name *state_name;
    int32_t core;
    struct split when_last_unknown;
    int64_t last_unknown_ns;
    int64_t overruled_ns[REPLAY_PART_COUNT];
    enum replay_part last_wait; /* That a sample showed... */
    int64_t since_wait_ns;      /* ...this much sampled time ago. */
    int yield_votes;            /* Positive while its time in the kernel is put down to yielding. */
    int64_t sampled_ns;
    int64_t uncounted_kernel_ns; /* Sampled since the last TRACE_CPU_USE. */
    uint64_t samples;
    /* The sums of TRACE_CPU_USE, and where the thread stood at the last. */
    double use[TRACE_USE_MAJOR_FAULTS + 1];
    bool has_use;
    int64_t use_at_ns, recorded_at_use_ns;
    struct replay_cpu_split split_at_use;
    uint64_t wakeups, wakeups_at_use;
    struct overlap overlap;
};

static int64_t recorded(const int64_t ns[TRACE_ACTIVITY_COUNT])
{
    int64_t sum = 0;

    for (int activity = TRACE_WORKING; activity < TRACE_ACTIVITY_COUNT; activity++)
        sum += ns[activity];
    return sum;
}

static struct cpu *cpu_of(struct thread *thread)
{
    if (!thread->cpu) {
        thread->cpu = g_new0(struct cpu, 1);
        thread->cpu->use_at_ns = thread->cpu->last_unknown_ns = thread->public.now_ns;
        thread->public.is_sampled = true;
    }
    return thread->cpu;
}

void cpu_carry(struct partial *partial, struct thread *thread)
{
    if (!thread->cpu)
        return;
    if (partial->is_merging)
        thread->cpu = g_new(struct cpu, 1);
    PARTIAL_COPY(partial, *thread->cpu);
    PARTIAL_MEND(partial, thread->cpu->state_name);
}

static enum trace_activity activity_of(enum replay_part part)
{
    return !part ? TRACE_WORKING : part == REPLAY_OVERHEAD ? TRACE_RUNTIME : TRACE_WAITING;
}

int64_t cpu_overruled_ns(const struct thread *thread, enum replay_part part)
{
    const enum trace_activity activity = activity_of(part);

    if (!thread->cpu)
        return 0;
    return thread->cpu->overruled_ns[part] +
           (part == thread->overruled
                ? thread->public.activity_ns[activity] - thread->cpu->shared_out_ns[activity]
                : 0);
}

static void share_out(struct thread *thread)
{
    struct cpu *cpu = thread->cpu;

    if (thread->overruled)
        cpu->overruled_ns[thread->overruled] = cpu_overruled_ns(thread, thread->overruled);
    for (int activity = 0; activity < TRACE_ACTIVITY_COUNT; activity++) {
        cpu->split.ns[thread->public.cpu_state][activity] +=
            thread->public.activity_ns[activity] - cpu->shared_out_ns[activity];
        cpu->shared_out_ns[activity] = thread->public.activity_ns[activity];
    }
}

enum trace_activity cpu_overrule(struct thread *thread, enum trace_activity marked)
{
    const enum trace_cpu_state state = thread->public.cpu_state;

    share_out(thread);
    if (marked != TRACE_WORKING) {
        thread->overruled = 0;
        return marked;
    }
    if (state == TRACE_CPU_BLOCKED)
        thread->overruled = REPLAY_BLOCKED;
    else if (state == TRACE_CPU_PREEMPTED && thread->last_seen == REPLAY_OVERHEAD)
        thread->overruled = 0;
    else
        thread->overruled = thread->last_seen;
    return activity_of(thread->overruled);
}

/* Time in the kernel has no stack, and a loop that yields spends most of its time there. A sample
 * in sched_yield speaks for that, and each return from the kernel to work speaks against it. */
static enum replay_part judge(struct replay *replay, struct thread *thread,
                              const struct trace_call *call, int64_t ns)
{
    struct cpu *cpu = cpu_of(thread);
    const struct trace_call *before = thread->public.last_call;

    cpu->since_wait_ns += ns;
    if (call->kind == TRACE_FRAME_KERNEL) {
        if (cpu->since_wait_ns <= LONGEST_YIELDING_NS &&
            (cpu->yield_votes > 0 || replay_part_waits(thread->last_seen)))
            return cpu->last_wait;
        return thread->last_seen == REPLAY_OVERHEAD ? REPLAY_OVERHEAD : REPLAY_WORK;
    }

    const enum replay_part part = idle_loops_judge(&replay->idle_loops, replay->reader, call);
    if (replay_part_waits(part)) {
        cpu->last_wait = part;
        cpu->since_wait_ns = 0;
    }
    if (part == REPLAY_POLLING && g_str_has_suffix(call->function->name->text, "sched_yield"))
        cpu->yield_votes = MIN(cpu->yield_votes + VOTES_OF_A_YIELD, MOST_VOTES);
    else if (part == REPLAY_WORK && before && before->kind == TRACE_FRAME_KERNEL)
        cpu->yield_votes = MAX(cpu->yield_votes - 1, 0);
    return part;
}

/* Each sample decides on the CPU time up to the next, so the sums are as exact as the samples. */
void cpu_judge_sample(struct replay *replay, struct thread *thread, const union trace_arg *args)
{
    if (thread->public.activity != TRACE_WORKING && !thread->overruled)
        return;

    enum replay_part seen =
        judge(replay, thread, trace_call_at(replay->reader, args[0].u), replay_sample_ns(args));
    seen = seen == REPLAY_WORK ? 0 : seen;
    if (seen == thread->last_seen)
        return;
    share_out(thread);
    thread->last_seen = seen;
    thread->overruled = thread->quick = false;
    update_activity(replay, thread);
}

int64_t cpu_move_work_to_waiting(struct thread *thread, int64_t ns)
{
    static const enum trace_cpu_state states[] = {TRACE_CPU_UNKNOWN, TRACE_CPU_RUNNING};
    struct cpu *cpu = thread->cpu;

    if (cpu) {
        int64_t left_ns = ns;

        share_out(thread);
        for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
            int64_t *in_state = cpu->split.ns[states[i]];
            int64_t part_ns = MIN(left_ns, MAX(in_state[TRACE_WORKING], 0));

            in_state[TRACE_WORKING] -= part_ns;
            in_state[TRACE_WAITING] += part_ns;
            left_ns -= part_ns;
        }
        ns -= left_ns;
        cpu->shared_out_ns[TRACE_WORKING] -= ns;
        cpu->shared_out_ns[TRACE_WAITING] += ns;
    }
    thread->public.activity_ns[TRACE_WORKING] -= ns;
    thread->public.activity_ns[TRACE_WAITING] += ns;
    return ns;
}

static void set_state(struct replay *replay, struct thread *thread, enum trace_cpu_state state)
{
    struct cpu *cpu = cpu_of(thread);

    share_out(thread);
    if (state == TRACE_CPU_UNKNOWN) {
        thread->last_seen = 0;
        cpu->when_last_unknown = cpu->split;
        cpu->last_unknown_ns = thread->public.now_ns;
    }
    cpu->wakeups += thread->public.selected && thread->public.cpu_state == TRACE_CPU_BLOCKED &&
                    state == TRACE_CPU_RUNNING;
    cpu->state_since_ns = thread->public.now_ns;
    thread->public.cpu_state = state;
    thread->overruled = thread->quick = false;
    update_activity(replay, thread);
}

/* Of the time that was added since `before`, at `before_ns`, makes that after `from_ns` unknown. */
static void doubt(struct thread *thread, const struct split *before, int64_t before_ns,
                  int64_t from_ns)
{
    struct split *split = &thread->cpu->split;
    int64_t now_ns = thread->public.now_ns;
    double share =
        before_ns >= from_ns ? 1 : (double)(now_ns - from_ns) / (double)(now_ns - before_ns);

    for (int state = TRACE_CPU_RUNNING; state < TRACE_CPU_STATE_COUNT; state++) {
        for (int activity = 0; activity < TRACE_ACTIVITY_COUNT; activity++) {
            int64_t added_ns = split->ns[state][activity] - before->ns[state][activity];
            int64_t doubtful_ns = (int64_t)(share * (double)added_ns);

            split->ns[state][activity] -= doubtful_ns;
            split->ns[TRACE_CPU_UNKNOWN][activity] += doubtful_ns;
        }
    }
}

/* The sampler makes all states unknown when a ring fills, which is where the doubt begins. */
static void take_loss(struct replay *replay, const struct trace_event *loss)
{
    const char *host = loss->thread->process->stream->host;
    int64_t from_ns =
        loss->time_ns - (int64_t)MIN(loss->args[1].u, (uint64_t)MAX(loss->time_ns, 0));

    for (GList *link = replay->living.head; link && from_ns < loss->time_ns; link = link->next) {
        struct thread *thread = link->data;
        struct cpu *cpu = thread->cpu;

        if (!cpu || strcmp(thread->public.thread->process->stream->host, host) != 0)
            continue;

        struct split before_state = cpu->split;
        advance(thread, loss->time_ns);
        share_out(thread);
        if (cpu->state_since_ns <= from_ns)
            doubt(thread, &before_state, cpu->state_since_ns, from_ns);
        else
            doubt(thread, &cpu->when_last_unknown, cpu->last_unknown_ns, from_ns);
        cpu_tell_state(replay, thread, thread->audience, TRACE_CPU_UNKNOWN, TRACE_TRUNCATED);
        set_state(replay, thread, TRACE_CPU_UNKNOWN);
    }
}

/* The counts cover the time since the last ones, of which only a share may be selected. */
static void take_use(struct replay *replay, struct thread *thread, const union trace_arg *counts)
{
    struct cpu *cpu = cpu_of(thread);
    struct replay_cpu_split split = replay_cpu_split(&thread->public);
    int64_t recorded_ns = recorded(thread->public.activity_ns);
    double waiting_ns = (double)counts[TRACE_USE_WAITING_NS].u;
    double length_ns = (double)(thread->public.now_ns - cpu->use_at_ns);
    double seen_ns[TRACE_CPU_STATE_COUNT];
    /* After a seek, the first counts may go back to before the window. */
    bool is_cut = !cpu->has_use && replay->from_ns > 0 && cpu->use_at_ns <= replay->from_ns;

    if (is_cut)
        length_ns = MAX(length_ns, (double)counts[TRACE_USE_RUNNING_NS].u + waiting_ns);

    double share = length_ns > 0
                       ? MIN((double)(recorded_ns - cpu->recorded_at_use_ns) / length_ns, 1)
                       : thread->public.selected;
    for (size_t i = 0; i < G_N_ELEMENTS(cpu->use); i++)
        cpu->use[i] += share * (double)counts[i].u;

    for (int state = 0; state < TRACE_CPU_STATE_COUNT; state++)
        seen_ns[state] = (double)(split.ns[state] - cpu->split_at_use.ns[state]);
    if (!is_cut && 2 * seen_ns[TRACE_CPU_UNKNOWN] < length_ns) {
        cpu->overlap.length_ns += share * length_ns;
        cpu->overlap.counted_running_ns += share * (double)counts[TRACE_USE_RUNNING_NS].u;
        cpu->overlap.counted_waiting_ns += share * waiting_ns;
        cpu->overlap.running_ns += seen_ns[TRACE_CPU_RUNNING];
        cpu->overlap.preempted_ns += seen_ns[TRACE_CPU_PREEMPTED];
        cpu->overlap.wakeups += cpu->wakeups - cpu->wakeups_at_use;
    }
    cpu->has_use = true;
    cpu->uncounted_kernel_ns = 0;
    cpu->use_at_ns = thread->public.now_ns;
    cpu->recorded_at_use_ns = recorded_ns;
    cpu->split_at_use = split;
    cpu->wakeups_at_use = cpu->wakeups;
}

static void take_sample(struct replay *replay, struct thread *thread, const union trace_arg *args)
{
    struct cpu *cpu = cpu_of(thread);

    thread->public.last_call = trace_call_at(replay->reader, args[0].u);
    thread->public.last_call_ns = thread->public.now_ns;
    if (thread->public.selected && !thread->silent) {
        cpu->samples++;
        cpu->sampled_ns += MIN(replay_sample_ns(args), INT64_MAX - cpu->sampled_ns);
        if (thread->public.last_call->kind == TRACE_FRAME_KERNEL)
            cpu->uncounted_kernel_ns += replay_sample_ns(args);
        replay->totals.samples++;
    }
}

bool cpu_has_ended_before(const struct thread *thread, int64_t exit_ns)
{
    return thread->cpu && thread->cpu->state_name && thread->public.depth == 0 &&
           thread->public.cpu_state == TRACE_CPU_UNKNOWN &&
           thread->cpu->state_since_ns == thread->public.now_ns &&
           exit_ns - thread->public.now_ns < LATEST_EXIT_NS;
}

void cpu_take(struct replay *replay, struct thread *thread, const struct trace_event *event)
{
    if (event->type == TRACE_SAMPLES_LOST) {
        replay->totals.lost_samples += thread->public.selected ? event->args[0].u : 0;
        take_loss(replay, event);
    } else if (is_collector(thread)) {
        return;
    } else if (event->type == TRACE_CPU_STATE && event->args[0].u < TRACE_CPU_STATE_COUNT) {
        set_state(replay, thread, event->args[0].u);
        thread->cpu->state_name = event->name;
        thread->cpu->core = event->cpu;
    } else if (event->type == TRACE_CPU_USE) {
        take_use(replay, thread, event->args);
    } else if (event->type == TRACE_SAMPLE) {
        take_sample(replay, thread, event->args);
    }
}

void cpu_tell_state(struct replay *replay, struct thread *thread, const struct audience *audience,
                    enum trace_cpu_state state, uint16_t flags)
{
    if (thread->public.cpu_state == TRACE_CPU_UNKNOWN)
        return;
    tell_event(audience, thread,
               &(struct trace_event){
                   .time_ns = thread->public.now_ns,
                   .begin_ns = thread->public.now_ns,
                   .kind = trace_plain_kind(replay->reader, TRACE_CPU_STATE),
                   .name = state ? thread->cpu->state_name : trace_name_at(replay->reader, 0),
                   .type = TRACE_CPU_STATE,
                   .arg_count = 1,
                   .flags = flags,
                   .thread = thread->public.thread,
                   .cpu = state ? thread->cpu->core : -1,
                   .args = &(union trace_arg){.u = state},
               });
}

struct replay_cpu_split replay_cpu_split(const struct replay_thread *thread)
{
    const struct cpu *cpu = ((const struct thread *)thread)->cpu;
    struct replay_cpu_split split = {0};

    split.ns[thread->cpu_state] = recorded(thread->activity_ns);
    if (!cpu)
        return split;
    split.ns[thread->cpu_state] -= recorded(cpu->shared_out_ns);
    for (int state = 0; state < TRACE_CPU_STATE_COUNT; state++)
        split.ns[state] += recorded(cpu->split.ns[state]);
    return split;
}

int64_t replay_cpu_ns(const struct replay_thread *thread, enum trace_cpu_state state,
                      enum trace_activity activity)
{
    const struct cpu *cpu = ((const struct thread *)thread)->cpu;
    int64_t ns = state == thread->cpu_state ? thread->activity_ns[activity] : 0;

    if (!cpu)
        return ns;
    return cpu->split.ns[state][activity] +
           (state == thread->cpu_state ? ns - cpu->shared_out_ns[activity] : 0);
}

static int64_t at_most(double ns, int64_t limit_ns)
{
    return ns >= (double)limit_ns ? limit_ns : ns > 0 ? (int64_t)ns : 0;
}

/* What the kernel counted as waiting for a core, and no pre-emption explains, followed a wake-up.
 */
static double time_after_wakeups(const struct cpu *cpu, int64_t unknown_ns)
{
    const struct overlap *both = &cpu->overlap;
    double counted_ns = both->counted_waiting_ns;

    /* The counts are ahead of the switches, and their running time shows by how much. They
     * also cover any time whose switches were lost. */
    if (both->counted_running_ns > both->running_ns)
        counted_ns *=
            MAX(both->running_ns / both->counted_running_ns,
                both->length_ns / (both->length_ns + LONGEST_LAG_NS + (double)unknown_ns));
    /* A thread's last counts are often missing. Its later wake-ups are taken to be like the rest.
     */
    if (both->wakeups < FEWEST_WAKEUPS)
        return counted_ns - both->preempted_ns;
    return (counted_ns - both->preempted_ns) * (double)cpu->wakeups / (double)both->wakeups;
}

struct replay_cpu_use replay_cpu_use(const struct replay_thread *thread)
{
    const struct thread *private = (const struct thread *)thread;
    const struct cpu *cpu = private->cpu;
    struct replay_cpu_split split = replay_cpu_split(thread);
    struct replay_cpu_use use = {.unknown_ns = split.ns[TRACE_CPU_UNKNOWN]};
    int64_t total_ns = recorded(thread->activity_ns);

    if (!cpu)
        return use;
    use.samples = cpu->samples;
    use.sampled_ns = cpu->sampled_ns;
    use.has_counts = cpu->has_use;
    use.minor_faults = at_most(cpu->use[TRACE_USE_MINOR_FAULTS] + 0.5, INT64_MAX);
    use.major_faults = at_most(cpu->use[TRACE_USE_MAJOR_FAULTS] + 0.5, INT64_MAX);
    use.unmarked_wait_ns = cpu_overruled_ns(private, REPLAY_BLOCKED);
    use.has_switches = use.unknown_ns < total_ns;

    if (use.has_switches) {
        use.waking_ns =
            at_most(time_after_wakeups(cpu, use.unknown_ns), split.ns[TRACE_CPU_BLOCKED]);
        use.running_ns = split.ns[TRACE_CPU_RUNNING];
        use.preempted_ns = split.ns[TRACE_CPU_PREEMPTED] + use.waking_ns;
        use.blocked_ns = split.ns[TRACE_CPU_BLOCKED] - use.waking_ns;
    } else {
        /* The last counts may be missing, but then there are samples. */
        use.running_ns =
            at_most(MAX(cpu->use[TRACE_USE_RUNNING_NS], (double)cpu->sampled_ns), total_ns);
        use.preempted_ns = at_most(cpu->use[TRACE_USE_WAITING_NS], total_ns - use.running_ns);
        use.unknown_ns = total_ns - use.running_ns - use.preempted_ns;
        /* Counts come only when they change, so a silent thread is blocked. One that has been
         * sampled since its last counts has more to come. */
        int64_t counted_ns =
            thread->last_call_ns > cpu->use_at_ns ? cpu->recorded_at_use_ns : total_ns;
        if (cpu->has_use)
            use.blocked_ns =
                at_most((double)(counted_ns - use.preempted_ns) - cpu->use[TRACE_USE_RUNNING_NS],
                        use.unknown_ns);
        use.unknown_ns -= use.blocked_ns;
    }
    use.kernel_ns =
        at_most(cpu->use[TRACE_USE_KERNEL_NS] + (double)cpu->uncounted_kernel_ns, use.running_ns);
    return use;
}

bool replay_has_sampler(const struct replay *replay)
{
    struct trace_summary summary;

    trace_summarize(replay->reader, &summary);
    for (uint32_t i = 0; replay->options.with_cpu && i < summary.stream_count; i++) {
        if (trace_stream_at(replay->reader, i)->is_sampler)
            return true;
    }
    return false;
}
