#include "libproducer/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/launcher.h"
#include "libproducer/patience.h"
#include "shm-layout/clock.h"
#include "shm-layout/namespaces.h"
#include "shm-layout/slots.h"
#include "shm-layout/text.h"

enum { NAP_NS = 200000, MAX_ATTACH_NAPS = 2500, MAX_BUSY_NAPS = 300000 };

struct shm_segment session;
struct process process;

/* Unlike `process`, a child inherits these. */
static _Atomic enum attachment attachment;
static char session_name[SHM_MAX_SESSION_BYTES + 1];
static _Atomic bool paused_by_program, rank_left_out, gates_may_be_open;
static _Atomic int own_rank = -1;
static _Atomic uint32_t own_job;
static uint32_t family;
/* Of the last process in this line of descent that asked. */
static _Atomic pid_t namespace_pid;
static _Atomic uint64_t pid_namespace;

uint64_t signals_block(void)
{
    uint64_t all = ~0ull, before = 0;

    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    return before;
}

void signals_restore(uint64_t mask)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void process_warn(const char *const *parts)
{
    char line[1024], *end = stpcpy(line, "corering: ");

    for (; *parts; parts++)
        for (const char *at = *parts; *at && end < line + sizeof line - 1; at++)
            *end++ = (unsigned char)*at < ' ' ? '?' : *at;
    *end++ = '\n';
    syscall(SYS_write, STDERR_FILENO, line, end - line);
}

/* Runs `step` on one thread at a time, with no signal handler in between. */
static void exclusively(void (*step)(void))
{
    uint64_t mask = signals_block();

    for (int naps = 0; naps < MAX_BUSY_NAPS; naps++) {
        if (!atomic_exchange(&process.busy, 1)) {
            step();
            atomic_store(&process.busy, 0);
            break;
        }
        shm_sleep(NAP_NS);
    }
    signals_restore(mask);
}

/* Unique to this process and instant, as good as. */
static uint64_t scramble(uint64_t seed)
{
    uint64_t bits =
        (seed ^ shm_read_ns(CLOCK_MONOTONIC) << 12 ^ (uint64_t)getpid() << 40) * 0x9e3779b97f4a7c15;

    return bits ^ bits >> 32;
}

/* A parent outside a process's namespace has the pid 0 there. */
void process_follow_namespace(bool parent_has_asked)
{
    if (atomic_load(&attachment) != ATTACHED)
        return;
    pid_t pid = getpid(), asker = atomic_exchange(&namespace_pid, pid);
    /* A made-up number still tells this process's descendants that they are neighbours. */
    if (parent_has_asked ? getppid() == 0 : pid != asker && getppid() != asker)
        atomic_store(&pid_namespace, scramble(0));
}

/* After chroot there may be no /proc to say. */
static uint64_t find_pid_namespace(void)
{
    uint64_t told = shm_pid_namespace();

    process_follow_namespace(false);
    if (told)
        atomic_store(&pid_namespace, told);
    return atomic_load(&pid_namespace);
}

/* -EBUSY while a collector has the segment to itself, to reset or replace it. */
static int map_session(void)
{
    int fd = shm_segment_open(session_name, 0);

    if (fd < 0)
        return fd;
    family = scramble(0) % SHM_GROUPS;
    /* The mapping keeps these locks, in children too, until the last of them exits or execs. */
    bool is_locked =
        shm_lock(fd, SHM_LOCK_ATTACHED, F_RDLCK) && shm_lock(fd, SHM_LOCK_FAMILY + family, F_RDLCK);
    int error = is_locked ? shm_segment_map(&session, fd) : -EBUSY;
    shm_close(fd);
    if (!error && atomic_load(&session.header->retired)) {
        shm_segment_unmap(&session);
        return -ENOENT;
    }
    return error;
}

static void explain_refusal(int error)
{
    const char *reason = error == -EACCES    ? "its segment is not private to this user"
                         : error == -EPROTO  ? "its collector is another version of corering"
                         : error == -EBADMSG ? "its segment is damaged"
                         : error == -EINVAL  ? "a session name is " SHM_SESSION_RULE
                         : error == -ETIME   ? "an emulated program needs rings.clock: monotonic"
                         : error == -ENOMEM  ? "its segment does not fit in this process's limits"
                         : error == -EBUSY   ? "its collector is not letting programs attach"
                                             : strerrordesc_np(-error);

    process_warn(
        (const char *[]){"not tracing in session \"", shm_current_session(), "\": ", reason, NULL});
}

static int try_to_attach(void)
{
    int error = -EINVAL;

    /* A set-user-id program's session would be chosen, or fed, by whoever started it. */
    if (getauxval(AT_SECURE))
        return -ENOENT;
    if (shm_session_is_valid(shm_current_session())) {
        shm_share_bytes(session_name, shm_current_session(), strlen(shm_current_session()) + 1);
        for (int naps = 0; (error = map_session()) == -EBUSY && naps < MAX_ATTACH_NAPS; naps++)
            shm_sleep(NAP_NS);
    }
    if (error)
        return error;
    madvise(&process, sizeof process, MADV_WIPEONFORK);
    process_set_rank(launcher_rank());
    process_set_job(launcher_job());
    /* [attached] Pairs with process_attach(). */
    atomic_store(&attachment, ATTACHED);
    find_pid_namespace();
    return 0;
}

static void attach_or_give_up(void)
{
    int error = atomic_load(&attachment) == NOT_TRIED ? try_to_attach() : 0;

    if (!error)
        return;
    if (error != -ENOENT && error != -EAGAIN)
        explain_refusal(error);
    atomic_store(&attachment, UNTRACED);
}

static void attach_if_possible(void)
{
    if (atomic_load(&attachment) == NOT_TRIED)
        try_to_attach();
}

enum attachment process_attach(void)
{
    /* [attached] Pairs with try_to_attach(). The environment is missing until libc has started. */
    if (atomic_load(&attachment) == NOT_TRIED && environ) {
        int saved_errno = errno;

        exclusively(attach_or_give_up);
        errno = saved_errno;
    }
    return atomic_load(&attachment);
}

/* Before the program can change its user, root or environment. A failure is not final yet. */
__attribute__((constructor)) static void attach_early(void)
{
    int saved_errno = errno;

    exclusively(attach_if_possible);
    errno = saved_errno;
}

__attribute__((destructor)) static void note_exit(void)
{
    uint32_t slot = atomic_load(&process.slot);

    if (slot)
        atomic_store(&session.processes[slot].exit_ticks, shm_ticks(&session));
}

static void open_fast_path(bool is_open)
{
    struct rseq_table *table = &process.fast_path;

    for (uint32_t cpu = 0; cpu < session.geometry.core_count; cpu++) {
        const struct shm_ring_view *view = &session.rings[cpu];

        table->masks[cpu] = view->mask;
        table->data[cpu] = view->data;
        /* [table] Pairs with RSEQ_FIND_IN_TABLE, which goes on to load the two above. */
        atomic_store_explicit(&table->ring_offsets[cpu],
                              is_open ? (intptr_t)view->ring - (intptr_t)table : 0,
                              memory_order_release);
    }
}

static bool may_open_fast_path(void)
{
    return atomic_load(&process.slot) && atomic_load(&process.gates_are_own) &&
           !process_is_paused();
}

static void update_fast_path(void)
{
    bool is_open;

    /* If two threads disagree, the one that is wrong finds out after its stores. */
    do {
        is_open = may_open_fast_path();
        open_fast_path(is_open);
        atomic_thread_fence(memory_order_seq_cst);
    } while (is_open != may_open_fast_path());
}

void process_trust_gates(void)
{
    atomic_store(&process.gates_are_own, true);
    update_fast_path();
}

void process_forget_parent(void)
{
    atomic_store(&gates_may_be_open, false);
    if (!atomic_load(&process.slot) && !atomic_load(&process.busy))
        return;
    open_fast_path(false);
    memset(&process.slot, 0, (char *)(process.populated + SHM_MAX_RINGS) - (char *)&process.slot);
}

bool process_is_paused(void)
{
    return atomic_load(&paused_by_program) || atomic_load(&rank_left_out);
}

void process_set_paused(bool paused)
{
    atomic_store(&paused_by_program, paused);
    update_fast_path();
}

uint32_t process_job(void)
{
    return atomic_load(&own_job);
}

void process_set_job(uint32_t job)
{
    uint32_t slot = atomic_load(&process.slot);

    atomic_store(&own_job, job);
    if (slot)
        atomic_store(&session.processes[slot].job, job);
}

void process_set_rank(int rank)
{
    uint32_t slot = atomic_load(&process.slot);

    atomic_store(&own_rank, rank);
    atomic_store(&rank_left_out,
                 rank >= 0 && !shm_ranges_hold(&session.header->settings.ranks, rank));
    if (slot)
        atomic_store(&session.processes[slot].rank, rank);
    update_fast_path();
}

static void describe(struct shm_process *slot, uint32_t index)
{
    process.id = slot->id = scramble(session.id ^ index);
    slot->parent_pid = getppid();
    atomic_store(&slot->pid_namespace, find_pid_namespace());
    atomic_store(&slot->rank, atomic_load(&own_rank));
    atomic_store(&slot->job, atomic_load(&own_job));
    shm_copy_text(slot->command, program_invocation_short_name ?: "", sizeof slot->command - 1);
}

/*
 * collectord learns of a death from the slot's lock. One page that is not passed on by fork keeps
 * the lock without a descriptor, so it goes at exit or exec and at no other time.
 */
static bool pin_lock(int fd)
{
    void *page = shm_map_unlocked(NULL, 1, PROT_NONE, MAP_SHARED, fd);

    return page != MAP_FAILED && madvise(page, 1, MADV_DONTFORK) == 0;
}

/* With no descriptor, as after setuid or chroot, the process is known by its pid and family. */
static uint32_t claim_slot(int fd)
{
    struct shm_header *header = session.header;
    uint32_t start = atomic_load(&header->next_process);
    const uint64_t word = SHM_STATE_WORD(fd >= 0 ? SHM_CLAIMED : SHM_UNWATCHED, family, getpid());

    for (uint32_t i = 0; i < session.process_capacity; i++) {
        uint32_t index = (start + i) % session.process_capacity;
        uint64_t expected = SHM_FREE;
        struct shm_process *slot = &session.processes[index];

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

    for (uint32_t index = 1; index < session.process_capacity; index++)
        shm_check_unwatched(&session.processes[index], namespace);
}

static void enter(void)
{
    struct patience patience = {0};
    struct stat status;
    uint32_t slot;

    if (atomic_load(&process.slot))
        return;
    int fd = shm_segment_open(session_name, 0);
    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_ino != session.inode)) {
        shm_close(fd);
        fd = -1;
    }
    if (!(slot = claim_slot(fd)))
        check_neighbours();
    while (!slot && patience_wait_for_slot(&patience))
        slot = claim_slot(fd);
    if (fd >= 0)
        shm_close(fd);
    if (!atomic_exchange(&gates_may_be_open, true))
        atomic_store(&process.gates_are_own, true);
    atomic_store(&process.slot, slot);
    update_fast_path();
}

bool process_enter(void)
{
    if (!atomic_load(&process.slot))
        exclusively(enter);
    return atomic_load(&process.slot);
}
