#include "cli/top/workers.h"

#include <inttypes.h>

#include "analysis/json.h"
#include "analysis/pace.h"
#include "libtrace/include/compare.h"
#include "libtrace/include/rank.h"

/* A stay is unusually long past this time, and this many times the longest one of its name. */
#define STUCK_NS (2 * RECENT_SECOND_NS)
/* A thread is no longer running what a sample of this age shows. */
#define SAMPLE_AGE_NS RECENT_SECOND_NS
enum { STUCK_FACTOR = 4, MOST_LISTED = 4, WORLD_CHANNEL = 0 };

struct census {
    const json_t *findings;
    GPtrArray *workers;
    GHashTable *by_thread;   /* By struct replay_thread. */
    GHashTable *by_rank;     /* The thread that speaks for the rank: one in a call, if any is. */
    GPtrArray *absent_ranks; /* Those that are in no collective of all ranks. */
};

static const struct replay_span *top_of(const struct worker *worker)
{
    const struct replay_thread *replayed = worker->watched->replayed;

    return &replayed->stack[replayed->exited ? 0 : replayed->depth];
}

static bool is_in_world_collective(const struct worker *worker)
{
    return top_of(worker)->role == REPLAY_COLLECTIVE &&
           top_of(worker)->collective.channel == WORLD_CHANNEL;
}

static bool is_stuck(const struct watch *watch, const struct worker *worker)
{
    const struct watched_thread *watched = worker->watched;
    const struct watched_name *name = g_hash_table_lookup(watch->names, worker->doing);
    int64_t usual_ns = MAX(STUCK_NS, name ? STUCK_FACTOR * name->longest_ns : 0);
    /* What it did before the watch joined is not known. */
    bool still =
        watched->changed_ns <= watch->joined_ns || watch->now_ns - watched->changed_ns >= usual_ns;

    return still && worker->for_ns >= usual_ns && watched->replayed->activity != TRACE_IDLE &&
           watched->replayed->activity != TRACE_UNCLASSIFIED && top_of(worker)->role != REPLAY_JOIN;
}

static void add_sampled(const struct watch *watch, struct worker *worker)
{
    const struct watched_thread *watched = worker->watched;

    worker->function = sampled_hottest(watched->sampled, watched->replayed->now_ns - SAMPLE_AGE_NS,
                                       &worker->function_share);
    worker->has_shares = sampled_shares(watched->sampled, watch->now_ns, worker->shares);
    /* Without context switches, the spans alone would take a sleeping thread for a busy one. */
    if (worker->has_shares && !watched->sampled->credited.has_switches)
        worker->busy = MIN(worker->busy, 1 - worker->shares[SAMPLED_BLOCKED]);
}

static struct worker *new_worker(const struct watch *watch, const struct watched_thread *watched)
{
    const struct replay_thread *replayed = watched->replayed;
    struct worker *worker = g_new0(struct worker, 1);

    worker->watched = watched;
    worker->thread = replayed->thread;
    worker->busy = watch_busy_share(watch, watched);
    if (watched->sampled)
        add_sampled(watch, worker);
    if (replayed->exited || watch->has_ended)
        return worker;
    if (replayed->depth > 0) {
        worker->doing = top_of(worker)->name->text;
        worker->for_ns = watch->now_ns - watch_begin_of(watched, replayed->depth);
    } else if (replayed->state) {
        worker->doing = replayed->state->text;
        worker->for_ns = watch->now_ns - watched->state_ns;
    }
    if (worker->doing && is_stuck(watch, worker))
        worker->health = WORKER_STUCK;
    return worker;
}

static void free_worker(void *worker)
{
    g_free(((struct worker *)worker)->waits_for);
    g_free(worker);
}

char *worker_title(const struct worker *worker, const struct worker *seen_from)
{
    const struct trace_process *process = worker->thread->process;

    if (process->rank >= 0 && process != seen_from->thread->process)
        return g_strdup(rank_title(process).text);
    return g_strdup_printf("thread %" PRId32, worker->thread->tid);
}

static void wait_for_all(struct worker *worker, const GPtrArray *others, bool by_rank)
{
    GString *text = g_string_new(by_rank ? "rank" : "thread");

    g_string_append(text, others->len > 1 ? "s " : " ");
    for (uint32_t i = 0; i < MIN(others->len, MOST_LISTED); i++) {
        struct worker *other = others->pdata[i];

        g_string_append_printf(text, i ? ", %" PRId32 : "%" PRId32,
                               by_rank ? other->thread->process->rank : other->thread->tid);
        if (!worker->blocker && waits_for_others(top_of(other)))
            worker->blocker = other;
    }
    if (others->len > MOST_LISTED)
        g_string_append_printf(text, " and %u more", others->len - MOST_LISTED);
    if (others->len == 0)
        g_string_assign(text, "the others");
    worker->waits_for = g_string_free(text, FALSE);
}

static void wait_at_barrier(const struct census *census, struct worker *worker)
{
    g_autoptr(GPtrArray) absent = g_ptr_array_new();
    uint64_t region = top_of(worker)->region.id;

    for (GList *link = worker->watched->replayed->process->threads.head; link; link = link->next) {
        struct worker *other = g_hash_table_lookup(census->by_thread, link->data);

        if (other &&
            (top_of(other)->role != REPLAY_BARRIER || top_of(other)->region.id != region) &&
            has_open_region(link->data, region))
            g_ptr_array_add(absent, other);
    }
    wait_for_all(worker, absent, false);
}

static void wait_for_thread(const struct census *census, struct worker *worker, int64_t tid,
                            const char *why)
{
    worker->waits_for =
        tid ? g_strdup_printf("thread %" PRId64 "%s", tid, why) : g_strconcat("unknown", why, NULL);
    worker->blocker = g_hash_table_lookup(census->by_thread,
                                          replay_find_tid(worker->watched->replayed->process, tid));
}

static void *rank_key(const struct worker *in_job_of, int64_t rank)
{
    return GSIZE_TO_POINTER((uint64_t)in_job_of->thread->process->shown_job << 32 | (uint32_t)rank);
}

static void wait_for_own_job(const struct census *census, struct worker *worker)
{
    g_autoptr(GPtrArray) absent = g_ptr_array_new();

    for (uint32_t i = 0; i < census->absent_ranks->len; i++) {
        struct worker *other = census->absent_ranks->pdata[i];

        if (other->thread->process->shown_job == worker->thread->process->shown_job)
            g_ptr_array_add(absent, other);
    }
    wait_for_all(worker, absent, true);
}

/* The watch has not read back far enough to know who belongs to a communicator. The monitor has. */
static char *name_absent_member(const struct census *census, const struct worker *worker)
{
    const struct trace_process *process = worker->thread->process;

    for (size_t i = 0; i < json_array_size(census->findings); i++) {
        const json_t *waiters = json_object_get(json_array_get(census->findings, i), "waiters");

        for (size_t k = 0; k < json_array_size(waiters); k++) {
            const json_t *row = json_array_get(waiters, k),
                         *waiter = json_object_get(row, "worker");

            if (sum_at(waiter, "tid") == worker->thread->tid &&
                g_strcmp0(string_at(waiter, "host"), process->stream->host) == 0)
                return g_strdup(string_at(json_object_get(row, "waits_for"), "label"));
        }
    }
    return g_strdup("its communicator");
}

static void find_awaited(const struct census *census, struct worker *worker)
{
    const struct replay_span *span = top_of(worker);

    if (span->role == REPLAY_PEER && span->peer.rank < 0) {
        worker->waits_for = g_strdup("any rank");
    } else if (span->role == REPLAY_PEER) {
        worker->waits_for = g_strdup_printf("rank %" PRId64, span->peer.rank);
        worker->blocker = g_hash_table_lookup(census->by_rank, rank_key(worker, span->peer.rank));
    } else if (span->role == REPLAY_LOCK) {
        wait_for_thread(census, worker, span->lock.holder, " (lock)");
    } else if (span->role == REPLAY_JOIN) {
        wait_for_thread(census, worker, span->join.tid, " (join)");
    } else if (span->role == REPLAY_BARRIER) {
        wait_at_barrier(census, worker);
    } else if (is_in_world_collective(worker)) {
        wait_for_own_job(census, worker);
    } else if (span->role == REPLAY_COLLECTIVE) {
        worker->waits_for = name_absent_member(census, worker);
    }
}

static int importance_for_rank(const struct worker *worker)
{
    return is_in_world_collective(worker) +
           (top_of(worker)->role == REPLAY_PEER || top_of(worker)->role == REPLAY_COLLECTIVE);
}

static int by_rank_number(const void *a, const void *b)
{
    int32_t first = (*(struct worker *const *)a)->thread->process->rank;
    int32_t second = (*(struct worker *const *)b)->thread->process->rank;

    return COMPARE(first, second);
}

static void index_ranks(struct census *census)
{
    GHashTableIter each;
    void *speaker;

    for (uint32_t i = 0; i < census->workers->len; i++) {
        struct worker *worker = census->workers->pdata[i];
        int32_t rank = worker->thread->process->rank;

        speaker = g_hash_table_lookup(census->by_rank, rank_key(worker, rank));
        if (rank >= 0 && (!speaker || importance_for_rank(worker) > importance_for_rank(speaker)))
            g_hash_table_insert(census->by_rank, rank_key(worker, rank), worker);
    }
    for (g_hash_table_iter_init(&each, census->by_rank);
         g_hash_table_iter_next(&each, NULL, &speaker);) {
        if (!is_in_world_collective(speaker))
            g_ptr_array_add(census->absent_ranks, speaker);
    }
    g_ptr_array_sort(census->absent_ranks, by_rank_number);
}

static struct worker *long_blocker(const struct worker *worker)
{
    return worker->for_ns >= STUCK_NS ? worker->blocker : NULL;
}

/* Follows each chain of long waits once. One that meets itself is a cycle. */
static void mark_cycles(const GPtrArray *workers)
{
    g_autoptr(GHashTable) chain_of = g_hash_table_new(NULL, NULL);

    for (uint32_t i = 0; i < workers->len; i++) {
        struct worker *start = workers->pdata[i], *at = start;

        for (; at && !g_hash_table_contains(chain_of, at); at = long_blocker(at))
            g_hash_table_insert(chain_of, at, start);
        if (g_hash_table_lookup(chain_of, at) != start)
            continue;
        for (; at && at->health != WORKER_DEADLOCKED; at = at->blocker)
            at->health = WORKER_DEADLOCKED;
    }
}

GPtrArray *workers_list(const struct watch *watch, const json_t *findings)
{
    g_autoptr(GHashTable) by_thread = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_rank = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) absent_ranks = g_ptr_array_new();
    struct census census = {findings, g_ptr_array_new_with_free_func(free_worker), by_thread,
                            by_rank, absent_ranks};

    for (uint32_t i = 0; i < watch->threads->len; i++) {
        const struct watched_thread *watched = watch->threads->pdata[i];

        if (!watched || watched->replayed->thread->tid == 0 ||
            (watched->replayed->exited && !watched->lost_in &&
             watched->replayed->now_ns < watch_start(watch)))
            continue;

        struct worker *worker = new_worker(watch, watched);
        g_ptr_array_add(census.workers, worker);
        g_hash_table_insert(by_thread, (void *)watched->replayed, worker);
    }
    index_ranks(&census);
    for (uint32_t i = 0; i < census.workers->len && !watch->has_ended; i++)
        find_awaited(&census, census.workers->pdata[i]);
    mark_cycles(census.workers);
    return census.workers;
}
