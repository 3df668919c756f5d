#include <string.h>

#include "cli/analysis/replay-private.h"

enum { FIRST_CAPACITY = 8, EVENTS_BETWEEN_CHECKS = 1 << 16 };
enum reach { REACH_THREAD, REACH_PROCESS, REACH_SESSION };

static const struct {
    const char *names[7]; /* The first fields of its begin. */
} role_fields[REPLAY_ROLE_COUNT] = {
    [REPLAY_PEER] = {{"peer", "tag", "channel"}},
    [REPLAY_LOCK] = {{"holder", "lock"}},
    [REPLAY_JOIN] = {{"joins"}},
    [REPLAY_REGION] = {{"region", "members"}},
    [REPLAY_BARRIER] = {{"barrier"}},
    [REPLAY_COLLECTIVE] = {{"channel", "sequence", "members", "root", "sent", "received"}},
};

static bool has_role(const struct trace_kind *kind, enum replay_role role)
{
    const char *const *names = role_fields[role].names;

    for (uint32_t i = 0; names[i]; i++) {
        if (i >= kind->field_count || strcmp(kind->fields[i].name, names[i]) != 0 ||
            kind->fields[i].type == TRACE_TEXT || kind->fields[i].type == TRACE_FLOAT)
            return false;
    }
    return true;
}

static enum replay_role role_of(struct replay *replay, const struct trace_kind *kind)
{
    if (kind->index >= replay->role_capacity) {
        uint32_t capacity = 2 * kind->index + 1;

        replay->roles = g_realloc(replay->roles, capacity);
        memset(replay->roles + replay->role_capacity, 0, capacity - replay->role_capacity);
        replay->role_capacity = capacity;
    }
    if (!replay->roles[kind->index]) {
        enum replay_role role = REPLAY_PEER;

        while (role < REPLAY_ROLE_COUNT && !has_role(kind, role))
            role++;
        replay->roles[kind->index] = 1 + (role < REPLAY_ROLE_COUNT ? role : REPLAY_PLAIN);
    }
    return replay->roles[kind->index] - 1;
}

static void describe_role(struct replay *replay, struct replay_span *span,
                          const struct trace_event *begin)
{
    span->role = role_of(replay, begin->kind);
    if (span->role == REPLAY_PLAIN)
        return;
    memset(span->args, 0, sizeof(span->args));
    memcpy(span->args, begin->args,
           MIN(begin->arg_count, G_N_ELEMENTS(span->args)) * sizeof(span->args[0]));
}

static inline void describe_plain_span(struct replay_span *span, const struct trace_event *begin)
{
    span->name = begin->name;
    span->kind = begin->kind;
    span->begin_ns = begin->time_ns;
    span->earlier_ns = 0;
    span->mark = 0;
    span->depth = begin->depth;
    span->flags = begin->flags;
    span->track = begin->track;
    span->role = REPLAY_PLAIN;
}

void replay_describe_span(struct replay *replay, struct replay_span *span,
                          const struct trace_event *begin)
{
    describe_plain_span(span, begin);
    if (begin->arg_count > 0)
        describe_role(replay, span, begin);
}

void replay_announce(struct replay *replay, struct thread *thread)
{
    enum trace_activity activity =
        thread->public.selected ? thread->public.activity : TRACE_UNCLASSIFIED;

    if (activity == thread->announced)
        return;
    thread->announced = activity;
    for (const struct replay_consumer *const *to = replay->of_selected.activity; *to; to++)
        (*to)->activity((*to)->context, &thread->public, activity);
}

static void update_silence(struct replay *replay, struct thread *thread)
{
    advance(thread, replay->now_ns);
    thread->quick = false;
    thread->silent = is_collector(thread) || thread->stand_in || thread->paused ||
                     process_of(thread)->paused || replay->paused;
    update_activity(replay, thread);
}

static struct process *process_for(struct replay *replay, const struct trace_process *recorded)
{
    if (recorded->index >= replay->processes->len)
        g_ptr_array_set_size(replay->processes, (int)recorded->index + 1);

    struct process *process = replay->processes->pdata[recorded->index];
    if (!process) {
        process = replay->processes->pdata[recorded->index] = g_new0(struct process, 1);
        process->public.process = recorded;
        process->by_tid = g_hash_table_new(NULL, NULL);
        process->parked = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
        process->in_selected_phase = selection_holds_phase(replay->options.selection, NULL);
    }
    return process;
}

static bool is_about_process(const struct trace_event *event)
{
    return event->flags & (TRACE_CLIPPED | TRACE_TRUNCATED) &&
           (event->flags & TRACE_PARKED || event->type == TRACE_PHASE);
}

static struct thread *add_thread(struct replay *replay, const struct trace_event *event)
{
    const struct trace_thread *recorded = event->thread;

    if (recorded->index >= replay->thread_capacity) {
        uint32_t capacity = 2 * recorded->index + 1;

        replay->threads = g_renew(struct thread *, replay->threads, capacity);
        while (replay->thread_capacity < capacity)
            replay->threads[replay->thread_capacity++] = NULL;
    }
    replay->thread_count = MAX(replay->thread_count, recorded->index + 1);

    struct process *process = process_for(replay, recorded->process);
    struct thread *thread = replay->threads[recorded->index] = g_new0(struct thread, 1);
    thread->public.thread = recorded;
    thread->public.process = &process->public;
    thread->public.now_ns = replay->now_ns;
    thread->public.stack = g_new0(struct replay_span, FIRST_CAPACITY);
    thread->public.stack[0].activity = TRACE_WORKING;
    thread->capacity = FIRST_CAPACITY;
    thread->audience = &replay->of_unselected;
    thread->wanted_rank = INT32_MIN;
    thread->stand_in = is_about_process(event);
    thread->link.data = thread->process_link.data = thread;
    g_queue_push_tail_link(&replay->living, &thread->link);
    g_queue_push_tail_link(&process->public.threads, &thread->process_link);
    g_hash_table_insert(process->by_tid, GINT_TO_POINTER(recorded->tid), thread);
    update_silence(replay, thread);
    edges_check(replay, thread);
    return thread;
}

static void end_thread(struct replay *replay, struct thread *thread)
{
    struct process *process = process_of(thread);

    if (thread->public.exited)
        return;
    thread->public.exited = true;
    if (thread->public.selected)
        edges_stop(replay, thread);
    g_queue_unlink(&replay->living, &thread->link);
    g_queue_unlink(&process->public.threads, &thread->process_link);
    if (replay_find_tid(&process->public, thread->public.thread->tid) == &thread->public)
        g_hash_table_remove(process->by_tid, GINT_TO_POINTER(thread->public.thread->tid));
    /* A run may have had very many threads. */
    thread->capacity = thread->public.depth + 1;
    thread->public.stack = g_renew(struct replay_span, thread->public.stack, thread->capacity);
}

static void note_loss(struct replay *replay, struct thread *thread)
{
    replay->matcher.incomplete = true;
    *(is_collector(thread) ? &replay->damaged_ns : &process_of(thread)->lost_ns) = replay->now_ns;
}

static void pause_or_resume(struct replay *replay, struct thread *thread,
                            const struct trace_event *event)
{
    bool pauses = event->type == TRACE_PAUSE;
    uint64_t reach = event->args[0].u;
    const GQueue *threads =
        reach == REACH_SESSION ? &replay->living : &thread->public.process->threads;

    note_loss(replay, thread);
    if (reach == REACH_THREAD) {
        thread->paused = pauses;
        update_silence(replay, thread);
        return;
    }
    *(reach == REACH_SESSION ? &replay->paused : &process_of(thread)->paused) = pauses;
    for (GList *link = threads->head; link; link = link->next)
        update_silence(replay, link->data);
}

static void set_state(struct replay *replay, struct thread *thread, const struct trace_name *state)
{
    thread->public.state = state->length ? state : NULL;
    thread->state_activity = state->activity;
    thread->state_depth = thread->public.depth;
    update_activity(replay, thread);
}

static void match(struct replay *replay, struct thread *thread, const struct trace_event *event)
{
    int64_t lost_ns = MAX(process_of(thread)->lost_ns, replay->damaged_ns);
    struct replay_message message;

    replay->matcher.serial++;
    tell_event(thread->audience, thread, event);
    if (replay->options.without_matching ||
        !matcher_take(&replay->matcher, &thread->public, event, lost_ns, &message))
        return;

    const struct audience *audience = message.from.selected || message.to.selected
                                          ? &replay->of_selected
                                          : &replay->of_unselected;
    for (const struct replay_consumer *const *to = audience->message; *to; to++)
        (*to)->message((*to)->context, &message);
}

/* Returns false if the event is left to take_other(). */
static bool take_structure(struct replay *replay, struct thread *thread,
                           const struct trace_event *event)
{
    bool parked = event->flags & TRACE_PARKED;

    switch (event->type) {
    case TRACE_BEGIN:
    case TRACE_END:
    case TRACE_TRACK_DESTROY:
        tracks_parked(replay, thread, event);
        return true;
    case TRACE_TRACK_FINISH:
        (parked ? tracks_parked : tracks_stop)(replay, thread, event);
        return true;
    case TRACE_TRACK_RUN:
    case TRACE_TRACK_RESUME:
    case TRACE_TRACK_SUSPEND:
        if (!parked)
            (event->type == TRACE_TRACK_SUSPEND ? tracks_stop : tracks_run)(replay, thread, event);
        return !parked;
    case TRACE_PHASE:
        edges_phase(replay, thread, event);
        return true;
    case TRACE_MEASURE_START:
    case TRACE_MEASURE_STOP:
        edges_measure(replay, thread, event);
        return true;
    case TRACE_FLOW_OUT:
    case TRACE_FLOW_IN:
    case TRACE_SEND:
    case TRACE_MULTICAST:
    case TRACE_RECEIVE:
        match(replay, thread, event);
        return true;
    default:
        return false;
    }
}

static void take_other(struct replay *replay, struct thread *thread,
                       const struct trace_event *event)
{
    /* A thread that was found dead did not live until then. */
    if (event->type != TRACE_THREAD_EXIT || event->args[0].u)
        advance(thread, event->time_ns);
    if (take_structure(replay, thread, event))
        return;

    tell_event(thread->audience, thread, event);
    if (event->type == TRACE_STATE) {
        set_state(replay, thread, event->name);
    } else if (event->type == TRACE_PAUSE || event->type == TRACE_RESUME) {
        pause_or_resume(replay, thread, event);
    } else if (event->type == TRACE_DROPPED) {
        replay->totals.dropped += thread->public.selected ? event->args[0].u : 0;
        note_loss(replay, thread);
    } else if (event->type == TRACE_THREAD_EXIT) {
        end_thread(replay, thread);
    }
}

/* `quick` is a constant, which leaves out all that is_quick() rules out. */
static inline __attribute__((always_inline)) void begin_span(struct replay *replay,
                                                             struct thread *thread,
                                                             const struct trace_event *event,
                                                             bool quick)
{
    advance_if(thread, event->time_ns, quick || thread->public.selected);

    struct replay_span *span = push(thread);
    describe_plain_span(span, event);
    if (!quick && event->arg_count > 0)
        describe_role(replay, span, event);
    enter_top(thread, span);
    if (!quick)
        tell_event(thread->audience, thread, event);
    tell_enter(thread->audience, thread, span);
    if (quick)
        thread->public.activity = span->activity;
    else
        update_activity(replay, thread);
}

static inline __attribute__((always_inline)) void
end_span(struct replay *replay, struct thread *thread, const struct trace_event *event, bool quick)
{
    struct replay_span *span = top_of(thread);

    if (G_UNLIKELY(thread->public.depth == 0))
        return;
    advance_if(thread, event->time_ns, quick || thread->public.selected);
    set_ending(span, quick ? 0 : event->flags);
    tell_leave(thread->audience, thread, span);
    if (!quick)
        tell_event(thread->audience, thread, event);
    pop(thread);
    if (quick)
        thread->public.activity = span[-1].activity;
    else
        update_activity(replay, thread);
}

/* Whether its plain begins and ends concern only the stack and those who watch that. */
static bool is_quick(const struct replay *replay, const struct thread *thread)
{
    const struct audience *audience = &replay->of_selected;

    return !replay->gated && thread->public.selected && !thread->silent &&
           !thread->state_activity && !audience->event[TRACE_BEGIN][0] &&
           !audience->event[TRACE_END][0] && !audience->activity[0];
}

static __attribute__((noinline)) void take_carefully(struct replay *replay, struct thread *thread,
                                                     const struct trace_event *event)
{
    struct trace_event later;

    if (replay->options.continued && event->flags & TRACE_WINDOW &&
        (event->type == TRACE_END || event->type == TRACE_TRACK_SUSPEND)) {
        later = *event;
        later.time_ns = replay->now_ns = replay->options.selection->to_ns + 1;
        event = &later;
    }
    if (replay->gated) {
        if (!replay->in_window && event->time_ns >= replay->from_ns)
            edges_open_window(replay);
        if (thread && !thread->public.exited && thread->wanted_rank != event->thread->process->rank)
            edges_check(replay, thread);
    }
    if (G_UNLIKELY(!thread))
        thread = add_thread(replay, event);
    if (G_UNLIKELY(thread->stand_in) && !is_about_process(event)) {
        thread->stand_in = false;
        update_silence(replay, thread);
    }
    replay->totals.events += thread->public.selected && trace_type_is_event(event->type) &&
                             !(event->flags & (TRACE_CLIPPED | TRACE_TRUNCATED));

    if (event->type == TRACE_BEGIN && !(event->flags & TRACE_PARKED))
        begin_span(replay, thread, event, false);
    else if (event->type == TRACE_END && !(event->flags & TRACE_PARKED))
        end_span(replay, thread, event, false);
    else
        take_other(replay, thread, event);
    thread->quick = is_quick(replay, thread);
}

static inline void take(struct replay *replay, const struct trace_event *event)
{
    uint32_t index = event->thread->index;
    struct thread *thread = index < replay->thread_capacity ? replay->threads[index] : NULL;
    bool quick = thread && thread->quick && !(event->flags | event->arg_count);

    replay->now_ns = event->time_ns;
    if (quick && event->type == TRACE_BEGIN) {
        replay->totals.events++;
        begin_span(replay, thread, event, true);
    } else if (quick && event->type == TRACE_END) {
        replay->totals.events++;
        end_span(replay, thread, event, true);
    } else {
        take_carefully(replay, thread, event);
    }
}

void replay_settle_thread(struct replay *replay, struct replay_thread *thread)
{
    if (!thread->exited)
        advance((struct thread *)thread, replay->now_ns);
}

void replay_settle(struct replay *replay)
{
    const struct selection *selection = replay->options.selection;
    struct trace_summary summary;

    trace_summarize(replay->reader, &summary);

    int64_t reached_ns = MIN(summary.position_ns, summary.end_ns);
    if (selection->has_to)
        reached_ns =
            replay->options.continued ? selection->to_ns + 1 : MIN(reached_ns, selection->to_ns);
    replay->now_ns = MAX(replay->now_ns, reached_ns);
    if (!replay->in_window && replay->now_ns >= replay->from_ns)
        edges_open_window(replay);
    for (GList *link = replay->living.head; link; link = link->next)
        advance(link->data, replay->now_ns);
}

static void finish(struct replay *replay)
{
    replay_settle(replay);
    for (uint32_t i = 0; i < replay->thread_count; i++) {
        struct thread *thread = replay->threads[i];

        while (thread && thread->shown_tracks.head)
            tracks_hide(replay, thread->shown_tracks.head->data);
    }
    for (GList *link = replay->living.head; link; link = link->next) {
        if (((struct thread *)link->data)->public.selected)
            edges_stop(replay, link->data);
    }
    replay->done = true;
    progress_clear(&replay->progress);
}

static void show_progress(struct replay *replay)
{
    const struct selection *selection = replay->options.selection;
    struct trace_summary summary;

    trace_summarize(replay->reader, &summary);

    int64_t first_ns = MAX(summary.first_ns, selection->measured ? 0 : replay->from_ns);
    int64_t last_ns = selection->has_to ? MIN(selection->to_ns, summary.end_ns) : summary.end_ns;
    progress_update(&replay->progress,
                    (double)(replay->now_ns - first_ns) / (double)MAX(last_ns - first_ns, 1));
}

enum replay_status replay_step(struct replay *replay, uint64_t limit)
{
    while (limit > 0 && !replay->done) {
        /* Relaxed: the flag carries no data. */
        if (replay->options.cancel &&
            atomic_load_explicit(replay->options.cancel, memory_order_relaxed)) {
            progress_clear(&replay->progress);
            return REPLAY_CANCELLED;
        }
        if (replay->progress.label)
            show_progress(replay);

        uint64_t batch = MIN(limit, EVENTS_BETWEEN_CHECKS);
        const struct trace_event *event;
        for (limit -= batch; batch > 0 && (event = trace_next(replay->reader)); batch--)
            take(replay, event);
        if (batch > 0 && replay->options.follow && !trace_finished(replay->reader))
            return REPLAY_CAUGHT_UP;
        if (batch > 0)
            finish(replay);
    }
    return replay->done ? REPLAY_DONE : REPLAY_MORE;
}

enum replay_status replay_run(struct replay *replay)
{
    return replay_step(replay, UINT64_MAX);
}

static void on_problem(void *context, enum trace_problem problem, const char *message)
{
    struct replay *replay = context;

    if (problem == TRACE_DAMAGE) {
        replay->matcher.incomplete = true;
        replay->damaged_ns = replay->now_ns;
    }
    progress_clear(&replay->progress);
    if (replay->options.on_problem)
        replay->options.on_problem(replay->options.context, problem, message);
}

static void free_process(void *pointer)
{
    struct process *process = pointer;

    if (!process)
        return;
    g_hash_table_unref(process->by_tid);
    g_hash_table_unref(process->parked);
    g_free(process);
}

struct replay *replay_open(const char *directory, const struct replay_options *options,
                           char error[TRACE_ERROR_SIZE])
{
    static const struct selection everything;
    struct replay *replay = g_new0(struct replay, 1);

    if (options)
        replay->options = *options;
    if (!replay->options.selection)
        replay->options.selection = &everything;
    replay->processes = g_ptr_array_new_with_free_func(free_process);
    replay->totals.first_ns = INT64_MAX;
    matcher_init(&replay->matcher);
    progress_start(&replay->progress, replay->options.progress);

    /* Measurement intervals are counted from the start, so they rule out seeking. */
    const struct selection *selection = replay->options.selection;
    struct trace_options reading = {
        .from_ns = selection->measured ? 0 : selection->from_ns,
        .last_ns = selection->measured ? 0 : selection->last_ns,
        .to_ns = selection->to_ns,
        .has_to = selection->has_to,
        .follow = replay->options.follow,
        .on_problem = on_problem,
        .context = replay,
    };
    replay->reader = trace_open(directory, &reading, error);
    if (!replay->reader) {
        replay_close(replay);
        return NULL;
    }

    struct trace_summary summary;
    trace_summarize(replay->reader, &summary);
    replay->from_ns = selection->last_ns ? summary.end_ns - selection->last_ns : selection->from_ns;
    replay->in_window = !selection->measured;
    replay->gated = selection->measured || selection->phases || selection->threads ||
                    selection->ranks.count > 0;
    replay->matcher.incomplete |= reading.from_ns || reading.last_ns || summary.first_ns > 0;
    return replay;
}

void replay_close(struct replay *replay)
{
    if (!replay)
        return;
    progress_clear(&replay->progress);
    for (uint32_t i = 0; i < replay->thread_count; i++) {
        if (replay->threads[i])
            g_free(replay->threads[i]->public.stack);
        g_free(replay->threads[i]);
    }
    if (replay->reader)
        trace_close(replay->reader);
    matcher_clear(&replay->matcher);
    g_ptr_array_unref(replay->processes);
    g_free(replay->threads);
    g_free(replay->roles);
    g_free(replay);
}

static void enlist(const struct replay_consumer **list, const struct replay_consumer *consumer,
                   bool wanted)
{
    while (*list)
        list++;
    *list = wanted ? consumer : NULL;
}

static void join(struct audience *audience, const struct replay_consumer *consumer)
{
    for (int type = 0; type < TRACE_TYPE_COUNT; type++)
        enlist(audience->event[type], consumer,
               consumer->event && consumer->types & REPLAY_BIT(type));
    enlist(audience->event[TRACE_TYPE_COUNT], consumer,
           consumer->event && consumer->types & (REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END) |
                                                 REPLAY_SPANS_WITH_FIELDS));
    for (int role = 0; role < REPLAY_ROLE_COUNT; role++) {
        for (int activity = 0; activity < TRACE_ACTIVITY_COUNT; activity++) {
            bool wanted = consumer->roles & REPLAY_BIT(role) &&
                          (!consumer->activities || consumer->activities & REPLAY_BIT(activity));

            enlist(audience->enter[role][activity], consumer, wanted && consumer->enter);
            enlist(audience->leave[role][activity], consumer, wanted && consumer->leave);
        }
    }
    enlist(audience->activity, consumer, consumer->activity != NULL);
    enlist(audience->message, consumer, consumer->message != NULL);
}

void replay_add(struct replay *replay, const struct replay_consumer *consumer)
{
    g_assert(replay->consumer_count < REPLAY_MAX_CONSUMERS);

    struct replay_consumer *copy = &replay->consumers[replay->consumer_count++];
    *copy = *consumer;
    join(&replay->of_selected, copy);
    join(copy->everywhere ? &replay->of_unselected : &replay->of_edges, copy);
}

uint64_t replay_serial(const struct replay *replay)
{
    return replay->matcher.serial;
}

GArray *replay_backlog(const struct replay *replay)
{
    return matcher_backlog(&replay->matcher, replay->now_ns);
}

void replay_seed_backlog(struct replay *replay, const struct replay_backlog *backlog, size_t count)
{
    for (size_t i = 0; i < count; i++)
        matcher_seed(&replay->matcher, &backlog[i], replay->from_ns);
}

struct trace_reader *replay_reader(const struct replay *replay)
{
    return replay->reader;
}

void replay_count(const struct replay *replay, struct replay_totals *totals)
{
    *totals = replay->totals;
    totals->unmatched_sends = replay->matcher.unmatched_sends;
    totals->unmatched_receives = replay->matcher.unmatched_receives;
    totals->unmatched_flows = replay->matcher.unmatched_flows;
    if (replay->selected_threads > 0) {
        totals->last_ns = replay->now_ns;
        totals->selected_ns += replay->now_ns - replay->selected_since_ns;
    }
    totals->first_ns = MIN(totals->first_ns, totals->last_ns);
}

uint32_t replay_thread_count(const struct replay *replay)
{
    return replay->thread_count;
}

struct replay_thread *replay_thread_at(const struct replay *replay, uint32_t index)
{
    return index < replay->thread_count ? (struct replay_thread *)replay->threads[index] : NULL;
}

struct replay_thread *replay_find_tid(const struct replay_process *process, int64_t tid)
{
    return g_hash_table_lookup(((const struct process *)process)->by_tid, GINT_TO_POINTER(tid));
}

const char *replay_activity_name(enum trace_activity activity)
{
    static const char *const names[TRACE_ACTIVITY_COUNT] = {
        [TRACE_UNCLASSIFIED] = "unrecorded",
        [TRACE_WORKING] = "working",
        [TRACE_IDLE] = "idle",
        [TRACE_WAITING] = "waiting",
        [TRACE_RUNTIME] = "runtime",
        [TRACE_COMMUNICATING] = "communicating",
        [TRACE_IO] = "io",
    };

    return names[activity];
}
