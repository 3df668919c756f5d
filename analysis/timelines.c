#include "analysis/timelines.h"

#include "libtrace/include/gpu.h"

enum {
    MAX_SAMPLES = 512,
    SLOW_WAKE_NS = 300000,       /* A woken thread that takes longer to run had no core... */
    LONGEST_WAKE_NS = 100000000, /* ...unless it takes this long, and cannot have been woken. */
    LONG_READ_NS = 100000000,    /* No disk takes this long, so it waits for input. */
};

struct timeline *blame_add_timeline(struct blame *blame, const struct replay_thread *thread)
{
    struct timeline *timeline = g_new0(struct timeline, 1);

    timeline->thread = thread;
    return *pointer_at(blame->timelines, thread->thread->index) = timeline;
}

struct ledger_entry *timeline_change_cause(struct blame *blame, struct timeline *timeline,
                                           enum cause_kind kind, const struct trace_name *name)
{
    return timeline->own[kind] = ledger_get(
               &blame->causes,
               (struct ledger_key){.name = name, .thread = timeline->thread, .number = kind});
}

const enum cause_kind kind_of_activity[TRACE_ACTIVITY_COUNT] = {
    [TRACE_WORKING] = CAUSE_WORK,
    [TRACE_IDLE] = CAUSE_IDLE,
    [TRACE_WAITING] = CAUSE_WAITING,
    [TRACE_RUNTIME] = CAUSE_RUNTIME,
    [TRACE_COMMUNICATING] = CAUSE_COMMUNICATING,
    [TRACE_IO] = CAUSE_IO,
};

static bool waits_for_input(const struct timeline *timeline, int64_t ns)
{
    const char *call = timeline->place ? timeline->place->text : "";

    return g_str_has_prefix(call, "recv") || (ns > LONG_READ_NS && g_str_has_prefix(call, "read"));
}

/* Writes what is left of a wait, for which nobody else is to blame. */
static void end_wait(struct blame *blame, struct timeline *timeline, int64_t now_ns)
{
    if (!timeline->is_followed && !timeline->is_asleep && !timeline->is_for_gpu)
        blame->on_wake(blame->context, timeline);

    const int64_t left_ns = now_ns - timeline->written_ns;
    enum cause_kind kind = kind_of_activity[timeline->activity];
    int64_t off_ns = scaled(timeline->preempted_ns, left_ns, now_ns - timeline->since_ns);

    if (timeline->is_for_gpu) {
        kind = CAUSE_GPU;
        off_ns = 0;
    } else if (timeline->is_followed) {
        int64_t last_ns = timeline->off_to_ns - MAX(timeline->off_from_ns, timeline->written_ns);

        if (last_ns > SLOW_WAKE_NS &&
            (timeline->preempted_ns || (kind != CAUSE_COMMUNICATING && last_ns < LONGEST_WAKE_NS)))
            off_ns = MAX(off_ns, MIN(last_ns, left_ns));
    } else if (timeline->is_idle) {
        kind = CAUSE_OUTSIDE;
        off_ns = 0;
    } else if (kind == CAUSE_IO) {
        kind = waits_for_input(timeline, left_ns) ? CAUSE_OUTSIDE : CAUSE_IO;
    } else if (timeline->is_asleep || (timeline->is_unmarked && timeline->has_blocked)) {
        kind = CAUSE_ASLEEP;
    } else if (kind != CAUSE_COMMUNICATING) {
        off_ns = 0; /* It may have had nothing to do with a core. */
    }
    timeline_spend(blame, timeline, kind, left_ns - off_ns);
    timeline_spend(blame, timeline, CAUSE_PREEMPTED, off_ns);
    if (timeline->meets_ns)
        timeline->met_ns = timeline->meets_ns;
    timeline->is_waiting = timeline->is_followed = false;
    timeline->since_ns = now_ns;
    timeline->meets_ns = 0;
}

static void begin_wait(struct timeline *timeline, int64_t now_ns)
{
    const struct replay_thread *thread = timeline->thread;
    const struct replay_span *top = &thread->stack[thread->depth];
    const bool is_state = thread->state && thread->state->activity == timeline->activity;

    timeline->is_waiting = true;
    timeline->is_asleep = timeline->is_idle = false;
    timeline->is_unmarked = !is_state && top->activity != timeline->activity;
    timeline->place = is_state ? thread->state : top->role == REPLAY_REGION ? NULL : top->name;
    timeline->is_for_gpu = top->role == REPLAY_PLAIN && gpu_is_wait(top->kind);
    timeline->has_blocked = timeline->cpu_state == TRACE_CPU_BLOCKED;
    timeline->active_ns = now_ns - timeline->since_ns;
    timeline->since_ns = now_ns;
    timeline->preempted_ns = 0;
}

static bool would_wait(const struct timeline *timeline)
{
    if (timeline->setup_depth)
        return false;
    return timeline->activity == TRACE_IO
               ? timeline->cpu_state == TRACE_CPU_BLOCKED
               : REPLAY_BIT(timeline->activity) &
                     (REPLAY_BIT(TRACE_IDLE) | REPLAY_BIT(TRACE_WAITING) |
                      REPLAY_BIT(TRACE_COMMUNICATING));
}

static void on_activity(void *context, struct replay_thread *thread, enum trace_activity activity)
{
    struct blame *blame = context;
    struct timeline *timeline = blame_timeline(blame, thread);
    const int64_t now_ns = thread->now_ns;

    if (G_UNLIKELY(!timeline->activity)) {
        timeline->written_ns = timeline->since_ns = timeline->met_ns = now_ns;
        if (now_ns == thread->first_ns)
            blame->on_start(blame->context, timeline);
    }
    if (timeline->is_waiting)
        end_wait(blame, timeline, now_ns);
    else
        timeline_write_until(blame, timeline, now_ns);
    timeline->activity = activity;
    if (would_wait(timeline))
        begin_wait(timeline, now_ns);
    else if (G_UNLIKELY(!activity && thread->exited))
        blame->on_exit(blame->context, timeline);
}

static void take_cpu_state(struct blame *blame, struct timeline *timeline,
                           enum trace_cpu_state state)
{
    const int64_t now_ns = timeline->thread->now_ns;

    timeline_write_until(blame, timeline, now_ns);
    if (timeline->cpu_state >= TRACE_CPU_PREEMPTED && state == TRACE_CPU_RUNNING)
        timeline->off_to_ns = now_ns;
    if (timeline->cpu_state == TRACE_CPU_PREEMPTED)
        timeline->preempted_ns += now_ns - MAX(timeline->off_from_ns, timeline->since_ns);
    if (state >= TRACE_CPU_PREEMPTED) {
        timeline->off_from_ns = now_ns;
        timeline->off_to_ns = 0;
    }
    timeline->cpu_state = state;
    timeline->has_blocked |= state == TRACE_CPU_BLOCKED;
    if (timeline->is_waiting && !would_wait(timeline))
        end_wait(blame, timeline, now_ns);
    else if (!timeline->is_waiting && would_wait(timeline))
        begin_wait(timeline, now_ns);
}

static void take_polls(struct timeline *timeline, const struct trace_event *interval)
{
    const struct trace_extent run = trace_event_extent(interval);

    if (interval->name->activity != TRACE_COMMUNICATING)
        return;
    if (run.start_ns - timeline->polls.end_ns > POLL_GAP_NS ||
        timeline->followed_ns > timeline->polls.start_ns)
        timeline->polls.start_ns = run.start_ns;
    timeline->polls.end_ns = MAX(timeline->polls.end_ns, run.end_ns);
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    /* The stand-in for a thread outside the selection lasts only for this call. */
    if (!thread->process)
        return;

    struct blame *blame = context;
    struct timeline *timeline = blame_timeline(blame, thread);

    if (event->type == TRACE_CPU_STATE) {
        if (event->args[0].u < TRACE_CPU_STATE_COUNT)
            take_cpu_state(blame, timeline, event->args[0].u);
    } else if (event->type == TRACE_INTERVAL) {
        take_polls(timeline, event);
    } else if (thread->activity == TRACE_WORKING) {
        const struct trace_call *call =
            trace_call_at(replay_reader(blame->report->replay), event->args[0].u);

        if (call->kind != TRACE_FRAME_UNKNOWN)
            past_add(&timeline->samples, MAX_SAMPLES,
                     (struct piece){event->time_ns - 1, event->time_ns,
                                    replay_sample_ns(event->args), (void *)call});
    }
}

static void on_enter_region(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct timeline *timeline = blame_timeline(context, thread);

    timeline_write_until(context, timeline, thread->now_ns);
    timeline->region = span->name;
    timeline->met_ns = thread->now_ns;
    timeline->has_marked_partners = true;
}

static void on_leave_region(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct timeline *timeline = blame_timeline(context, thread);

    timeline_write_until(context, timeline, thread->now_ns);
    while (--span > thread->stack && span->role != REPLAY_REGION)
        continue;
    timeline->region = span->name;
}

static void on_enter_runtime(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct timeline *timeline = blame_timeline(context, thread);

    if (span->name->text[0] == 'M' && !timeline->setup_depth && is_setup(span->name)) {
        timeline_write_until(context, timeline, thread->now_ns);
        timeline->setup_depth = thread->depth;
    }
}

static void on_leave_runtime(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct timeline *timeline = blame_timeline(context, thread);

    (void)span;
    if (timeline->setup_depth == thread->depth) {
        timeline_write_until(context, timeline, thread->now_ns);
        timeline->setup_depth = 0;
        timeline->met_ns = thread->now_ns;
    }
}

void blame_send_claims(struct blame *blame, claim_handler *handler, void *context)
{
    blame->on_claim = handler;
    blame->claim_context = context;
    blame->most_doings = 1u << 31;
}

void blame_shorten_pasts(struct blame *blame)
{
    for (guint i = 0; i < blame->timelines->len; i++) {
        if (blame->timelines->pdata[i])
            past_shorten(&((struct timeline *)blame->timelines->pdata[i])->doings, MAX_DOINGS);
    }
}

static void free_timeline(void *pointer)
{
    struct timeline *timeline = pointer;

    if (timeline) {
        past_clear(&timeline->doings);
        past_clear(&timeline->samples);
    }
    g_free(timeline);
}

static void clear_contrast(struct contrast *contrast)
{
    cells_clear(&contrast->stacks);
}

static void *start(struct report *report)
{
    struct blame *blame = report->blame = REPORT_NEW(report, struct blame);

    blame->report = report;
    blame->timelines = POOL_POINTERS(&report->owned, free_timeline);
    blame->marks = REPORT_ARRAY(report, struct mark, NULL);
    blame->profiles = REPORT_ARRAY(report, struct contrast, clear_contrast);
    report_ledger(report, &blame->causes);
    report_ledger(report, &blame->charges);
    report_ledger(report, &blame->relays);
    blame->most_doings = MAX_DOINGS;
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = blame,
                                   .types = REPLAY_BIT(TRACE_CPU_STATE) | REPLAY_BIT(TRACE_SAMPLE) |
                                            REPLAY_BIT(TRACE_INTERVAL),
                                   .event = on_event,
                                   .roles = REPLAY_BIT(REPLAY_REGION),
                                   .enter = on_enter_region,
                                   .leave = on_leave_region,
                                   .activity = on_activity,
                               });
    replay_add(report->replay, &(struct replay_consumer){.context = blame,
                                                         .roles = REPLAY_BIT(REPLAY_PLAIN),
                                                         .activities = REPLAY_BIT(TRACE_RUNTIME),
                                                         .enter = on_enter_runtime,
                                                         .leave = on_leave_runtime});
    return blame;
}

static void conclude(void *state, struct report *report)
{
    (void)report;
    blame_follow_relays(state);
}

static void carry_samples(struct partial *partial, struct past *samples)
{
    const uint32_t count = partial_number(partial, samples->count);

    if (partial->is_merging)
        samples->pieces = g_new(struct piece, samples->capacity = samples->count = count);
    if (!samples->pieces)
        return;
    partial_copy(partial, samples->pieces, samples->count * sizeof(struct piece));
    for (uint32_t i = 0; i < samples->count; i++)
        PARTIAL_MEND(partial, samples->pieces[i].what);
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct blame *blame = state;

    (void)report;
    g_ptr_array_unref(merge_entries(partial, &blame->causes));
    merge_ledger(partial, &blame->relays);

    g_autoptr(GPtrArray) charges = merge_entries(partial, &blame->charges);
    for (guint i = 0; i < charges->len; i++) {
        const struct ledger_entry *charge = charges->pdata[i];
        struct contrast *contrast = ELEMENT(blame->profiles, struct contrast, charge->order);

        merge_cells_by_call(partial, &contrast->stacks);
        PARTIAL_ADD(partial, contrast->compared_ns);
        PARTIAL_ADD(partial, contrast->once_ns);
    }
    for (guint i = 0; i < partial->threads->len; i++)
        carry_samples(partial, &blame_timeline(blame, partial_thread(partial, i))->samples);
}

const struct analysis blame_analysis = {start, conclude, merge};
