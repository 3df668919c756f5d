#include "collectord/segment/roster.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "collectord/say.h"
#include "libtrace/include/units.h"
#include "shm-layout/clock.h"
#include "shm-layout/common_ring.h"
#include "shm-layout/namespaces.h"
#include "shm-layout/slots.h"

/* To answer for one lock, the kernel walks the list of them all. */
enum { LOCKS_PER_SCAN = 128 };

static uint32_t used_below(const _Atomic uint32_t *used, uint32_t capacity)
{
    uint32_t count = atomic_load(used);

    return count > capacity ? capacity : count ? count : 1;
}

static uint32_t threads_used(const struct shm_segment *segment)
{
    return used_below(&segment->header->threads_used, segment->thread_capacity);
}

uint64_t roster_thread_identity(const struct shm_segment *segment, uint32_t slot)
{
    const struct shm_thread *thread = &segment->threads[slot];

    return slot ? thread->start_ticks + ((uint64_t)SHM_ID_OF(thread->state) << 42) : segment->id;
}

/* What the stacks know of the slot's present thread, if anything. */
static const struct thread_stack *stack_of(const struct roster *roster, uint32_t slot)
{
    static const struct thread_stack unknown;
    const struct stacks *stacks = roster->stacks;

    return slot < stacks->thread_capacity && stacks->threads[slot].frames &&
                   stacks->threads[slot].identity ==
                       roster_thread_identity(&roster->session->segment, slot)
               ? &stacks->threads[slot]
               : &unknown;
}

void roster_init(struct roster *roster, struct session *session, struct stacks *stacks)
{
    const struct shm_segment *segment = &session->segment;

    roster->session = session;
    roster->stacks = stacks;
    roster->pid_namespace = shm_pid_namespace();
    /* Stacks replayed from the trace may have threads whose slots were freed since. */
    for (uint32_t slot = 1; slot < stacks->thread_capacity; slot++)
        if (slot >= segment->thread_capacity || !stack_of(roster, slot)->frames ||
            atomic_load(&segment->threads[slot].state) == SHM_FREE)
            stacks_forget(stacks, slot);
    stacks_introduce(stacks, 0, 0, segment->id);
}

void roster_free(struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        free(roster->events[i].text);
    free(roster->events);
}

struct own_event *roster_add(struct roster *roster, uint64_t ticks, enum shm_kind kind)
{
    ARRAY_REACH(roster->events, roster->capacity, roster->count);
    roster->is_sorted = false;
    roster->events[roster->count] =
        (struct own_event){.ticks = ticks, .serial = roster->next_serial++, .kind = kind};
    return &roster->events[roster->count++];
}

static uint64_t no_later_than_now(const struct roster *roster, uint64_t ticks)
{
    uint64_t now = shm_ticks(&roster->session->segment);

    if (ticks > now)
        now = shm_session_ticks(&roster->session->segment);
    return ticks < now ? ticks : now;
}

/* `ticks` is 0 for the time of the last loss. */
static void report_losses(struct roster *roster, uint32_t slot, uint64_t ticks)
{
    struct shm_thread *thread = &roster->session->segment.threads[slot];
    /* [losses] Pairs with count_drop() in libproducer/record.c. */
    uint64_t dropped = atomic_load(&thread->dropped), waits = atomic_load(&thread->waits);
    uint64_t wait_ns = atomic_load(&thread->wait_ns);

    if (!dropped && !waits)
        return;
    const struct thread_stack *known = stack_of(roster, slot);
    if (dropped <= known->dropped && waits <= known->waits && wait_ns <= known->wait_ns)
        return;
    struct own_event *gap = roster_add(
        roster, ticks ?: no_later_than_now(roster, atomic_load(&thread->loss_ticks)), SHM_KIND_GAP);
    gap->thread = slot;
    gap->args[0] = dropped;
    gap->args[1] = waits;
    gap->args[2] = wait_ns;
}

static void roster_free_thread(struct roster *roster, uint32_t slot)
{
    struct shm_segment *segment = &roster->session->segment;
    struct shm_thread *thread = &segment->threads[slot];

    stacks_forget(roster->stacks, slot);
    roster->thread_marks[slot] = UNMARKED;
    memset((char *)thread + sizeof thread->state, 0, sizeof *thread - sizeof thread->state);
    /* [free] Pairs with claim_slot() in libproducer/thread.c. */
    atomic_store(&thread->state, SHM_FREE);
    /* Low numbers keep the scans short. */
    if (slot < atomic_load(&segment->header->next_thread))
        atomic_store(&segment->header->next_thread, slot);
}

static void free_process(struct roster *roster, uint32_t slot)
{
    struct shm_segment *segment = &roster->session->segment;
    struct shm_process *process = &segment->processes[slot];

    roster->process_marks[slot] = UNMARKED;
    memset((char *)process + sizeof process->state, 0, sizeof *process - sizeof process->state);
    /* [free] Pairs with claim_slot() in libproducer/process.c. */
    atomic_store(&process->state, SHM_FREE);
    if (slot < atomic_load(&segment->header->next_process))
        atomic_store(&segment->header->next_process, slot);
}

static void queue_exit(struct roster *roster, uint32_t slot, uint64_t ticks, bool clean)
{
    /* A collector killed while it freed this slot left it blank. */
    if (!roster->session->segment.threads[slot].start_ticks) {
        roster_free_thread(roster, slot);
        return;
    }
    report_losses(roster, slot, ticks);
    struct own_event *exit = roster_add(roster, ticks, SHM_KIND_THREAD_EXIT);
    exit->thread = slot;
    exit->args[0] = clean;
    roster->thread_marks[slot] = EXIT_QUEUED;
}

static void free_spare_rings(const struct shm_segment *segment, uint32_t dead_owner)
{
    for (uint32_t i = segment->geometry.core_count; i < segment->ring_count; i++) {
        struct shm_ring *ring = segment->rings[i].ring;
        uint32_t owner = atomic_load(&ring->owner), forked_by = dead_owner;

        /* [claim] Pairs with take() in libproducer/spare.c. */
        if (SHM_OWNER_PROCESS(owner) == dead_owner)
            atomic_compare_exchange_strong(&ring->owner, &owner, 0);
        atomic_compare_exchange_strong(&ring->forked_by, &forked_by, 0);
    }
    /* Or the next writer would publish its last record, when its slot may be another's. */
    shm_common_publish(segment);
}

static bool is_dead(struct roster *roster, uint32_t slot)
{
    struct shm_process *process = &roster->session->segment.processes[slot];

    shm_check_unwatched(process, roster->pid_namespace);
    /* [process] Pairs with claim_slot() in libproducer/process.c. */
    uint64_t word = atomic_load(&process->state);
    unsigned lock = SHM_STATE_OF(word) == SHM_UNWATCHED ? SHM_LOCK_FAMILY + SHM_GROUP_OF(word)
                                                        : SHM_LOCK_PROCESS + slot;

    /* [death] Pairs with shm_check_unwatched(), and through the kernel with the process's end. The
     * exchange fails if the process has let go of its lock because it could not keep it. */
    return SHM_STATE_OF(word) == SHM_DEAD ||
           (!shm_is_locked_by_others(roster->session->fd, lock) &&
            atomic_compare_exchange_strong(&process->state, &word, SHM_IN_STATE(word, SHM_DEAD)));
}

/* Sees most ends at little cost, but no exec, no zombie and nothing in another pid namespace. */
static bool seems_gone(const struct roster *roster, const struct shm_process *process)
{
    const uint64_t word = atomic_load(&process->state);

    return SHM_STATE_OF(word) == SHM_DEAD || atomic_load(&process->exit_ticks) ||
           (atomic_load(&process->pid_namespace) == roster->pid_namespace && SHM_ID_OF(word) > 0 &&
            kill(SHM_ID_OF(word), 0) != 0 && errno == ESRCH);
}

/* In a crowd, the processes that seem alive take turns to have their locks tested. */
static void scan_processes(struct roster *roster, bool is_thorough)
{
    const uint32_t turns = is_thorough ? 1 : 1 + roster->living_processes / LOCKS_PER_SCAN;
    const uint32_t turn = roster->scans++ % turns;
    struct shm_segment *segment = &roster->session->segment;
    uint32_t used = used_below(&segment->header->processes_used, segment->process_capacity);

    if (!roster->unburied)
        roster->alive_ticks = roster->scan_ticks;
    roster->scan_ticks = shm_session_ticks(segment);
    roster->living_processes = 0;
    for (uint32_t slot = 1; slot < used; slot++) {
        if (atomic_load(&segment->processes[slot].state) == SHM_FREE ||
            roster->process_marks[slot] != UNMARKED)
            continue;
        if ((slot % turns != turn && !seems_gone(roster, &segment->processes[slot])) ||
            !is_dead(roster, slot)) {
            roster->living_processes++;
        } else {
            free_spare_rings(segment, slot);
            /* [death] Pairs with claim_slot() in libproducer/thread.c. */
            if (atomic_load(&segment->processes[slot].has_threads)) {
                roster->process_marks[slot] = FOUND_DEAD;
                roster->unburied++;
            } else {
                free_process(roster, slot);
            }
        }
    }
}

static void report_skew(struct roster *roster)
{
    const struct shm_segment *segment = &roster->session->segment;
    uint64_t skew = atomic_load(&segment->header->skew_ticks);
    char cause[100] = "the kernel no longer trusts the cores' clocks to agree", text[400];

    if (skew <= roster->reported_skew || roster->reported_skew > 1)
        return;
    roster->reported_skew = skew;
    if (skew > 1)
        snprintf(cause, sizeof cause, "the cores' clocks disagree, by at least %s",
                 units_duration((int64_t)(shm_ticks_to_ns(segment, skew) & INT64_MAX)).text);
    snprintf(text, sizeof text,
             "%s. A clock that is found behind is set forward, so each thread's events keep their "
             "order, but a time taken across cores may be off by the skew",
             cause);
    say("%s", text);
    roster_add(roster, roster->scan_ticks, SHM_KIND_NOTICE)->text = must_copy(text);
}

void roster_scan(struct roster *roster, bool is_thorough)
{
    struct shm_segment *segment = &roster->session->segment;
    /* Or losses would be queued again at every scan while the collector is behind. */
    bool sweep = roster->taken == roster->count;

    roster->exits_seen = atomic_load(&segment->header->thread_exits);
    scan_processes(roster, is_thorough);
    report_skew(roster);
    if (sweep)
        report_losses(roster, 0, 0);
    for (uint32_t slot = 1, used = threads_used(segment); slot < used; slot++) {
        struct shm_thread *thread = &segment->threads[slot];
        /* [thread] [exit] Pairs with claim_slot() and announce_exit() in libproducer/thread.c. */
        uint64_t word = atomic_load(&thread->state), state = SHM_STATE_OF(word);

        if (state == SHM_FREE || roster->thread_marks[slot] != UNMARKED)
            continue;
        /* [revival] Pairs with revive() there. A thread missed at a roll call has left no time. */
        if (state == SHM_DEAD ||
            (state == SHM_EXITING &&
             atomic_compare_exchange_strong(&thread->state, &word, SHM_IN_STATE(word, SHM_DEAD))))
            queue_exit(roster, slot, no_later_than_now(roster, thread->exit_ticks ?: UINT64_MAX),
                       true);
        else if (state == SHM_LIVE && sweep)
            report_losses(roster, slot, 0);
    }
}

bool roster_has_new_exits(const struct roster *roster)
{
    return roster->exits_seen != atomic_load(&roster->session->segment.header->thread_exits);
}

/* Without a time of exit, the best guess is when the process was last known to live. */
static uint64_t death_ticks(const struct roster *roster, uint64_t exit_ticks, uint64_t earliest)
{
    uint64_t ticks = exit_ticks ?: roster->alive_ticks;

    return ticks > earliest ? ticks : earliest;
}

void roster_bury(struct roster *roster, uint64_t ticks)
{
    struct shm_segment *segment = &roster->session->segment;

    for (uint32_t slot = 1, used = threads_used(segment); slot < used; slot++) {
        uint64_t word = atomic_load(&segment->threads[slot].state);
        uint32_t process = SHM_GROUP_OF(word) % segment->process_capacity;
        uint64_t exit_ticks = no_later_than_now(roster, segment->processes[process].exit_ticks);

        if (word != SHM_FREE && roster->thread_marks[slot] == UNMARKED &&
            roster->process_marks[process] == FOUND_DEAD)
            queue_exit(roster, slot, death_ticks(roster, exit_ticks, ticks), exit_ticks != 0);
    }
    for (uint32_t slot = 1; slot < segment->process_capacity; slot++) {
        if (roster->process_marks[slot] != FOUND_DEAD)
            continue;
        uint64_t exit_ticks = no_later_than_now(roster, segment->processes[slot].exit_ticks);
        roster_add(roster, death_ticks(roster, exit_ticks, ticks), SHM_KIND_PROCESS_EXIT)->args[0] =
            slot;
        roster->process_marks[slot] = EXIT_QUEUED;
    }
    roster->unburied = 0;
}

static int compare_events(const void *a, const void *b)
{
    const struct own_event *left = a, *right = b;

    if (left->ticks != right->ticks)
        return left->ticks < right->ticks ? -1 : 1;
    return left->serial < right->serial ? -1 : 1;
}

const struct own_event *roster_waiting(struct roster *roster, size_t *count)
{
    *count = roster->count - roster->taken;
    if (*count == 0)
        return NULL;
    if (!roster->is_sorted)
        qsort(roster->events + roster->taken, *count, sizeof *roster->events, compare_events);
    roster->is_sorted = true;
    return roster->events + roster->taken;
}

void roster_release(struct roster *roster, size_t count)
{
    if (count == 0)
        return;
    for (const struct own_event *event = roster->events; event < roster->events + count; event++) {
        if (event->kind == SHM_KIND_THREAD_EXIT)
            roster_free_thread(roster, event->thread);
        else if (event->kind == SHM_KIND_PROCESS_EXIT)
            free_process(roster, event->args[0]);
        free(event->text);
    }
    roster->count -= count;
    roster->taken -= count;
    memmove(roster->events, roster->events + count, roster->count * sizeof *roster->events);
}

uint64_t roster_unreported_drops(const struct roster *roster)
{
    const struct shm_segment *segment = &roster->session->segment;
    uint64_t total = 0;

    for (uint32_t slot = 0, used = threads_used(segment); slot < used; slot++) {
        uint64_t dropped = atomic_load(&segment->threads[slot].dropped);

        if (dropped > stack_of(roster, slot)->dropped)
            total += dropped - stack_of(roster, slot)->dropped;
    }
    return total;
}
