#include "analysis/blame.h"

#include "analysis/shares.h"
#include "analysis/timelines.h"

enum {
    LONGEST_LOOK = 32, /* How far back a wait's cause is sought, in lengths of the wait. */
};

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

/* What is not known of the time, as for a thread outside the selection, counts as work. */
static void look_back(struct blame *blame, struct timeline *timeline, int64_t from_ns,
                      int64_t to_ns, struct shares *shares)
{
    shares->count = 0;
    shares->ns = 0;
    for (struct piece *piece = past_seek(&timeline->doings, to_ns);
         (piece = past_before(&timeline->doings, piece, from_ns));)
        add_share(shares, piece->what, piece_within(piece, from_ns, to_ns));
    if (2 * shares->ns < to_ns - from_ns)
        add_share(shares, timeline_own_cause(blame, timeline, CAUSE_WORK),
                  to_ns - from_ns - shares->ns);
}

/* Leaves of the ender's shares what exceeds the waiter's. */
static void subtract_waiter(struct shares *shares, const struct timeline *ender,
                            const int64_t own_ns[BLAME_CLASSES])
{
    int64_t all_ns[BLAME_CLASSES] = {0}, excess_ns = 0;

    for (uint32_t i = 0; i < shares->count; i++)
        all_ns[class_of(shares->of[i].cause, ender)] += shares->of[i].ns;
    for (int class = 0; class < BLAME_CLASSES; class ++)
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

/* How much more the cover holds once it has the time between the two. */
static int64_t extend(struct cover *cover, bool is_claim, int64_t from_ns, int64_t to_ns)
{
    const int64_t before_ns = MAX(cover->ns[0], cover->ns[1]);

    cover->ns[is_claim] += MAX(to_ns - MAX(from_ns, cover->until_ns[is_claim]), 0);
    cover->until_ns[is_claim] = MAX(cover->until_ns[is_claim], to_ns);
    return MAX(cover->ns[0], cover->ns[1]) - before_ns;
}

/* The culprit's count once for each of its `waiters`, which is 0 for a waiter's own. */
static void add_samples(struct cells *stacks, const struct timeline *timeline, int64_t from_ns,
                        int64_t to_ns, uint32_t waiters)
{
    for (struct piece *piece = past_seek(&timeline->samples, to_ns);
         (piece = past_before(&timeline->samples, piece, from_ns));) {
        const struct trace_call *call = piece->what;
        int64_t ns = piece_within(piece, from_ns, to_ns);

        if (ns > 0) {
            struct cell *stack = cells_get(stacks, cells_key_of_index(0, call->index));

            stack->total += (trace_sum)ns * waiters;
            stack->self += waiters ? 0 : ns;
        }
    }
}

/* Notes which code the ender ran since `start_ns`, and which the waiter did. A claim has no waiter,
 * and stands for `count`. */
static void compare_code(struct blame *blame, const struct wait *wait, int64_t start_ns,
                         uint32_t count, const struct ledger_entry *charge)
{
    const struct ledger_entry *cause = charge->key.detail;
    struct contrast *contrast = ELEMENT(blame->profiles, struct contrast, charge->order);

    start_ns = MAX(start_ns, wait->held_since_ns);
    if (wait->waiter && start_ns < wait->from_ns)
        add_samples(&contrast->stacks, blame_timeline(blame, wait->waiter), start_ns, wait->from_ns,
                    0);
    if (wait->ender->is_foreign)
        return;
    add_samples(&contrast->stacks, blame_timeline(blame, wait->ender), start_ns, wait->until_ns,
                count);
    contrast->compared_ns += (trace_sum)count * MAX(wait->until_ns - start_ns, 0);
    contrast->once_ns += extend(&ELEMENT(blame->marks, struct mark, cause->order)->compared,
                                !wait->waiter, start_ns, wait->until_ns);
}

static struct ledger_entry *charge_of(struct blame *blame, const struct wait *wait,
                                      const struct ledger_entry *cause)
{
    const bool is_team = wait->way <= WAY_BARRIER || wait->way == WAY_TEAM;
    const bool is_crowded = blame->charges.count >= LEDGER_MAX_ENTRIES;

    return ledger_get(&blame->charges,
                      (struct ledger_key){.name = wait->name,
                                          .detail = cause,
                                          .thread = is_team || is_crowded ? NULL : wait->waiter,
                                          .number = wait->way});
}

/* What the waiter did between the start of the comparison and its wait. */
static void sum_waiter(struct blame *blame, const struct wait *wait, int64_t start_ns,
                       int64_t own_ns[BLAME_CLASSES])
{
    const struct timeline *waiter = blame_timeline(blame, wait->waiter);

    for (struct piece *piece = NULL;
         start_ns < wait->from_ns && (piece = past_before(&waiter->doings, piece, start_ns));)
        own_ns[class_of(piece->what, waiter)] += piece_within(piece, start_ns, wait->from_ns);
}

/* Leaves in `shares` what the wait loses to each cause, and returns the first that is the ender's
 * own work, or NULL. */
static const struct ledger_entry *share_out(struct blame *blame, const struct wait *wait,
                                            int64_t start_ns, const int64_t own_ns[BLAME_CLASSES],
                                            struct shares *shares)
{
    struct timeline *ender = blame_timeline(blame, wait->ender);
    int64_t left_ns = wait->until_ns - wait->from_ns;
    const struct ledger_entry *work = NULL;

    timeline_write_until(blame, ender, wait->until_ns);
    look_back(blame, ender, start_ns, wait->until_ns, shares);
    if (start_ns < wait->from_ns)
        subtract_waiter(shares, ender, own_ns);
    drop_negligible(shares);
    for (struct share *share = shares->of; share < shares->of + shares->count; share++) {
        struct ledger_entry *done = share->cause;
        const int64_t ns = scaled(left_ns, share->ns, shares->ns);

        shares->ns -= share->ns;
        left_ns -= ns;
        *share = (struct share){ns > 0 ? cause_of_wait(blame, wait, done) : done, ns};
        work = work || share->cause == done ? work : share->cause;
    }
    return work;
}

/* `longest_ns` is the share of the longest of those waits. */
static void book(struct blame *blame, const struct wait *wait, const struct share *share,
                 uint32_t count, int64_t longest_ns)
{
    struct mark *mark = ELEMENT(blame->marks, struct mark, share->cause->order);
    const int64_t from_ns = wait->until_ns - longest_ns;

    ledger_merge(charge_of(blame, wait, share->cause),
                 &(struct ledger_entry){
                     .amount = extend(&mark->waited, !wait->waiter, from_ns, wait->until_ns),
                     .count = count,
                     .total_ns = (trace_sum)share->ns * count,
                     .worst_ns = longest_ns,
                     .worst_from_ns = from_ns});
}

/* Each of the two hosts adds its side's samples to this. */
static const struct ledger_entry *charge_for_work(struct blame *blame, const struct wait *wait)
{
    return charge_of(
        blame, wait,
        ledger_get(&blame->causes,
                   (struct ledger_key){.thread = wait->ender, .number = kind_of_way[wait->way]}));
}

static void send_claim(struct blame *blame, const struct wait *wait, int64_t start_ns,
                       const int64_t own_ns[BLAME_CLASSES], struct shares *shares)
{
    const int64_t ns = wait->until_ns - wait->from_ns;
    struct claim claim = {
        wait->until_ns, ns, wait->way, 1, ns, .compared_ns = wait->from_ns - start_ns};

    for (int class = 0; class < BLAME_CLASSES; class ++)
        claim.own_ns[class] = own_ns[class];
    blame->on_claim(blame->claim_context, wait, &claim);
    if (blame_timeline(blame, wait->waiter)->samples.count)
        compare_code(blame, wait, start_ns, 1, charge_for_work(blame, wait));
    shares->count = 1;
    shares->of[0] =
        (struct share){ledger_get(&blame->causes, (struct ledger_key){.thread = wait->ender,
                                                                      .number = CAUSE_ABROAD}),
                       ns};
}

void blame_claim(struct blame *blame, const struct replay_thread *ender,
                 const struct trace_name *name, const struct claim *claim)
{
    const int64_t ns = (int64_t)(claim->waited_ns / claim->count);
    const struct wait wait = {NULL,       ender,       claim->until_ns - ns, claim->until_ns,
                              claim->way, .name = name};
    const int64_t start_ns = wait.from_ns - (int64_t)(claim->compared_ns / claim->count);
    int64_t own_ns[BLAME_CLASSES];
    struct shares shares;

    for (int class = 0; class < BLAME_CLASSES; class ++)
        own_ns[class] = (int64_t)(claim->own_ns[class] / claim->count);
    share_out(blame, &wait, start_ns, own_ns, &shares);
    for (const struct share *share = shares.of; share < shares.of + shares.count; share++) {
        if (share->ns <= 0)
            continue;
        book(blame, &wait, share, claim->count, scaled(claim->longest_ns, share->ns, ns));
        ledger_get(&blame->relays, (struct ledger_key){.detail = share->cause, .thread = ender})
            ->total_ns += (trace_sum)share->ns * claim->count;
    }
    if (blame_timeline(blame, ender)->samples.count)
        compare_code(blame, &wait, start_ns, claim->count, charge_for_work(blame, &wait));
}

/* Shares the wait out, `count` times over. Leaves in `shares` what one waiter lost to each cause.
 */
static void charge(struct blame *blame, const struct wait *wait, int64_t start_ns, uint32_t count,
                   struct shares *shares)
{
    int64_t own_ns[BLAME_CLASSES] = {0};

    sum_waiter(blame, wait, start_ns, own_ns);
    if (wait->ender->is_foreign) {
        send_claim(blame, wait, start_ns, own_ns, shares);
        return;
    }

    const struct ledger_entry *work = share_out(blame, wait, start_ns, own_ns, shares);
    if (wait->loses_nothing)
        return;
    for (const struct share *share = shares->of; share < shares->of + shares->count; share++) {
        if (share->ns > 0)
            book(blame, wait, share, count, share->ns);
    }
    if (work && blame_timeline(blame, wait->ender)->samples.count)
        compare_code(blame, wait, start_ns, 1, charge_of(blame, wait, work));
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

void blame_wait(struct blame *blame, struct wait *wait)
{
    struct timeline *waiter = blame_timeline(blame, wait->waiter);
    struct timeline *ender = blame_timeline(blame, wait->ender);
    const bool is_for_all = wait->way == WAY_BARRIER || wait->way == WAY_COLLECTIVE;
    struct shares shares;

    if (!waiter->activity || (waiter->setup_depth && !is_for_all))
        return;
    waiter->is_followed = waiter->is_waiting;
    waiter->has_marked_partners |= wait->way != WAY_JOIN && wait->way != WAY_GUESSED;
    if (wait->way <= WAY_COLLECTIVE)
        wait->from_ns = start_of_polling(blame, waiter, wait->from_ns);
    wait->from_ns = MAX(wait->from_ns, MAX(waiter->followed_ns, wait->waiter->first_ns));
    if (is_for_all)
        waiter->meets_ns = wait->until_ns;
    if (wait->until_ns <= wait->from_ns || (waiter == ender && !wait->lock))
        return;

    /* A message may be paired only when its receiver has long gone on. */
    const bool is_over = waiter->written_ns > wait->until_ns && !waiter->is_waiting;
    if (!is_over) {
        timeline_write_until(blame, waiter, wait->from_ns);
        if (waiter->is_waiting)
            timeline_spend(blame, waiter, kind_of_activity[waiter->activity],
                           wait->from_ns - waiter->written_ns);
        take_back(waiter, wait->from_ns);
    }

    const int64_t start_ns = start_of_comparison(wait, waiter);
    charge(blame, wait, start_ns, 1, &shares);
    waiter->followed_ns = wait->until_ns;
    if (is_over)
        return;
    for (const struct share *share = shares.of; share < shares.of + shares.count; share++) {
        if (share->ns > 0)
            past_add(&waiter->doings, blame->most_doings,
                     (struct piece){wait->from_ns, wait->until_ns, share->ns, share->cause});
    }
    waiter->written_ns = wait->until_ns;
    if (start_ns <= waiter->met_ns || wait->way > WAY_LOCK) {
        waiter->meets_ns = wait->until_ns;
        if (wait->way < WAY_LOCK && !ender->is_waiting)
            ender->met_ns = MAX(ender->met_ns, wait->until_ns);
        else if (wait->way < WAY_LOCK)
            ender->meets_ns = MAX(ender->meets_ns, wait->until_ns);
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
