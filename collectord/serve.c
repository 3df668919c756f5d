#include "collectord/serve.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <systemd/sd-daemon.h>

#include "collectord/control.h"
#include "collectord/sampling.h"
#include "collectord/say.h"
#include "collectord/triggers.h"
#include "shm-layout/clock.h"
#include "shm-layout/table.h"

/* Gives records that are under way time to land, so that few are late. */
#define LAG_NS 1000000ull
#define MAX_SURVEY_INTERVAL_NS 500000000ull
#define HEARTBEAT_NS 1000000000ull
#define IDLE_HEARTBEAT_NS 10000000000ull
#define NAP_NS 500000ull
#define RETRY_NS 100000000ull
#define REMOVED "the segment has been removed from " SHM_DIRECTORY " (by logind's RemoveIPC?)"

enum { FAREWELL_NAPS = 400, SILENT_NAPS = 100, LINGERING_SILENT_NAPS = 1000 };

static volatile sig_atomic_t stop_asked, reload_asked;
static struct shm_header *volatile sleeping_on;

struct server {
    struct recorder *recorder;
    struct session *session;
    bool for_run;
    bool tables_were_full, lacked_mirrors, segment_was_removed;
    uint64_t watchdog_ns;
    uint64_t flush_at, survey_at, wrote_at, watchdog_at;
    uint64_t sequence_seen;
};

static void on_signal(int number)
{
    struct shm_header *header = sleeping_on;

    if (number == SIGHUP)
        reload_asked = 1;
    else
        stop_asked = 1;
    /* In case the signal came just before the sleep. */
    if (header)
        atomic_fetch_or(&header->doorbell, SHM_CHIME_FLUSH);
}

void serve_catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal};
    sigset_t none;

    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Batch systems warn every process of a job with these. */
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void reload(struct recorder *recorder, const char *path)
{
    static struct config config;
    char error[TRACE_ERROR_SIZE];

    reload_asked = 0;
    sd_notify(0, "RELOADING=1");
    if (config_load(&config, path, say_text, error)) {
        control_reload(recorder, &config);
        config_free(&config);
        say("reloaded the filters; other settings need a restart");
    } else {
        say("%s; the filters stay as they were", error);
    }
    sd_notify(0, "READY=1");
}

/* A full table can be emptied only while no program holds ids from it. */
static void tend_tables(struct server *server)
{
    struct shm_segment *segment = &server->session->segment;
    struct recorder *recorder = server->recorder;
    uint64_t overflows = segment->names.counts->overflows + segment->kinds.counts->overflows;
    char text[200];

    if (segment->names.counts->overflows && !server->tables_were_full) {
        snprintf(text, sizeof text,
                 "the table of names is full (%u names or %s of text): new ones are recorded as "
                 "\"(too many names)\"",
                 segment->names.capacity, units_size(segment->names.text_size).text);
        recorder_notice(recorder, text);
        server->tables_were_full = true;
    }
    if (!server->lacked_mirrors && atomic_load(&segment->header->lacked_mirrors)) {
        recorder_notice(recorder, "too many programs were started before the collector: some keep "
                                  "the filters that they found, whatever `corering ctl` changes");
        server->lacked_mirrors = true;
    }
    bool crowded = shm_table_count(&segment->names) > segment->names.capacity / 2 ||
                   segment->names.counts->text_bytes > segment->names.text_size / 2 ||
                   segment->header->mirrors_used > segment->mirror_capacity / 2;
    if ((!overflows && !crowded) || !session_shut_out(server->session, SHM_LOCK_ATTACHED))
        return;
    if (session_shut_out(server->session, SHM_LOCK_GUEST) && recorder_survey(recorder, 0) &&
        recorder->roster.count == 0) {
        shm_tables_reset(segment);
        describer_forget(&recorder->describer);
        naming_free(&recorder->naming);
        windows_forget_shapes(&recorder->windows);
        recorder->stream.needs_key = true;
        server->tables_were_full = false;
    }
    session_let_in(server->session, SHM_LOCK_GUEST);
    session_let_in(server->session, SHM_LOCK_ATTACHED);
}

static void notice_removals(struct server *server)
{
    if (server->segment_was_removed || !session_is_removed(server->session))
        return;
    server->segment_was_removed = true;
    recorder_notice(server->recorder,
                    session_keep_name(server->session)
                        ? REMOVED "; a link has taken its place, and tracing goes on"
                        : REMOVED ": programs that start from now on are not in this trace");
}

/* Whoever reads the job's stderr would otherwise wait for us. */
static void linger(struct server *server)
{
    if (atomic_load(&server->session->segment.header->lingering))
        return;
    recorder_survey(server->recorder, 0);
    say("the command has left programs running; their events will be added until they end");
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(null, STDERR_FILENO);
    close(null);
    atomic_store(&server->session->segment.header->lingering, 1);
}

/* A batch system signals the collector together with the job, whose last events are still to come.
 */
static bool job_is_over(struct server *server)
{
    if (!session_shut_out(server->session, SHM_LOCK_LEASE))
        return false;
    /* Programs killed along with the command take a moment to go. And one that has outlived it is
     * not attached while it execs, so after that a moment's silence is not enough. */
    bool outlived = atomic_load(&server->session->segment.header->lingering);
    const int silent_naps = outlived ? LINGERING_SILENT_NAPS : SILENT_NAPS;
    for (int naps = outlived ? 0 : FAREWELL_NAPS, silent = 0;; shm_sleep(NAP_NS)) {
        if (shm_is_locked_by_others(server->session->fd, SHM_LOCK_ATTACHED) ||
            sampling_holds_job(server->session)) {
            outlived = true;
            silent = 0;
            if (naps-- == 0)
                break;
        } else if ((!outlived || ++silent > silent_naps) &&
                   session_shut_out(server->session, SHM_LOCK_ATTACHED)) {
            return true;
        }
        recorder_drain(server->recorder, LAG_NS);
    }
    if (stop_asked)
        return true;
    linger(server);
    session_let_in(server->session, SHM_LOCK_LEASE);
    return false;
}

/* Returns false when it is time to stop. */
static bool work(struct server *server, uint32_t chimes, uint64_t now)
{
    struct recorder *recorder = server->recorder;
    uint64_t flush_interval = recorder->config->output.flush_interval_ns;
    bool flush = chimes & SHM_CHIME_FLUSH, due = flush || now >= server->flush_at;

    if (chimes & SHM_CHIME_CODE)
        recorder_name_code(recorder);
    if (chimes & SHM_CHIME_SAMPLER)
        sampling_tend(recorder);
    chimes &= ~(SHM_CHIME_CODE | SHM_CHIME_SAMPLER);
    control_serve(recorder);
    if (due || roster_has_new_exits(&recorder->roster))
        recorder_survey(recorder, flush ? 0 : LAG_NS);
    else if (chimes || recorder->stream.error || drain_is_filled_to(&recorder->drain, 4))
        recorder_drain(recorder, LAG_NS);
    if (due)
        server->flush_at = now + flush_interval;

    /* A live reader shows samples only as far as this stream has come. */
    bool is_watched = recorder->roster.living_processes || sampling_is_busy(server->session);
    /* With a long flush_interval, heartbeats must not flush in its place. */
    uint64_t silence = is_watched ? HEARTBEAT_NS : IDLE_HEARTBEAT_NS;
    if (due && recorder->stream.next.sequence == server->sequence_seen &&
        now - server->wrote_at + flush_interval / 2 >= silence)
        recorder_heartbeat(recorder, LAG_NS);
    if (recorder->stream.next.sequence != server->sequence_seen)
        server->wrote_at = now;
    server->sequence_seen = recorder->stream.next.sequence;

    /* The rest goes with the last flush before its time, which spares it a wake-up of its own. */
    if (!flush && now + (due ? flush_interval : 0) < server->survey_at)
        return !server->session->damage;
    server->survey_at = now + MAX_SURVEY_INTERVAL_NS;
    if (!session_check(server->session))
        return false;
    /* So that after a burst, programs still find out soon if this collector is killed. */
    session_call_in(server->session);
    notice_removals(server);
    writer_tend(recorder->writer);
    sampling_tend(recorder);
    triggers_tend(recorder);
    tend_tables(server);
    naming_tend(&recorder->naming, recorder->roster.living_processes, now);
    return !server->for_run || !job_is_over(server);
}

static uint64_t time_to_sleep(struct server *server, uint64_t now)
{
    struct recorder *recorder = server->recorder;
    uint64_t wake_at = MIN(server->flush_at, server->survey_at);

    if (server->watchdog_ns) {
        if (now >= server->watchdog_at) {
            sd_notify(0, "WATCHDOG=1");
            server->watchdog_at = now + server->watchdog_ns / 3;
        }
        wake_at = MIN(wake_at, server->watchdog_at);
    }
    uint64_t sleep_ns = wake_at > now ? wake_at - now : 0;
    if (recorder->stream.error)
        return MIN(sleep_ns, RETRY_NS);
    if (drain_is_filled_to(&recorder->drain, 2))
        return 0;
    if (drain_wake_waiters(&recorder->drain, false) || drain_is_filled_to(&recorder->drain, 4))
        return MIN(sleep_ns, NAP_NS);
    return sleep_ns;
}

void serve(struct recorder *recorder, const char *config_path, bool for_run)
{
    struct server server = {.recorder = recorder, .session = recorder->session, .for_run = for_run};
    struct shm_header *header = recorder->session->segment.header;
    uint64_t watchdog_us = 0;

    if (sd_watchdog_enabled(0, &watchdog_us) > 0)
        server.watchdog_ns = watchdog_us * 1000;
    server.wrote_at = shm_read_ns(CLOCK_MONOTONIC);
    sleeping_on = header;
    for (;;) {
        uint32_t chimes = atomic_exchange(&header->doorbell, 0);

        atomic_store(&header->served_ticks, shm_ticks(&recorder->session->segment));
        if (reload_asked && !for_run)
            reload(recorder, config_path);
        if ((stop_asked && !for_run) || !work(&server, chimes, shm_read_ns(CLOCK_MONOTONIC)))
            break;
        uint64_t sleep_ns = time_to_sleep(&server, shm_read_ns(CLOCK_MONOTONIC));
        /* While nothing can be written, full rings would ring the bell without pause. */
        if (recorder->stream.error)
            shm_sleep(sleep_ns);
        else if (sleep_ns)
            shm_futex_wait(&header->doorbell, 0, sleep_ns);
        else if (!(chimes & SHM_CHIME_FILLING) && drain_is_filled_to(&recorder->drain, 2))
            shm_sleep(NAP_NS / 10);
    }
    sleeping_on = NULL;
    notice_removals(&server);
}
