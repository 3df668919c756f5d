#include "analysis/blame.h"

#include "analysis/timelines.h"

enum {
    MAX_SHARES = 12,   /* Causes of one wait. */
    NEGLIGIBLE = 32,   /* One part in so many of a wait is not worth a cause of its own. */
    LONGEST_LOOK = 32, /* How far back a wait's cause is sought, in lengths of the wait. */
};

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

    timeline_write_until(blame, timeline, thread->now_ns);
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
        add_share(shares, timeline_own_cause(blame, timeline, CAUSE_WORK),
                  to_ns - from_ns - shares->ns);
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

    timeline_write_until(blame, ender, wait->until_ns);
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
        timeline_write_until(blame, waiter, wait.from_ns);
        if (waiter->is_waiting)
            timeline_spend(blame, waiter, kind_of_activity[waiter->activity],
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
