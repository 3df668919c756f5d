#include "cli/run/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/collector.h"
#include "cli/command.h"
#include "cli/request.h"
#include "cli/run/allocation.h"
#include "cli/run/identity.h"
#include "cli/run/job.h"
#include "libtrace/format/folder.h"
#include "shm-layout/address.h"
#include "shm-layout/stopwatch.h"

enum { SESSION_TAKEN = 3, NAP_NS = 250000, JOIN_TIMEOUT_S = 60, END_TIMEOUT_S = 15 };

static bool is_retired(const struct session *session)
{
    return atomic_load(&session->segment.header->retired);
}

/* A collector stops only while it holds the lease lock itself, so this one is here to stay. */
static bool join(struct lease *lease)
{
    int error;
    struct session *session = session_try_open(lease->name, &error);

    if (session && shm_lock(session->fd, SHM_LOCK_LEASE, F_RDLCK) &&
        session_has_collector(session) && !is_retired(session)) {
        lease->session = session;
        return true;
    }
    session_close(session);
    return false;
}

static void follow_folder(struct lease *lease)
{
    g_autofree char *published = session_directory(lease->session);
    char host[HOST_NAME_MAX + 1];

    if (strcmp(published, lease->published) == 0)
        return;
    folder_host_name(host);
    g_autofree char *stream = g_build_filename(published, host, NULL);
    int folder = open(stream, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && (folder = open(published, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return;
    if (*lease->published)
        close(lease->folder);
    lease->folder = folder;
    g_strlcpy(lease->published, published, sizeof lease->published);
    g_strlcpy(lease->place, published, sizeof lease->place);
}

/* Only a guess, which the collector checks. Free it with g_free(). */
static char *locate_folder(const struct lease *lease)
{
    char path[PATH_MAX];
    bool found = *lease->published && folder_path_of(lease->folder, path);

    return g_strdup(found && strlen(path) <= PATH_MAX / 2 ? path : lease->directory);
}

/* Returns 0 once it is ready, or the status it ended with. */
static int start_collector(struct lease *lease)
{
    int ends[2];
    char ready;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return command_fail("cannot start the collector: %s", strerror(errno));
    g_autofree char *directory = locate_folder(lease);
    const char *arguments[] = {"--job-resumes", "--for-run", "3",       "-s",
                               lease->name,     "-o",        directory, lease->config ? "-c" : NULL,
                               lease->config,   NULL};
    const struct cores own = allocation_enter();
    pid_t pid = collector_start(arguments + !lease->session, ends[1]);
    allocation_leave(&own);
    close(ends[1]);
    bool is_ready = pid && TEMP_FAILURE_RETRY(read(ends[0], &ready, 1)) == 1;
    if (is_ready) {
        lease->collector = pid;
        if (!lease->session)
            join(lease);
    }
    close(ends[0]);
    return is_ready ? 0 : pid ? collector_wait(pid) ?: EXIT_FAILED : EXIT_FAILED;
}

static int find_collector(struct lease *lease)
{
    struct shm_stopwatch waited = {0};

    while (!lease->session && !join(lease)) {
        int status = session_is_locked(lease->name, SHM_LOCK_COLLECTOR) ? SESSION_TAKEN
                                                                        : start_collector(lease);

        if (status && status != SESSION_TAKEN)
            return status == EXIT_USAGE ? EXIT_USAGE : EXIT_FAILED;
        if (shm_stopwatch_has_passed(&waited, JOIN_TIMEOUT_S))
            return command_fail("the job's collector did not start in %d s", JOIN_TIMEOUT_S);
        if (status)
            shm_sleep(8 * NAP_NS);
    }
    follow_folder(lease);
    return EXIT_DONE;
}

static void free_names(struct lease *lease)
{
    g_clear_pointer(&lease->job, g_free);
    g_clear_pointer(&lease->absolute, free);
    g_clear_pointer(&lease->name, g_free);
}

int lease_take(struct lease *lease)
{
    int status = EXIT_FAILED;

    lease->job = identity_of_job();
    if (job_claim_folder(&lease->directory, lease->job, &lease->is_first)) {
        lease->absolute = realpath(lease->directory, NULL);
        lease->name = lease->absolute ? job_session(lease->absolute, lease->job) : NULL;
        status = lease->name ? find_collector(lease)
                             : command_fail("%s: %s", lease->directory, strerror(errno));
    }
    if (status && lease->is_first)
        job_unclaim_folder(lease->directory, lease->job);
    if (status)
        free_names(lease);
    return status;
}

int lease_join(struct lease *lease, const char *session)
{
    int error;

    lease->session = session_try_open(session, &error);
    if (error && error != -ENOENT && error != -EAGAIN) {
        session_close(session_open(session));
        return EXIT_FAILED;
    }
    if (error || !session_has_collector(lease->session)) {
        session_close(lease->session);
        return command_fail("--join: no collector is running for session \"%s\". Start collectord, "
                            "or leave out --join to get one for this command",
                            session);
    }
    lease->has_joined = true;
    lease->job = identity_of_job();
    lease->name = g_strdup(session);
    return EXIT_DONE;
}

static void reap(struct lease *lease, int flags)
{
    if (lease->collector && waitpid(lease->collector, NULL, flags) != 0)
        lease->collector = 0;
}

static bool is_whole(const struct session *session)
{
    return (uint64_t)lseek(session->fd, 0, SEEK_END) >= session->segment.size;
}

bool lease_is_usable(const struct lease *lease)
{
    return !lease->gave_up && is_whole(lease->session);
}

/* If the segment has been removed, the link in its place may have led to a collector now dead. */
static void keep_name(const struct lease *lease)
{
    char path[SHM_PATH_SIZE];

    shm_segment_path(lease->name, path);
    if (is_whole(lease->session) && !is_retired(lease->session))
        shm_address_link(path, lease->session->fd);
}

/* Not a damaged or truncated one, whose pages may be gone. */
static bool segment_is_usable(const struct lease *lease)
{
    int error;

    keep_name(lease);
    struct session *again = session_try_open(lease->name, &error);
    bool usable = again && again->segment.id == lease->session->segment.id && !is_retired(again);

    session_close(again);
    return usable;
}

static void recover(const struct lease *lease)
{
    g_autofree char *directory = locate_folder(lease);

    collector_run((const char *[]){"--recover", "--job-resumes", "-s", lease->name, "-o", directory,
                                   lease->config ? "-c" : NULL, lease->config, NULL});
}

void lease_tend(struct lease *lease)
{
    if (lease->has_joined) {
        lease->gave_up = !session_has_collector(lease->session);
        return;
    }
    reap(lease, WNOHANG);
    if (is_whole(lease->session))
        follow_folder(lease);
    if (lease->gave_up || lease->collector || session_has_collector(lease->session))
        return;
    lease->gave_up = !segment_is_usable(lease);
    if (lease->gave_up)
        return;
    command_warn("the collector has died; starting another");
    int status = start_collector(lease);
    lease->gave_up = status == EXIT_FAILED || status == EXIT_USAGE;
}

/* A write lock there is no lease: it is the collector's, on its way out. */
static bool others_hold_leases(const struct session *session)
{
    struct flock holder = {.l_type = F_WRLCK, .l_start = SHM_LOCK_LEASE, .l_len = 1};

    return fcntl(session->fd, F_OFD_GETLK, &holder) == 0 && holder.l_type == F_RDLCK;
}

/* Returns false if the collector stays: for programs left running, for a new rank, or stuck. */
static bool wait_for_collector(const struct lease *lease)
{
    const struct session *session = lease->session;
    const struct shm_header *header = session->segment.header;
    struct shm_stopwatch stalled = {0};

    for (uint64_t released = UINT64_MAX; session_has_collector(session);) {
        shm_sleep(NAP_NS);
        if (atomic_load(&header->lingering) || others_hold_leases(session))
            return false;
        if (released != atomic_load(&header->released)) {
            released = atomic_load(&header->released);
            shm_stopwatch_reset(&stalled);
        } else if (shm_stopwatch_has_passed(&stalled, END_TIMEOUT_S)) {
            command_warn("the collector (pid %d) has not moved in %d s. It will close the trace "
                         "when it does; if you kill it, run `corering recover`",
                         header->collector_pid, END_TIMEOUT_S);
            return false;
        }
    }
    return true;
}

/* So that a report that follows at once has the whole job. */
static enum lease_outcome leave_joined(struct lease *lease)
{
    struct shm_request flush = {.command = SHM_FLUSH};

    lease_tend(lease);
    if (!lease_is_usable(lease))
        command_warn("the collector has stopped: the job's last events are not in the trace yet");
    else if (!request_ask(lease->session, TO_COLLECTOR, &flush, NULL, NULL))
        command_warn("the job's last events may not be in the trace yet: %s", flush.text);
    g_clear_pointer(&lease->session, session_close);
    free_names(lease);
    return LEASE_SHARED;
}

enum lease_outcome lease_end(struct lease *lease)
{
    if (lease->has_joined)
        return leave_joined(lease);

    struct session *session = lease->session;
    bool lingering = false;
    char path[SHM_PATH_SIZE];

    lease_tend(lease);
    shm_lock(session->fd, SHM_LOCK_LEASE, F_UNLCK);
    bool is_last = !others_hold_leases(session);

    if (is_last && segment_is_usable(lease)) {
        atomic_store(&session->segment.header->lingering, 0);
        shm_ring_doorbell(session->segment.header, SHM_CHIME_FLUSH);
        lingering = !wait_for_collector(lease);
        if (!lingering && segment_is_usable(lease) && !session->segment.header->write_error)
            recover(lease);
    }
    const bool is_shared = !is_last || (lingering && others_hold_leases(session));
    reap(lease, is_last && !lingering ? 0 : WNOHANG);
    if (is_whole(session))
        follow_folder(lease);
    if (*lease->published)
        close(lease->folder);
    shm_segment_path(lease->name, path);
    shm_address_unlink(path, session->fd);
    session_close(session);
    lease->session = NULL;
    free_names(lease);
    return is_shared ? LEASE_SHARED : lingering ? LEASE_LINGERING : LEASE_CLOSED;
}
