#include "collectord/sampling.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "collectord/say.h"
#include "collectord/segment/helper.h"
#include "shm-layout/clock.h"
#include "shm-layout/stopwatch.h"

#define SHORT_LIFE_NS 10000000000ull
#define NAP_NS 250000ull

enum { MAX_SHORT_LIVES = 10, STOP_TIMEOUT_S = 10 };

static struct {
    pid_t pid; /* If it is our child, and not given up. */
    uint64_t started_at;
    int short_lives; /* In a row. */
    bool perf_is_fatal;
} child;

static struct shm_sampler *shared_in(const struct session *session)
{
    return &session->segment.header->sampler;
}

static bool is_running(const struct session *session)
{
    return shm_is_locked_by_others(session->fd, SHM_LOCK_SAMPLER);
}

static void give_up(struct recorder *recorder, const char *why)
{
    char text[TRACE_ERROR_SIZE + 32];

    snprintf(text, sizeof text, "sampling has stopped: %s", why);
    recorder_notice(recorder, text);
    shared_in(recorder->session)->has_failed = true;
}

/* Beside our own stream, wherever that is by now. -1 with an empty error means "not yet". */
static int make_place(struct recorder *recorder, char error[TRACE_ERROR_SIZE])
{
    const char *directory = recorder->stream.directory;

    if (!writer_follow_folder(recorder->writer, false))
        return -1;
    if (place_is_in(writer_place(recorder->writer), directory))
        return place_make(directory, SAMPLER_SUFFIX, error);
    const int place = place_make_substitute(directory, SAMPLER_SUFFIX, recorder->session->name);
    if (place < 0)
        trace_fail(error, "cannot make a folder beside %s: %s", directory, strerror(errno));
    return place;
}

static int spawn(const struct sampler_orders *orders)
{
    posix_spawn_file_actions_t files;

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, orders->segment, orders->segment);
    posix_spawn_file_actions_adddup2(&files, orders->place, orders->place);
    const int line = helper_start(&child.pid, SAMPLER_PROGRAM, orders, sizeof *orders, &files);
    if (line < 0)
        return line;
    close(line);
    return 0;
}

/* The lock is taken for it, so that a sampler that is still starting counts as running. */
static void start(struct recorder *recorder)
{
    const struct session *session = recorder->session;
    char error[TRACE_ERROR_SIZE] = "";
    struct sampler_orders orders = {.output = recorder->config->output,
                                    .sampling = recorder->config->sampling,
                                    .boot_ns = stream_boot_ns(&recorder->stream),
                                    .place = make_place(recorder, error),
                                    .perf_is_fatal = child.perf_is_fatal};

    if (orders.place >= 0) {
        snprintf(orders.session, sizeof orders.session, "%s", session->name);
        orders.segment = session_keep_name(session) ? shm_segment_open(session->name, 0) : -ENOLINK;
        child.started_at = shm_read_ns(CLOCK_MONOTONIC);
        const int status = orders.segment < 0                                     ? orders.segment
                           : !shm_lock(orders.segment, SHM_LOCK_SAMPLER, F_WRLCK) ? -EBUSY
                                                                                  : spawn(&orders);
        if (status)
            trace_fail(error, "%s", status == -ENOENT ? SAMPLER_MISSING : strerror(-status));
        if (orders.segment >= 0)
            close(orders.segment);
        close(orders.place);
    }
    if (*error)
        give_up(recorder, error);
}

/* Call it when no sampler is running. Returns whether another may be started. */
static bool reap(struct recorder *recorder)
{
    int status = 0;

    if (child.pid && TEMP_FAILURE_RETRY(waitpid(child.pid, &status, 0)) > 0 && status) {
        const bool was_short = shm_read_ns(CLOCK_MONOTONIC) - child.started_at < SHORT_LIFE_NS;

        child.perf_is_fatal |= WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
        child.short_lives = was_short ? child.short_lives + 1 : 0;
        if (WIFEXITED(status))
            shared_in(recorder->session)->has_failed = true; /* It has said why. */
        else if (child.short_lives == MAX_SHORT_LIVES)
            give_up(recorder, "the sampler keeps dying");
    }
    child.pid = 0;
    return !shared_in(recorder->session)->has_failed;
}

void sampling_tend(struct recorder *recorder)
{
    struct shm_sampler *shared = shared_in(recorder->session);

    if (!shared->wishes && !recorder->config->sampling.enabled)
        return;
    shared->collector_claim = writer_share(recorder->writer, shared->sampler_claim);
    if (is_running(recorder->session) || !reap(recorder))
        return;
    shared->must_stop = false;
    start(recorder);
}

bool sampling_is_busy(const struct session *session)
{
    return shared_in(session)->has_programs;
}

bool sampling_holds_job(const struct session *session)
{
    return shared_in(session)->wishes & SHM_SAMPLE_TO_THE_END && sampling_is_busy(session) &&
           is_running(session);
}

static bool wait_for_end(const struct session *session)
{
    struct shm_stopwatch waited = {0};

    while (is_running(session)) {
        if (shm_stopwatch_has_passed(&waited, STOP_TIMEOUT_S)) {
            child.pid = 0;
            return say("the sampler has not stopped in %d s. It will close its stream when it does",
                       STOP_TIMEOUT_S);
        }
        shm_sleep(NAP_NS);
    }
    return true;
}

void sampling_stop(struct recorder *recorder)
{
    const struct session *session = recorder->session;
    struct shm_sampler *shared = shared_in(session);

    shared->must_stop = true;
    shm_wake_sampler(shared);
    /* One that was killed has left its stream open, and another closes it. */
    if (wait_for_end(session) && shared->starts && reap(recorder) && !session->damage) {
        writer_follow_folder(recorder->writer, true);
        start(recorder);
        wait_for_end(session);
    }
    shared->has_failed = false;
}

void sampling_wait_for_exit(void)
{
    if (child.pid)
        TEMP_FAILURE_RETRY(waitpid(child.pid, NULL, 0));
}
