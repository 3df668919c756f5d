#include "libproducer/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/launch.h"
#include "libproducer/patience.h"
#include "libproducer/thread.h"
#include "shm-layout/clock.h"
#include "shm-layout/launcher.h"
#include "shm-layout/namespaces.h"
#include "shm-layout/slots.h"
#include "shm-layout/text.h"

/* A child inherits these, and they outlast an attachment. */
static _Atomic bool paused_by_program, has_rank, has_job;
static _Atomic int own_rank = -1;
static _Atomic uint32_t own_job;
/* Of the last process in this line of descent that asked. */
static _Atomic pid_t namespace_pid;
static _Atomic uint64_t pid_namespace;

void process_warn(const char *const *parts)
{
    char line[1024], *end = stpcpy(line, "corering: ");

    for (; *parts; parts++)
        for (const char *at = *parts; *at && end < line + sizeof line - 1; at++)
            *end++ = (unsigned char)*at < ' ' ? '?' : *at;
    *end++ = '\n';
    syscall(SYS_write, STDERR_FILENO, line, end - line);
}

uint64_t process_scramble(uint64_t seed)
{
    uint64_t bits =
        (seed ^ shm_read_ns(CLOCK_MONOTONIC) << 12 ^ (uint64_t)getpid() << 40) * 0x9e3779b97f4a7c15;

    return bits ^ bits >> 32;
}

/* A parent outside a process's namespace has the pid 0 there. */
void process_follow_namespace(bool parent_has_asked)
{
    if (!atomic_load(&namespace_pid))
        return;
    pid_t pid = getpid(), asker = atomic_exchange(&namespace_pid, pid);
    /* A made-up number still tells this process's descendants that they are neighbours. */
    if (parent_has_asked ? getppid() == 0 : pid != asker && getppid() != asker)
        atomic_store(&pid_namespace, process_scramble(0));
}

/* After chroot there may be no /proc to say. */
static uint64_t find_pid_namespace(void)
{
    uint64_t told = shm_pid_namespace();

    if (!atomic_load(&namespace_pid))
        atomic_store(&namespace_pid, -1);
    process_follow_namespace(false);
    if (told)
        atomic_store(&pid_namespace, told);
    return atomic_load(&pid_namespace);
}

static void judge_rank(struct attachment *attachment)
{
    const int rank = atomic_load(&own_rank);

    atomic_store(&attachment->rank_left_out,
                 rank >= 0 && !shm_ranges_hold(&attachment->session.header->settings.ranks, rank));
}

void process_ask_launcher(void)
{
    if (!atomic_load(&has_rank))
        atomic_store(&own_rank, launcher_rank());
    if (!atomic_load(&has_job))
        atomic_store(&own_job, launcher_job());
}

void process_prepare(struct attachment *next)
{
    judge_rank(next);
    find_pid_namespace();
}

__attribute__((destructor)) static void note_exit(void)
{
    const struct attachment *attachment = atomic_load(&attachment_in_use);
    const struct shm_segment *segment = &attachment->session;
    uint32_t slot = atomic_load(&attachment->process.slot);

    if (slot)
        atomic_store(&segment->processes[slot].exit_ticks, shm_ticks(segment));
}

static void open_fast_path(struct attachment *attachment, bool is_open)
{
    struct rseq_table *table = &attachment->process.fast_path;

    for (uint32_t cpu = 0; cpu < attachment->session.geometry.core_count; cpu++) {
        const struct shm_ring_view *view = &attachment->session.rings[cpu];

        table->masks[cpu] = view->mask;
        table->data[cpu] = view->data;
        /* [table] Pairs with RSEQ_FIND_IN_TABLE, which goes on to load the two above. */
        atomic_store_explicit(&table->ring_offsets[cpu],
                              is_open ? (intptr_t)view->ring - (intptr_t)table : 0,
                              memory_order_release);
    }
}

static bool is_paused(const struct attachment *attachment)
{
    return atomic_load(&paused_by_program) || atomic_load(&attachment->rank_left_out);
}

static bool may_open_fast_path(const struct attachment *attachment)
{
    return atomic_load(&attachment->process.slot) &&
           atomic_load(&attachment->process.gates_are_own) && !is_paused(attachment) &&
           !atomic_load(&attachment->is_left);
}

static void update_fast_path(struct attachment *attachment)
{
    bool is_open;

    /* If two threads disagree, the one that is wrong finds out after its stores. The fence pairs
     * with the other's store to what may_open_fast_path() reads. */
    do {
        is_open = may_open_fast_path(attachment);
        open_fast_path(attachment, is_open);
        atomic_thread_fence(memory_order_seq_cst);
    } while (is_open != may_open_fast_path(attachment));
}

void process_shut(struct attachment *old)
{
    atomic_store(&old->is_left, true);
    update_fast_path(old);
    if (old->process.pin)
        syscall(SYS_munmap, old->process.pin, 1ul);
}

void process_trust_gates(void)
{
    atomic_store(&process()->gates_are_own, true);
    update_fast_path(self.attachment);
}

void process_forget_parent(void)
{
    atomic_store(&self.attachment->gates_may_be_open, false);
    if (!atomic_load(&process()->slot))
        return;
    open_fast_path(self.attachment, false);
    memset(&process()->slot, 0,
           (char *)(process()->populated + SHM_MAX_RINGS) - (char *)&process()->slot);
}

bool process_is_paused(void)
{
    return is_paused(self.attachment);
}

void process_set_paused(bool paused)
{
    atomic_store(&paused_by_program, paused);
    if (process_attach() == ATTACHED)
        update_fast_path(self.attachment);
}

uint32_t process_job(void)
{
    return atomic_load(&own_job);
}

/* These keep the value before they ask for the attachment, which then cannot miss it. */
void process_set_job(uint32_t job)
{
    atomic_store(&has_job, true);
    atomic_store(&own_job, job);
    if (process_attach() == ATTACHED && atomic_load(&process()->slot))
        atomic_store(&session()->processes[atomic_load(&process()->slot)].job, job);
}

void process_set_rank(int rank)
{
    atomic_store(&has_rank, true);
    atomic_store(&own_rank, rank);
    if (process_attach() != ATTACHED)
        return;
    judge_rank(self.attachment);
    if (atomic_load(&process()->slot))
        atomic_store(&session()->processes[atomic_load(&process()->slot)].rank, rank);
    update_fast_path(self.attachment);
}

static void describe(struct shm_process *slot, uint32_t index)
{
    process()->id = slot->id = process_scramble(session()->id ^ index);
    slot->parent_pid = getppid();
    atomic_store(&slot->pid_namespace, find_pid_namespace());
    atomic_store(&slot->rank, atomic_load(&own_rank));
    atomic_store(&slot->job, atomic_load(&own_job));
    shm_copy_text(slot->command, program_invocation_short_name ?: "", sizeof slot->command - 1);
    launch_describe(&slot->launch, session()->header->settings.stores_arguments);
}

/*
 * collectord learns of a death from the slot's lock. One page that is not passed on by fork keeps
 * the lock without a descriptor, so it goes at exit or exec and at no other time.
 */
static bool pin_lock(int fd)
{
    void *page = shm_map_unlocked(NULL, 1, PROT_NONE, MAP_SHARED, fd);

    process()->pin = page == MAP_FAILED ? NULL : page;
    return page != MAP_FAILED && madvise(page, 1, MADV_DONTFORK) == 0;
}

/* With no descriptor, as after setuid or chroot, the process is known by its pid and family. */
static uint32_t claim_slot(int fd)
{
    struct shm_header *header = session()->header;
    uint32_t start = atomic_load(&header->next_process);
    const uint64_t word =
        SHM_STATE_WORD(fd >= 0 ? SHM_CLAIMED : SHM_UNWATCHED, self.attachment->family, getpid());

    for (uint32_t i = 0; i < session()->process_capacity; i++) {
        uint32_t index = (start + i) % session()->process_capacity;
        uint64_t expected = SHM_FREE;
        struct shm_process *slot = &session()->processes[index];

        if (index == 0 || atomic_load(&slot->state) != SHM_FREE ||
            (fd >= 0 && !shm_lock(fd, SHM_LOCK_PROCESS + index, F_WRLCK)))
            continue;
        shm_raise(&header->processes_used, index + 1);
        /* [free] Pairs with free_process() in collectord/segment/roster.c. [process] The lock comes
         * first, or scan_processes() there would take the claim for a dead one's. */
        if (atomic_compare_exchange_strong(&slot->state, &expected, word)) {
            atomic_store(&header->next_process, index + 1);
            describe(slot, index);
            /* [process] Pairs with scan_processes(), and with shm_check_unwatched(). */
            atomic_store(&slot->state,
                         SHM_IN_STATE(word, fd >= 0 && pin_lock(fd) ? SHM_LIVE : SHM_UNWATCHED));
            return index;
        }
        if (fd >= 0)
            shm_lock(fd, SHM_LOCK_PROCESS + index, F_UNLCK);
    }
    return 0;
}

/* collectord cannot tell whether a pid of another namespace is in use. */
static void check_neighbours(void)
{
    uint64_t namespace = find_pid_namespace();

    for (uint32_t index = 1; index < session()->process_capacity; index++)
        shm_check_unwatched(&session()->processes[index], namespace);
}

static void enter(void)
{
    struct patience patience = {0};
    struct stat status;
    uint32_t slot;

    if (atomic_load(&process()->slot) || atomic_load(&self.attachment->is_left))
        return;
    int fd = shm_segment_open(self.attachment->session_name, 0);
    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_ino != session()->inode)) {
        shm_close(fd);
        fd = -1;
    }
    if (!(slot = claim_slot(fd)))
        check_neighbours();
    while (!slot && patience_wait_for_slot(&patience))
        slot = claim_slot(fd);
    if (fd >= 0)
        shm_close(fd);
    if (!atomic_exchange(&self.attachment->gates_may_be_open, true))
        atomic_store(&process()->gates_are_own, true);
    atomic_store(&process()->slot, slot);
    update_fast_path(self.attachment);
}

bool process_enter(void)
{
    if (!atomic_load(&process()->slot))
        attachment_exclusively(enter);
    return atomic_load(&process()->slot);
}
