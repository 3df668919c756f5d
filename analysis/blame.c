#include "analysis/blame.h"

enum {
    MAX_DOINGS = 64,
    MAX_SAMPLES = 512,
    NEGLIGIBLE = 32,      /* One part in so many of a wait is not worth a cause of its own. */
    MAX_SHARES = 12,      /* Causes of one wait. */
    LONGEST_LOOK = 32,    /* How far back a wait's cause is sought, in lengths of the wait. */
    SLOW_WAKE_NS = 300000 /* A woken thread that takes longer to run had no core. */
};
#define LONGEST_WAKE_NS 100000000
#define POLL_GAP_NS 1000000    /* Polls that are no further apart belong together. */
#define LONG_READ_NS 100000000 /* No disk takes this long, so it waits for input. */

struct timeline *blame_timeline(struct blame *blame, const struct replay_thread *thread)
{
    struct timeline **timeline =
        (struct timeline **)pointer_at(blame->timelines, thread->thread->index);

    if (G_UNLIKELY(!*timeline)) {
        *timeline = g_new0(struct timeline, 1);
        (*timeline)->thread = thread;
    }
    return *timeline;
}

/* ---- A thread's own time ---- */

static struct ledger_entry *own_cause(struct blame *blame, struct timeline *timeline,
                                      enum cause_kind kind)
{
    const bool has_place = kind == CAUSE_ASLEEP || ((kind == CAUSE_WAITING || kind == CAUSE_IDLE) &&
                                                    !timeline->is_unmarked);
    const struct trace_name *name = kind == CAUSE_WORK ? timeline->region
                                    : has_place        ? timeline->place
                                                       : NULL;
    struct ledger_entry **cause = &timeline->own[kind];

    if (G_UNLIKELY(!*cause || (*cause)->key.name != name))
        *cause = ledger_get(
            &blame->causes,
            (struct ledger_key){.name = name, .thread = timeline->thread, .number = kind});
    return *cause;
}

/* Puts the next `ns` of the thread's time down to something of its own. */
static void spend(struct blame *blame, struct timeline *timeline, enum cause_kind kind, int64_t ns)
{
    if (ns <= 0)
        return;

    struct ledger_entry *cause = own_cause(blame, timeline, kind);
    const int64_t from_ns = timeline->written_ns;

    timeline->written_ns += ns;
    if (kind != CAUSE_WORK)
        ledger_count(cause, from_ns, ns);
    past_add(&timeline->doings, MAX_DOINGS, (struct piece){from_ns, from_ns + ns, ns, cause});
}

static const enum cause_kind kind_of_activity[TRACE_ACTIVITY_COUNT] = {
    [TRACE_WORKING] = CAUSE_WORK,
    [TRACE_IDLE] = CAUSE_IDLE,
    [TRACE_WAITING] = CAUSE_WAITING,
    [TRACE_RUNTIME] = CAUSE_RUNTIME,
    [TRACE_COMMUNICATING] = CAUSE_COMMUNICATING,
    [TRACE_IO] = CAUSE_IO,
};

/* Brings the past of a thread that does not wait up to date. */
static void write_until(struct blame *blame, struct timeline *timeline, int64_t now_ns)
{
    if (timeline->is_waiting || !timeline->activity)
        return;
    spend(blame, timeline,
          timeline->setup_depth                        ? CAUSE_SETUP
          : timeline->cpu_state == TRACE_CPU_PREEMPTED ? CAUSE_PREEMPTED
                                                       : kind_of_activity[timeline->activity],
          now_ns - timeline->written_ns);
}

static bool waits_for_input(const struct timeline *timeline, int64_t ns)
{
    const char *call = timeline->place ? timeline->place->text : "";

    return g_str_has_prefix(call, "recv") || (ns > LONG_READ_NS && g_str_has_prefix(call, "read"));
}

/* Writes what is left of a wait, for which nobody else is to blame. */
static void end_wait(struct blame *blame, struct timeline *timeline, int64_t now_ns)
{
    if (!timeline->is_followed && !timeline->is_asleep)
        blame->on_wake(blame->context, timeline);

    const int64_t left_ns = now_ns - timeline->written_ns;
    enum cause_kind kind = kind_of_activity[timeline->activity];
    int64_t off_ns = scaled(timeline->preempted_ns, left_ns, now_ns - timeline->since_ns);

    if (timeline->is_followed) {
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
    spend(blame, timeline, kind, left_ns - off_ns);
    spend(blame, timeline, CAUSE_PREEMPTED, off_ns);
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
        write_until(blame, timeline, now_ns);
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

    write_until(blame, timeline, now_ns);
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

    write_until(context, timeline, thread->now_ns);
    timeline->region = span->name;
    timeline->met_ns = thread->now_ns;
    timeline->has_marked_partners = true;
}

static void on_leave_region(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct timeline *timeline = blame_timeline(context, thread);

    write_until(context, timeline, thread->now_ns);
    while (--span > thread->stack && span->role != REPLAY_REGION)
        continue;
    timeline->region = span->name;
}

static void on_enter_runtime(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct timeline *timeline = blame_timeline(context, thread);

    if (span->name->text[0] == 'M' && !timeline->setup_depth && is_setup(span->name)) {
        write_until(context, timeline, thread->now_ns);
        timeline->setup_depth = thread->depth;
    }
}

static void on_leave_runtime(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct timeline *timeline = blame_timeline(context, thread);

    (void)span;
    if (timeline->setup_depth == thread->depth) {
        write_until(context, timeline, thread->now_ns);
        timeline->setup_depth = 0;
        timeline->met_ns = thread->now_ns;
    }
}

/* ---- Waits for others ---- */

/* Two threads are compared by their time in each of these. All waits for others are one. */
enum { CLASSES = CAUSE_LATE + 1 };

static int class_of(const struct ledger_entry *cause, const struct timeline *timeline)
{
    return cause->key.thread == timeline->thread ? MIN(kind_of(cause), CAUSE_LATE) : CAUSE_LATE;
}

static int64_t time_since(struct blame *blame, const struct replay_thread *thread, int64_t from_ns,
                          uint64_t classes)
{
    struct timeline *timeline = blame_timeline(blame, thread);
    int64_t ns = 0;

    write_until(blame, timeline, thread->now_ns);
    for (struct piece *piece = NULL; (piece = past_before(&timeline->doings, piece, from_ns));) {
        if (classes & REPLAY_BIT(class_of(piece->what, timeline)))
            ns += piece_within(piece, from_ns, INT64_MAX);
    }
    return ns;
}

struct shares {
    struct share {
        struct ledger_entry *cause;
        int64_t ns;
    } of[MAX_SHARES];
    uint32_t count;
    int64_t ns;
};

/* If there are too many causes, the smallest is left out. */
static void add_share(struct shares *shares, struct ledger_entry *cause, int64_t ns)
{
    struct share *share = shares->of, *smallest = share;

    if (ns <= 0)
        return;
    for (; share < shares->of + shares->count && share->cause != cause; share++)
        smallest = share->ns < smallest->ns ? share : smallest;
    if (share == shares->of + MAX_SHARES) {
        if (ns <= smallest->ns)
            return;
        shares->ns -= smallest->ns;
        *(share = smallest) = (struct share){cause, 0};
    } else if (share == shares->of + shares->count) {
        shares->of[shares->count++] = (struct share){cause, 0};
    }
    share->ns += ns;
    shares->ns += ns;
}

/* What is not known of the time, as for a thread outside the selection, counts as work. */
static void look_back(struct blame *blame, struct timeline *timeline, int64_t from_ns,
                      int64_t to_ns, struct shares *shares)
{
    shares->count = 0;
    shares->ns = 0;
    for (struct piece *piece = NULL; (piece = past_before(&timeline->doings, piece, from_ns));)
        add_share(shares, piece->what, piece_within(piece, from_ns, to_ns));
    if (2 * shares->ns < to_ns - from_ns)
        add_share(shares, own_cause(blame, timeline, CAUSE_WORK), to_ns - from_ns - shares->ns);
}

/* Leaves of the ender's shares what exceeds the waiter's. */
static void subtract_waiter(struct shares *shares, const struct timeline *ender,
                            const struct timeline *waiter, int64_t from_ns, int64_t to_ns)
{
    int64_t all_ns[CLASSES] = {0}, own_ns[CLASSES] = {0}, excess_ns = 0;

    for (uint32_t i = 0; i < shares->count; i++)
        all_ns[class_of(shares->of[i].cause, ender)] += shares->of[i].ns;
    for (struct piece *piece = NULL; (piece = past_before(&waiter->doings, piece, from_ns));)
        own_ns[class_of(piece->what, waiter)] += piece_within(piece, from_ns, to_ns);
    for (int class = 0; class < CLASSES; class ++)
        excess_ns += MAX(all_ns[class] - own_ns[class], 0);
    if (excess_ns <= 0)
        return;
    shares->ns = 0;
    for (struct share *share = shares->of; share < shares->of + shares->count; share++) {
        int class = class_of(share->cause, ender);

        share->ns = scaled(share->ns, all_ns[class] - own_ns[class], all_ns[class]);
        shares->ns += share->ns;
    }
}

static void drop_negligible(struct shares *shares)
{
    const int64_t least_ns = shares->ns / NEGLIGIBLE;

    for (struct share *share = shares->of; share < shares->of + shares->count; share++) {
        if (share->ns < least_ns) {
            shares->ns -= share->ns;
            share->ns = 0;
        }
    }
}

const enum cause_kind kind_of_way[WAYS] = {
    [WAY_SENDER] = CAUSE_LATE,        [WAY_RECEIVER] = CAUSE_LATE, [WAY_COLLECTIVE] = CAUSE_LATE,
    [WAY_BARRIER] = CAUSE_IMBALANCE,  [WAY_LOCK] = CAUSE_LOCK,     [WAY_TEAM] = CAUSE_SERIAL,
    [WAY_UNBORN] = CAUSE_SERIAL,      [WAY_JOIN] = CAUSE_LAST,     [WAY_SIGNAL] = CAUSE_BOTTLENECK,
    [WAY_GUESSED] = CAUSE_BOTTLENECK,
};

/* What the ender did becomes a cause of the kind that the wait gives it. Whatever a thread does
 * with a lock is the lock's fault, unless it has no core or waits for something else. */
static struct ledger_entry *cause_of_wait(struct blame *blame, const struct wait *wait,
                                          struct ledger_entry *done)
{
    const bool is_own = done->key.thread == wait->ender && kind_of(done) < CAUSE_LATE;

    if (!is_own || (wait->lock ? kind_of(done) == CAUSE_PREEMPTED : kind_of(done) != CAUSE_WORK))
        return done;
    return ledger_get(&blame->causes,
                      (struct ledger_key){.name = wait->way == WAY_BARRIER ? done->key.name : NULL,
                                          .detail = wait->lock,
                                          .thread = wait->ender,
                                          .number = kind_of_way[wait->way]});
}

/* Several threads wait for one cause at once. */
struct mark {
    int64_t waited_ns, compared_ns;
};

/* How much of the time between the two lies after the mark, which is moved to the second. */
static int64_t pass_mark(int64_t *mark_ns, int64_t from_ns, int64_t to_ns)
{
    const int64_t ns = MAX(to_ns - MAX(from_ns, *mark_ns), 0);

    *mark_ns = MAX(*mark_ns, to_ns);
    return ns;
}

static void add_samples(struct cells *stacks, const struct timeline *timeline, int64_t from_ns,
                        int64_t to_ns, bool is_culprit)
{
    for (struct piece *piece = NULL; (piece = past_before(&timeline->samples, piece, from_ns));) {
        const struct trace_call *call = piece->what;
        int64_t ns = piece_within(piece, from_ns, to_ns);

        if (ns > 0) {
            struct cell *stack = cells_get(stacks, cells_key_of_index(0, call->index));

            *(is_culprit ? &stack->total : &stack->self) += ns;
        }
    }
}

/* Notes which code the ender ran since `start_ns`, and which the waiter did. */
static void compare_code(struct blame *blame, const struct wait *wait, int64_t start_ns,
                         struct mark *mark, const struct ledger_entry *charge)
{
    struct contrast *contrast = ELEMENT(blame->profiles, struct contrast, charge->order);

    start_ns = MAX(start_ns, wait->held_since_ns);
    add_samples(&contrast->stacks, blame_timeline(blame, wait->ender), start_ns, wait->until_ns,
                true);
    if (start_ns < wait->from_ns)
        add_samples(&contrast->stacks, blame_timeline(blame, wait->waiter), start_ns, wait->from_ns,
                    false);
    contrast->compared_ns += MAX(wait->until_ns - start_ns, 0);
    contrast->once_ns += pass_mark(&mark->compared_ns, start_ns, wait->until_ns);
}

static struct ledger_entry *charge_of(struct blame *blame, const struct wait *wait,
                                      const struct ledger_entry *cause)
{
    const bool is_team = wait->way <= WAY_BARRIER || wait->way == WAY_TEAM;
    const bool is_crowded = g_hash_table_size(blame->charges.entries) >= LEDGER_MAX_ENTRIES;

    return ledger_get(&blame->charges,
                      (struct ledger_key){.name = wait->name,
                                          .detail = cause,
                                          .thread = is_team || is_crowded ? NULL : wait->waiter,
                                          .number = wait->way});
}

/* Shares the wait out, `count` times over. Leaves in `shares` what one waiter lost to each cause.
 */
static void charge(struct blame *blame, const struct wait *wait, int64_t start_ns, uint32_t count,
                   struct shares *shares)
{
    struct timeline *ender = blame_timeline(blame, wait->ender);
    int64_t left_ns = wait->until_ns - wait->from_ns;
    bool is_compared = false;

    write_until(blame, ender, wait->until_ns);
    look_back(blame, ender, start_ns, wait->until_ns, shares);
    if (start_ns < wait->from_ns)
        subtract_waiter(shares, ender, blame_timeline(blame, wait->waiter), start_ns,
                        wait->from_ns);
    drop_negligible(shares);
    for (struct share *share = shares->of; share < shares->of + shares->count; share++) {
        struct ledger_entry *done = share->cause;
        const int64_t ns = scaled(left_ns, share->ns, shares->ns);

        shares->ns -= share->ns;
        left_ns -= ns;
        *share = (struct share){ns > 0 ? cause_of_wait(blame, wait, done) : done, ns};
        if (ns <= 0 || wait->loses_nothing)
            continue;

        struct ledger_entry *entry = charge_of(blame, wait, share->cause);
        struct mark *mark = ELEMENT(blame->marks, struct mark, share->cause->order);
        ledger_merge(entry,
                     &(struct ledger_entry){
                         .amount = pass_mark(&mark->waited_ns, wait->until_ns - ns, wait->until_ns),
                         .count = count,
                         .total_ns = (trace_sum)ns * count,
                         .worst_ns = ns,
                         .worst_from_ns = wait->until_ns - ns});
        if (share->cause != done && !is_compared && ender->samples.count) {
            compare_code(blame, wait, start_ns, mark, entry);
            is_compared = true;
        }
    }
}

/* A wait can turn out to have begun earlier, as one by polling does. */
static void take_back(struct timeline *timeline, int64_t from_ns)
{
    struct past *doings = &timeline->doings;

    for (struct piece *piece = NULL; (piece = past_before(doings, piece, from_ns));) {
        struct ledger_entry *cause = piece->what;
        int64_t ns = piece_within(piece, from_ns, piece->to_ns);

        if (class_of(cause, timeline) < CAUSE_LATE && kind_of(cause) != CAUSE_WORK)
            cause->total_ns -= ns;
        piece->ns -= ns;
        piece->to_ns = from_ns;
    }
    while (doings->count > 0 && doings->pieces[doings->count - 1].from_ns >= from_ns)
        doings->count--;
    timeline->written_ns = from_ns;
}

/* Polls that lead up to a call are part of its wait, and so are the naps between them. */
static int64_t start_of_polling(struct blame *blame, const struct timeline *waiter, int64_t from_ns)
{
    const struct trace_extent polls = waiter->polls;
    const int64_t polled_ns = polls.end_ns - polls.start_ns;

    if (polls.start_ns >= from_ns || polls.end_ns <= waiter->followed_ns ||
        waiter->thread->now_ns - polls.end_ns > MAX(POLL_GAP_NS, polled_ns / 10))
        return from_ns;

    const int64_t work_ns =
        time_since(blame, waiter->thread, polls.start_ns, REPLAY_BIT(CAUSE_WORK));
    return MIN(from_ns, polls.start_ns + (2 * work_ns < polled_ns ? 0 : work_ns));
}

/* From when on the two threads are compared. Only those that do their work side by side are. */
static int64_t start_of_comparison(const struct wait *wait, const struct timeline *waiter)
{
    const int64_t ns = wait->until_ns - wait->from_ns;
    int64_t start_ns = MIN(waiter->met_ns, wait->from_ns);

    if (wait->way == WAY_LOCK || wait->way == WAY_TEAM || wait->way == WAY_UNBORN ||
        wait->loses_nothing)
        return wait->from_ns;
    if (wait->way == WAY_JOIN)
        start_ns = MIN(MAX(start_ns, wait->ender->first_ns), wait->from_ns);
    return (wait->from_ns - start_ns) / LONGEST_LOOK > ns ? wait->from_ns - LONGEST_LOOK * ns
                                                          : start_ns;
}

void blame_wait(struct blame *blame, struct wait wait)
{
    struct timeline *waiter = blame_timeline(blame, wait.waiter);
    struct timeline *ender = blame_timeline(blame, wait.ender);
    const bool is_for_all = wait.way == WAY_BARRIER || wait.way == WAY_COLLECTIVE;
    struct shares shares;

    if (!waiter->activity || (waiter->setup_depth && !is_for_all))
        return;
    waiter->is_followed = waiter->is_waiting;
    waiter->has_marked_partners |= wait.way != WAY_JOIN && wait.way != WAY_GUESSED;
    if (wait.way <= WAY_COLLECTIVE)
        wait.from_ns = start_of_polling(blame, waiter, wait.from_ns);
    wait.from_ns = MAX(wait.from_ns, MAX(waiter->followed_ns, wait.waiter->first_ns));
    if (is_for_all)
        waiter->meets_ns = wait.until_ns;
    if (wait.until_ns <= wait.from_ns || (waiter == ender && !wait.lock))
        return;

    /* A message may be paired only when its receiver has long gone on. */
    const bool is_over = waiter->written_ns > wait.until_ns && !waiter->is_waiting;
    if (!is_over) {
        write_until(blame, waiter, wait.from_ns);
        if (waiter->is_waiting)
            spend(blame, waiter, kind_of_activity[waiter->activity],
                  wait.from_ns - waiter->written_ns);
        take_back(waiter, wait.from_ns);
    }

    const int64_t start_ns = start_of_comparison(&wait, waiter);
    charge(blame, &wait, start_ns, 1, &shares);
    waiter->followed_ns = wait.until_ns;
    if (is_over)
        return;
    for (const struct share *share = shares.of; share < shares.of + shares.count; share++) {
        if (share->ns > 0)
            past_add(&waiter->doings, MAX_DOINGS,
                     (struct piece){wait.from_ns, wait.until_ns, share->ns, share->cause});
    }
    waiter->written_ns = wait.until_ns;
    if (start_ns <= waiter->met_ns || wait.way > WAY_LOCK) {
        waiter->meets_ns = wait.until_ns;
        if (wait.way < WAY_LOCK && !ender->is_waiting)
            ender->met_ns = MAX(ender->met_ns, wait.until_ns);
        else if (wait.way < WAY_LOCK)
            ender->meets_ns = MAX(ender->meets_ns, wait.until_ns);
    }
}

void blame_absence(struct blame *blame, struct wait wait, uint32_t count)
{
    struct shares shares;

    if (wait.until_ns > wait.from_ns && count > 0)
        charge(blame, &wait, start_of_comparison(&wait, blame_timeline(blame, wait.waiter)), count,
               &shares);
}

int64_t blame_work_since(struct blame *blame, const struct replay_thread *thread, int64_t from_ns)
{
    return time_since(blame, thread, from_ns, REPLAY_BIT(CAUSE_WORK) | REPLAY_BIT(CAUSE_PREEMPTED));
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
    blame->timelines = report_own(report, g_ptr_array_new_with_free_func(free_timeline),
                                  (GDestroyNotify)g_ptr_array_unref);
    blame->marks = REPORT_ARRAY(report, struct mark, NULL);
    blame->profiles = REPORT_ARRAY(report, struct contrast, clear_contrast);
    report_ledger(report, &blame->causes);
    report_ledger(report, &blame->charges);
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

const struct analysis blame_analysis = {start, NULL};
