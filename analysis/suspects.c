#include "analysis/suspects.h"

#include "analysis/locks.h"
#include "libtrace/include/compare.h"

enum { FEWEST_HANDOVERS = 10 }; /* For a process that hardly runs to be a stage of a pipeline. */
#define BUSY 0.2                /* A thread that works for less of its time, and sleeps, is idle. */
#define SMALL 0.025             /* Of the workers' time: too little for a finding of its own. */
#define TINY 0.002 /* Likewise, too little to look for its function. This bounds the searches. */

static void clear_suspect(struct suspect *suspect)
{
    cells_clear(&suspect->contrast.stacks);
    g_clear_pointer(&suspect->members, g_ptr_array_unref);
}

static void add_contrast(struct contrast *sum, const struct contrast *part)
{
    for (const struct cell *stack = NULL; (stack = cells_next(&part->stacks, stack));)
        cells_add_to(&sum->stacks, stack);
    sum->compared_ns += part->compared_ns;
    sum->once_ns += part->once_ns;
}

/* ---- From charges to suspects ---- */

/* As `sha256sum` is behind `gzip`. A parent or a launcher only watches. */
static bool is_light_stage(const struct ledger_entry *charge, const struct replay_thread *culprit)
{
    const struct trace_process *own = charge->key.thread->thread->process;
    const struct trace_process *other = culprit->thread->process;

    return charge->key.number == WAY_GUESSED && charge->count >= FEWEST_HANDOVERS && own != other &&
           own->parent_pid == other->parent_pid && other->rank < 0;
}

/* As opposed to a wait further down a chain. */
static bool is_direct(const struct ledger_entry *charge)
{
    return kind_of_way[charge->key.number] == kind_of(charge->key.detail);
}

static void take_charge(struct report *report, struct suspect *suspect,
                        const struct ledger_entry *charge)
{
    const struct replay_thread *waiter = charge->key.thread;
    const bool counts = !waiter || report_is_worker(report, waiter);

    if (waiter && (report_job_of(report, waiter) != suspect->job ||
                   (!counts && !is_light_stage(charge, thread_of(suspect)))))
        return;
    if (waiter && charge->key.number >= WAY_SIGNAL)
        suspect->longest_waiter_ns = MAX(suspect->longest_waiter_ns, charge->total_ns);
    if (!suspect->largest_charge || (is_direct(charge) && !is_direct(suspect->largest_charge)))
        suspect->largest_charge = charge;
    add_contrast(&suspect->contrast,
                 ELEMENT(report->blame->profiles, struct contrast, charge->order));
    if (counts) {
        ledger_merge(&suspect->waits, charge);
        suspect->by_way[charge->key.number] += charge->total_ns;
    }
}

static bool holds_up_others(const struct suspect *suspect)
{
    trace_sum ns = 0;

    for (int way = 0; way < WAYS; way++)
        ns += is_in_lockstep(way) ? suspect->by_way[way] : 0;
    return 4 * ns > suspect->own_ns;
}

/* Sleep is a loss only if there was work to do. */
static bool is_only_idle(const struct suspect *suspect)
{
    const struct trace_name *place = suspect->cause->key.name;

    return !holds_up_others(suspect) && busy_share(thread_of(suspect)) < BUSY &&
           !(place && place->activity == TRACE_WORKING);
}

static bool is_loss(struct report *report, const struct suspect *suspect)
{
    const enum cause_kind kind = kind_of(suspect->cause);
    const bool is_worker = report_is_worker(report, thread_of(suspect));

    if (kind < CAUSE_PREEMPTED || kind == CAUSE_ABROAD || !suspect->job || !suspect->job->workers)
        return false;
    if (kind == CAUSE_ASLEEP)
        return holds_up_others(suspect) || (is_worker && !is_only_idle(suspect));
    if (kind < CAUSE_LATE)
        return is_worker || holds_up_others(suspect);
    return suspect->largest_charge != NULL;
}

/* Without context switches, the kernel's totals still say how long a thread had no core. */
static void add_totals(struct report *report)
{
    for (guint i = 0; i < report->workers->len; i++) {
        const struct replay_thread *thread = worker_at(report, i);
        const struct account account = account_of(thread);
        struct ledger_key key = {.thread = thread, .number = CAUSE_PREEMPTED};

        if (!thread->is_sampled || replay_cpu_use(thread).has_switches)
            continue;
        ledger_get(&report->blame->causes, key)->total_ns += account.ns[ACCOUNT_PREEMPTED];
        key.number = CAUSE_ASLEEP;
        ledger_get(&report->blame->causes, key)->total_ns += account.unmarked_wait_ns;
    }
}

static int compare_losses(const void *left, const void *right)
{
    const struct suspect *a = *(void *const *)left, *b = *(void *const *)right;

    return COMPARE(lost_by(b), lost_by(a))
               ?: COMPARE(b->longest_waiter_ns, a->longest_waiter_ns)
               ?: COMPARE(a->cause->order, b->cause->order);
}

static GPtrArray *list_losses(struct report *report)
{
    g_autoptr(GPtrArray) causes = ledger_sorted(&report->blame->causes);
    g_autoptr(GPtrArray) charges = ledger_sorted(&report->blame->charges);
    GArray *all = REPORT_ARRAY(report, struct suspect, clear_suspect);
    GPtrArray *suspects = g_ptr_array_new();

    g_array_set_size(all, causes->len);
    for (guint i = 0; i < causes->len; i++) {
        const struct ledger_entry *cause = causes->pdata[i];

        g_array_index(all, struct suspect, cause->order) = (struct suspect){
            cause, report_job_of(report, cause->key.thread), .own_ns = cause->total_ns};
    }
    for (guint i = 0; i < charges->len; i++) {
        const struct ledger_entry *charge = charges->pdata[i], *cause = charge->key.detail;

        take_charge(report, &g_array_index(all, struct suspect, cause->order), charge);
    }
    for (guint i = 0; i < all->len; i++) {
        struct suspect *suspect = &g_array_index(all, struct suspect, i);

        suspect->leader_ns = lost_by(suspect);
        if (is_loss(report, suspect))
            g_ptr_array_add(suspects, suspect);
    }
    return suspects;
}

/* ---- One for each cause ---- */

static void absorb(struct suspect *sum, struct suspect *part)
{
    const struct ledger_entry worst = sum->waits;

    sum->own_ns += part->own_ns;
    sum->has_others |= sum->cause->key.detail != part->cause->key.detail;
    ledger_merge(&sum->waits, &part->waits);
    if (worst.count) {
        sum->waits.worst_ns = worst.worst_ns;
        sum->waits.worst_from_ns = worst.worst_from_ns;
    }
    for (int way = 0; way < WAYS; way++)
        sum->by_way[way] += part->by_way[way];
    sum->longest_waiter_ns = MAX(sum->longest_waiter_ns, part->longest_waiter_ns);
    add_contrast(&sum->contrast, &part->contrast);
    if (!sum->members)
        sum->members = g_ptr_array_new();
    g_ptr_array_add(sum->members, part);
    for (guint i = 0; part->members && i < part->members->len; i++)
        g_ptr_array_add(sum->members, part->members->pdata[i]);
}

/* Suspects with equal keys are one. */
typedef struct ledger_key identity(const struct suspect *suspect);

static struct ledger_key by_place(const struct suspect *suspect)
{
    const struct ledger_key key = suspect->cause->key;

    if (key.number == CAUSE_LOCK) {
        struct ledger_key lock = locks_identity(key.detail);

        lock.detail = &suspect->job->workers; /* Its job, but unlike the other keys. */
        return lock;
    }
    if (key.number == CAUSE_IMBALANCE)
        return (struct ledger_key){.name = key.name, .detail = suspect->job, .number = key.number};
    return key.number < CAUSE_LATE
               ? (struct ledger_key){.detail = suspect->job, .number = key.number}
               : key;
}

static struct ledger_key by_function(const struct suspect *suspect)
{
    const enum cause_kind kind = kind_of(suspect->cause);

    if (kind < CAUSE_LATE || kind == CAUSE_LOCK || !suspect->code.function)
        return (struct ledger_key){.detail = suspect};
    return (struct ledger_key){.name = suspect->code.function->name, .detail = suspect->job};
}

/* Many threads that are each a little late add up, and so do many locks. */
static struct ledger_key by_kind_if_small(const struct suspect *suspect)
{
    const enum cause_kind kind = kind_of(suspect->cause);

    if ((kind < CAUSE_LATE || kind == CAUSE_BOTTLENECK) ||
        (double)lost_by(suspect) > SMALL * (double)suspect->job->worker_ns)
        return (struct ledger_key){.detail = suspect};
    return (struct ledger_key){.detail = suspect->job, .number = kind};
}

static void unite(struct report *report, GPtrArray *suspects, identity *key_of)
{
    struct ledger seen;
    guint kept = 0;

    ledger_init(&seen);
    g_ptr_array_sort(suspects, compare_losses);
    for (guint i = 0; i < suspects->len; i++) {
        struct suspect *suspect = suspects->pdata[i];
        guint place = ledger_get(&seen, key_of(suspect))->order;

        if (place == kept)
            suspects->pdata[kept++] = suspect;
        else
            absorb(suspects->pdata[place], suspect);
    }
    g_ptr_array_set_size(suspects, (int)kept);
    ledger_clear(&seen);
    for (guint i = 0; i < kept; i++) {
        struct suspect *suspect = suspects->pdata[i];
        const struct contrast *contrast = &suspect->contrast;

        if ((double)MAX(lost_by(suspect), suspect->longest_waiter_ns) >=
            TINY * (double)suspect->job->worker_ns)
            suspect->code =
                hot_code_choose(report, &contrast->stacks,
                                ratio((double)contrast->once_ns, (double)contrast->compared_ns));
    }
}

GPtrArray *suspects_list(struct report *report)
{
    add_totals(report);

    GPtrArray *suspects = list_losses(report);
    unite(report, suspects, by_place);
    unite(report, suspects, by_function);
    unite(report, suspects, by_kind_if_small);
    return suspects;
}
