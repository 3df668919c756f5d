#include "libproducer/attachment.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/lock.h"
#include "libproducer/names.h"
#include "libproducer/pages.h"
#include "libproducer/signals.h"
#include "libproducer/thread.h"
#include "shm-layout/alarm.h"
#include "shm-layout/namespaces.h"
#include "shm-layout/text.h"

enum { NAP_NS = 200000, MAX_ATTACH_NAPS = 2500, LONGEST_WAIT_FOR_TURN_S = 60 };
/* A collector that lives shows it every half second. */
enum { SILENCE_NS = 600000000 };

struct attachment unattached;
struct attachment *_Atomic attachment_in_use = &unattached;
_Atomic bool attachment_has_told_time;

static struct attachment *unused;
static struct shm_header no_header;
static char own_session[SHM_MAX_SESSION_BYTES + 2];
static bool may_start_late;
static _Atomic bool has_tried, is_changing;

bool attachment_exclusively(void (*step)(void))
{
    /* An adapter may stand in for something that a step calls. */
    if (self.is_exclusive)
        return false;

    const int saved_errno = errno;
    const uint64_t mask = signals_block();
    const bool has_turn = lock_take(&unattached.process.busy, LONGEST_WAIT_FOR_TURN_S);

    if (has_turn) {
        self.is_exclusive = true;
        step();
        self.is_exclusive = false;
        lock_drop(&unattached.process.busy);
    }
    signals_restore(mask);
    errno = saved_errno;
    return has_turn;
}

/* ---- Finding a segment ---- */

/* A program that an invited one has started since is invited too. */
static int open_invited(char session[SHM_MAX_SESSION_BYTES + 1])
{
    const pid_t pids[] = {getpid(), getppid()};
    const uint64_t pid_namespace = shm_pid_namespace();
    char path[SHM_INVITATION_PATH_SIZE];

    for (size_t i = 0; i < sizeof pids / sizeof *pids; i++) {
        shm_invitation_path(pid_namespace, pids[i], path);
        if (!shm_invitation_read(path, session))
            continue;
        int fd = shm_segment_open(session, 0);
        if (fd >= 0)
            return fd;
        if (fd == -ENOENT)
            syscall(SYS_unlinkat, AT_FDCWD, path, 0);
    }
    return -ENOENT;
}

static bool has_collector(int fd)
{
    return fd >= 0 && shm_is_locked_by_others(fd, SHM_LOCK_COLLECTOR);
}

/* Our own session comes first, unless it has no collector and we are invited to another. */
static int open_best(char session[SHM_MAX_SESSION_BYTES + 1])
{
    const int own = shm_segment_open(own_session, 0);
    const int invited = may_start_late && !has_collector(own) ? open_invited(session) : -ENOENT;

    if (invited >= 0 && own >= 0)
        shm_close(own);
    if (invited < 0)
        shm_copy_text(session, own_session, SHM_MAX_SESSION_BYTES);
    return invited >= 0 ? invited : own;
}

/* -EBUSY while a collector has the segment to itself, to reset or replace it. */
static int map_session(struct attachment *next, int fd)
{
    const bool is_guest = strcmp(next->session_name, own_session) != 0;

    next->family = process_scramble(0) % SHM_GROUPS;
    /* The mapping keeps these locks, in children too, until the last of them exits or execs. */
    if (!shm_lock(fd, is_guest ? SHM_LOCK_GUEST : SHM_LOCK_ATTACHED, F_RDLCK) ||
        !shm_lock(fd, SHM_LOCK_FAMILY + next->family, F_RDLCK))
        return -EBUSY;
    int error = shm_segment_map(&next->session, fd);
    if (!error && atomic_load(&next->session.header->retired))
        error = -ENOENT;
    if (!error && !(next->view = names_map_view(&next->session, fd)))
        error = -ENOMEM;
    if (error)
        shm_segment_unmap(&next->session);
    return error;
}

/* ---- The change ---- */

static uint64_t session_time(const struct attachment *attachment)
{
    const struct shm_segment *segment = &attachment->session;

    return attachment == &unattached ? shm_read_ns(CLOCK_MONOTONIC) : shm_now_ns(segment);
}

static void put_in_use(struct attachment *next)
{
    const struct attachment *last = atomic_load(&attachment_in_use);

    if (atomic_load(&attachment_has_told_time)) {
        const uint64_t next_time = session_time(next);

        atomic_store(&next->time_offset_ns, session_time(last) + last->time_offset_ns - next_time);
    }
    /* [attached] Pairs with attachment_update(). */
    atomic_store(&attachment_in_use, next);
}

static int try_to_join(void)
{
    char name[SHM_MAX_SESSION_BYTES + 1];
    const int fd = open_best(name);

    if (fd < 0)
        return fd;
    struct attachment *next = unused = unused ?: pages_allocate(sizeof *unused);
    int error = -ENOMEM;
    if (next) {
        shm_share_bytes(next->session_name, name, strlen(name) + 1);
        error = map_session(next, fd);
    }
    if (!error && !names_mirror(&next->session, fd)) {
        shm_segment_unmap(&next->session);
        pages_blank(next->view, SHM_MAX_NAMES * sizeof *next->view);
        error = -ENOMEM;
    }
    if (!error) {
        unused = NULL;
        madvise(&next->process, sizeof next->process, MADV_WIPEONFORK);
        process_prepare(next);
        put_in_use(next);
    }
    shm_close(fd);
    return error;
}

static int join(void)
{
    int error;

    for (int naps = 0; (error = try_to_join()) == -EBUSY && naps < MAX_ATTACH_NAPS; naps++)
        shm_sleep(NAP_NS);
    return error;
}

/* Threads may still be at work in the segment, so blank memory takes its place. */
static void leave(struct attachment *old)
{
    put_in_use(&unattached);
    process_shut(old);
    if (pages_blank(old->session.header, old->session.size))
        pages_note(old->session.header, old->session.size);
}

static void explain_refusal(int error)
{
    static int explained;
    const char *reason = error == -EACCES    ? "its segment is not private to this user"
                         : error == -EPROTO  ? "its collector is another version of corering"
                         : error == -EBADMSG ? "its segment is damaged"
                         : error == -EINVAL  ? "a session name is " SHM_SESSION_RULE
                         : error == -ETIME   ? "an emulated program needs rings.clock: monotonic"
                         : error == -ENOMEM  ? "its segment does not fit in this process's limits"
                         : error == -EBUSY   ? "its collector is not letting programs attach"
                                             : strerrordesc_np(-error);

    if (error != -ENOENT && error != -EAGAIN && error != explained)
        process_warn(
            (const char *[]){"not tracing in session \"", own_session, "\": ", reason, NULL});
    explained = error;
}

static int await_collector(int error)
{
    const int alarm = may_start_late ? shm_alarm_open() : -1;

    names_await(alarm);
    if (alarm < 0)
        return error;
    shm_close(alarm);
    /* [alarm] Pairs with shm_alarm_ring(), which may have come just before we had the alarm. */
    return error == -EBUSY ? error : join();
}

/* Names stay on until there turns out to be no segment, so that other threads wait for this. */
static void change(bool is_final)
{
    struct attachment *old = atomic_load(&attachment_in_use);

    atomic_store(&is_changing, true);
    names_begin_change();
    if (old != &unattached)
        leave(old);
    int error = join();
    if (error && is_final && (error = await_collector(error)))
        explain_refusal(error);
    names_end_change(old == &unattached ? NULL : old->view);
    if (is_final || !error)
        atomic_store(&has_tried, true);
    atomic_store(&is_changing, false);
}

static void try_first(bool is_final)
{
    const char *late_start = secure_getenv("CORERING_LATE_START");

    if (atomic_load(&has_tried))
        return;
    madvise(&unattached.process, sizeof unattached.process, MADV_WIPEONFORK);
    unattached.session.header = &no_header;
    /* A set-user-id program's session would be chosen, or fed, by whoever started it. */
    if (getauxval(AT_SECURE)) {
        atomic_store(&has_tried, true);
        return;
    }
    shm_share_bytes(own_session, shm_current_session(),
                    MIN(strlen(shm_current_session()) + 1, sizeof own_session - 1));
    /* With an adapter in LD_PRELOAD, a collector would record itself, and wait for itself. */
    may_start_late = strcmp(late_start ?: "", "0") != 0 &&
                     strcmp(program_invocation_short_name ?: "", "collectord") != 0;
    process_ask_launcher();
    change(is_final);
}

static void try_early(void)
{
    try_first(false);
}

/* Before the program can change its user, root or environment. A failure is not final yet. */
__attribute__((constructor)) static void attach_early(void)
{
    attachment_exclusively(try_early);
}

static bool change_is_due(void)
{
    return atomic_load(&attachment_in_use) == &unattached &&
           (!atomic_load(&has_tried) || atomic_load(&is_changing) || names_alarm_has_rung());
}

static void change_if_due(void)
{
    if (!atomic_load(&has_tried))
        try_first(true);
    else if (change_is_due())
        change(true);
}

enum attachment_state attachment_update(void)
{
    /* The environment is missing until libc has started. */
    if (change_is_due() && (!(environ || has_tried) || !attachment_exclusively(change_if_due)))
        return NOT_TRIED;
    /* [attached] Pairs with put_in_use(). */
    struct attachment *in_use = atomic_load(&attachment_in_use);
    if (in_use != self.attachment)
        thread_move_to(in_use);
    return self.attachment == &unattached ? UNTRACED : ATTACHED;
}

static void change_anew(void)
{
    change(true);
}

void attachment_follow_fork(void)
{
    atomic_store(&unattached.process.busy, 0);
    if (atomic_load(&is_changing))
        attachment_exclusively(change_anew);
    if (atomic_load(&attachment_in_use) != self.attachment)
        thread_move_to(atomic_load(&attachment_in_use));
}

/* ---- Outliving a segment ---- */

static bool collector_is_silent(const struct shm_segment *segment)
{
    const uint64_t served = atomic_load(&segment->header->served_ticks), now = shm_ticks(segment);

    return !served || (now > served && shm_ticks_to_ns(segment, now - served) > SILENCE_NS);
}

/* Until another segment has a collector, ours may still get one. */
static bool is_replaced(const struct attachment *own)
{
    char name[SHM_MAX_SESSION_BYTES + 1];
    struct stat status;
    const int fd = open_best(name);
    const bool is_other =
        has_collector(fd) && fstat(fd, &status) == 0 && status.st_ino != own->session.inode;

    if (fd >= 0)
        shm_close(fd);
    return is_other;
}

static void leave_if_outlived(void)
{
    const struct attachment *own = self.attachment;

    if (own == atomic_load(&attachment_in_use) &&
        (atomic_load(&own->session.header->retired) || is_replaced(own)))
        change(true);
}

static bool look_is_due(struct attachment *own)
{
    const uint64_t now = shm_read_ns(CLOCK_MONOTONIC_COARSE);

    if (now < atomic_load_explicit(&own->next_look_ns, memory_order_relaxed))
        return false;
    atomic_store_explicit(&own->next_look_ns, now + ATTACHMENT_LOOK_EVERY_NS, memory_order_relaxed);
    return collector_is_silent(&own->session);
}

bool attachment_look(void)
{
    return (atomic_load(&session()->header->retired) ||
            (may_start_late && look_is_due(self.attachment))) &&
           attachment_exclusively(leave_if_outlived);
}

enum attachment_state attachment_review(void)
{
    const enum attachment_state state = process_attach();

    return state == ATTACHED && attachment_look() ? attachment_update() : state;
}
