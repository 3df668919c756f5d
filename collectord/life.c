#include "collectord/life.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "collectord/control.h"
#include "collectord/filters.h"
#include "collectord/geometry.h"
#include "collectord/say.h"
#include "collectord/serve.h"

enum { LEASE_WAIT_MS = 10000 };

/* Too big for the stack. */
static struct session session;

static void make_absolute(const char *path, char absolute[PATH_MAX])
{
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);

    if (!here || snprintf(absolute, PATH_MAX, "%s/%s", here, path) >= PATH_MAX)
        strcpy(absolute, path);
    free(here);
}

static void advise_on_losses(const struct recorder *recorder, uint64_t dropped)
{
    const struct shm_segment *segment = &session.segment;
    const struct config *config = recorder->config;
    uint32_t fullest = 0;

    if (dropped && atomic_load(&segment->threads[0].dropped))
        say("some events were dropped because over %u threads or %u processes were alive, or "
            "waiting to be written",
            segment->thread_capacity, segment->process_capacity);
    for (uint32_t i = 1; i < segment->geometry.core_count; i++)
        if (segment->rings[i].mask - recorder->drain.lanes[i].peak_fill + 1 <
            segment->rings[fullest].mask - recorder->drain.lanes[fullest].peak_fill + 1)
            fullest = i;
    say("the rings were full: raise %s (now %s for core %u)",
        config->rings.per_core_count ? "rings.size or rings.per_core" : "rings.size",
        units_size(segment->rings[fullest].mask + 1).text, fullest);
    if (dropped && config->rings.drop_when_full)
        say("to lose nothing, set rings.on_full (now drop) to wait");
    else if (dropped)
        say("events were dropped after a wait without progress: raise rings.wait_timeout (now %s)",
            units_duration((int64_t)config->rings.wait_timeout_ns).text);
}

static void sum_up(const struct recorder *recorder, const char *directory)
{
    const struct trace_totals *now = &recorder->status.totals, *then = &recorder->totals_at_start;
    uint64_t dropped = now->dropped - then->dropped + recorder->status.stranded;
    uint64_t waits = now->waits - then->waits;

    say("%" PRIu64 " events, %" PRIu64 " dropped, %" PRIu64 " waits (%s), %" PRIu64 " bytes in %s",
        now->events - then->events, dropped, waits,
        units_duration((int64_t)(now->wait_ns - then->wait_ns)).text, recorder->bytes_written,
        directory);
    if ((dropped || waits) && !recorder->status.stranded && !session.damage)
        advise_on_losses(recorder, dropped);
    if (session.segment.names.counts->overflows && !session.damage)
        say("%" PRIu64 " names did not fit in the table", session.segment.names.counts->overflows);
}

/* Closes the stream and frees the recorder. Returns whether the rings are in the file. */
static bool finish(struct recorder *recorder, const char *directory)
{
    char text[200];

    recorder_survey(recorder, 0);
    if (!session_check(&session)) {
        snprintf(text, sizeof text,
                 "the shared memory segment is damaged: %s. Events from here on are lost",
                 session.damage);
        recorder_notice(recorder, text);
    }
    bool drained = recorder_finish(recorder);
    sum_up(recorder, directory);
    if (!drained && !session.damage)
        say("the last events could not be written, and count as dropped. They stay in shared "
            "memory: make room, then run `corering recover -s %s`",
            session.name);
    recorder_free(recorder);
    return drained;
}

static bool recover_into(const struct config *config, const char *directory)
{
    struct recorder *recorder = recorder_open(&session, config, directory);

    if (!recorder)
        return false;
    recorder_start(recorder);
    return finish(recorder, directory);
}

static bool rings_hold_something(void)
{
    const struct shm_segment *segment = &session.segment;

    for (uint32_t i = 0; i < segment->ring_count; i++)
        if (segment->rings[i].ring->write_pos != segment->rings[i].ring->read_pos)
            return true;
    return false;
}

static void own_directory(char directory[PATH_MAX])
{
    memcpy(directory, session.segment.header->directory, PATH_MAX - 1);
    directory[PATH_MAX - 1] = '\0';
}

static bool belongs_in(const char *directory)
{
    char own[PATH_MAX];

    own_directory(own);
    /* Or its first collector was killed before it wrote anything. */
    return resume_is_of_segment(directory, session.segment.id) ||
           (strcmp(own, directory) == 0 && atomic_load(&session.segment.header->released) == 0);
}

static bool shut_everyone_out(void)
{
    if (session_shut_out(&session, SHM_LOCK_LEASE) && session_shut_out(&session, SHM_LOCK_ATTACHED))
        return true;
    session_let_in(&session, SHM_LOCK_LEASE);
    return false;
}

/* An earlier job's last events must be neither lost nor mixed into another trace. */
static bool save_leftovers(const struct config *config, const char *directory, bool alone)
{
    char home[PATH_MAX + 32];
    struct config lenient = *config;

    lenient.output.keep_size = 0;
    own_directory(home);
    if (!belongs_in(home)) {
        if (!alone || !rings_hold_something())
            return true;
        snprintf(home, sizeof home, "%s.recovered-%016" PRIx64, directory, session.segment.id);
    }
    say("moving what an earlier collector left in the rings into %s", home);
    return recover_into(&lenient, home) || session.damage;
}

/* Afterwards the session has either no segment, or one to go on with. */
static enum session_hold deal_with_old_segment(const struct config *config, const char *directory)
{
    bool continues = belongs_in(directory);
    bool suits = geometry_suits(config, &session.segment.geometry);

    if (continues && suits)
        return SESSION_HELD;
    bool alone = shut_everyone_out();
    if (!continues ? !save_leftovers(config, directory, alone)
                   : alone && !recover_into(config, directory))
        return SESSION_FAILED;
    if (!alone && !session.damage) {
        if (!suits)
            say("programs are attached, so the rings keep their present sizes and clock");
        return SESSION_HELD;
    }
    session_retire(&session);
    session_release(&session);
    return session_hold(&session, config->session);
}

static int refuse(enum session_hold hold, bool quietly)
{
    if (hold == SESSION_TAKEN && quietly)
        return EXIT_SESSION_TAKEN;
    if (hold == SESSION_TAKEN)
        say("another collectord holds session \"%s\"", session.name);
    return EXIT_FAILURE;
}

static struct recorder *start(const struct config *config, const char *directory)
{
    bool is_new = !session.segment.header;

    if (is_new && !session_create(&session, config, directory)) {
        session_retire(&session);
        return NULL;
    }
    struct recorder *recorder = recorder_open(&session, config, directory);
    if (!recorder) {
        if (is_new)
            session_retire(&session);
        return NULL;
    }
    session_configure(&session, config, directory);
    recorder_start(recorder);
    if (filters_differ(&session.segment, config))
        control_reload(recorder, config);
    return recorder;
}

static void announce(const char *directory, int run_fd)
{
    if (run_fd < 0) {
        say("ready: session \"%s\", writing to %s", session.name, directory);
        sd_notify(0, "READY=1");
        return;
    }
    /* It hangs up once it holds its lease. */
    if (write(run_fd, "", 1) == 1)
        poll(&(struct pollfd){.fd = run_fd, .events = POLLIN}, 1, LEASE_WAIT_MS);
    close(run_fd);
}

static int leave(bool drained, bool alone)
{
    bool damaged = session.damage;

    if (damaged || (drained && alone))
        session_retire(&session);
    else if (drained)
        say("programs are still attached: their events wait in shared memory for the next "
            "collectord, or for `corering recover -s %s`",
            session.name);
    session_release(&session);
    return drained && !damaged ? EXIT_SUCCESS : EXIT_FAILURE;
}

int life_collect(const struct config *config, const char *config_path, int run_fd)
{
    char directory[PATH_MAX];

    serve_catch_signals();
    make_absolute(config->output.directory, directory);
    session.impatient = run_fd >= 0;
    enum session_hold hold = session_hold(&session, config->session);
    if (hold == SESSION_HELD && session.segment.header)
        hold = deal_with_old_segment(config, directory);
    if (hold != SESSION_HELD)
        return refuse(hold, run_fd >= 0);

    struct recorder *recorder = start(config, directory);
    if (!recorder)
        return EXIT_FAILURE;
    announce(config->output.directory, run_fd);
    serve(recorder, config_path, run_fd >= 0);
    sd_notify(0, "STOPPING=1");
    bool alone = session_shut_out(&session, SHM_LOCK_ATTACHED);
    return leave(finish(recorder, config->output.directory), alone);
}

int life_recover(const struct config *config, const char *directory)
{
    char own[PATH_MAX];

    serve_catch_signals();
    enum session_hold hold = session_hold(&session, config->session);
    if (hold != SESSION_HELD)
        return refuse(hold, false);
    if (!session.segment.header) {
        say("session \"%s\" has nothing to recover", session.name);
        return leave(true, true);
    }
    own_directory(own);
    bool alone = session_shut_out(&session, SHM_LOCK_ATTACHED);
    return leave(recover_into(config, directory ? directory : own), alone);
}
