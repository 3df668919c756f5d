#include "collectord/life.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "collectord/control.h"
#include "collectord/sampling.h"
#include "collectord/say.h"
#include "collectord/segment/filters.h"
#include "collectord/segment/geometry.h"
#include "collectord/serve.h"
#include "collectord/summary.h"
#include "collectord/triggers.h"
#include "shm-layout/alarm.h"

/* In steps, so that a suspension uses up only one. */
enum { LEASE_WAIT_STEPS = 40, LEASE_STEP_MS = 250 };

/* Too big for the stack. */
static struct session session;

static void make_absolute(const char *path, char absolute[PATH_MAX])
{
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);

    if (!here || snprintf(absolute, PATH_MAX, "%s/%s", here, path) >= PATH_MAX)
        strcpy(absolute, path);
    free(here);
}

static int make_place(const char *directory)
{
    char error[TRACE_ERROR_SIZE];
    int place = place_make(directory, RECORDER_SUFFIX, error);

    if (place < 0)
        say("%s", error);
    return place;
}

/* Closes the stream and frees the recorder. Returns whether the rings are in the file. */
static bool finish(struct recorder *recorder, const char *directory)
{
    char text[200];

    recorder_survey(recorder, 0);
    sampling_stop(recorder);
    if (!session_check(&session)) {
        snprintf(text, sizeof text, "the segment is damaged: %s. Events from here on are lost",
                 session.damage);
        recorder_notice(recorder, text);
    }
    bool drained = recorder_finish(recorder);
    triggers_stop();
    summary_say(recorder, directory);
    if (!drained && !session.damage)
        say("the last events could not be written, and count as dropped. They stay in the "
            "segment: make room, then run `corering recover -s %s`, or free that memory with "
            "--discard",
            session.name);
    recorder_free(recorder);
    return drained;
}

static bool recover_into(const struct config *config, int place, const char *directory)
{
    struct recorder *recorder =
        place < 0 ? NULL : recorder_open(&session, config, place, directory);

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

static bool has_written(void)
{
    return atomic_load(&session.segment.header->released) != 0;
}

/* Returns `place` if it holds the segment's stream. Otherwise it closes it, and returns -1. */
static int if_own(int place)
{
    if (place < 0 || place_segment_id(place) == session.segment.id)
        return place;
    close(place);
    return -1;
}

/* The very folder comes first, since a copy of the trace may have taken its name. */
static int find_own_place(const char *guess)
{
    const uint64_t inode = session.segment.header->folder_inode;
    char own[PATH_MAX];

    own_directory(own);
    int place = if_own(place_open_renamed(own, inode));
    if (place < 0 && guess)
        place = if_own(place_open_renamed(guess, inode));
    if (place < 0)
        place = if_own(place_open(own));
    return place < 0 && !has_written() ? make_place(own) : place;
}

static int make_substitute(void)
{
    char own[PATH_MAX], directory[PATH_MAX] = "a new folder";

    own_directory(own);
    int place = place_make_substitute(own, RECORDER_SUFFIX, session.name);
    if (place < 0) {
        say("the trace is no longer in %s, and no other folder can be made: %s", own,
            strerror(errno));
        return -1;
    }
    place_directory(place, RECORDER_SUFFIX, directory);
    say("the trace is no longer in %s; its events from here on are in %s", own, directory);
    return place;
}

static int find_or_make_own_place(const char *guess)
{
    int place = find_own_place(guess);

    return place >= 0 ? place : make_substitute();
}

static bool shut_everyone_out(void)
{
    if (session_shut_out(&session, SHM_LOCK_LEASE) && session_shut_out(&session, SHM_LOCK_ATTACHED))
        return true;
    session_let_in(&session, SHM_LOCK_LEASE);
    return false;
}

/* An earlier job's last events must be neither lost nor mixed into another trace. */
static bool save_leftovers(const struct config *config, bool alone)
{
    char home[PATH_MAX];
    struct config lenient = *config;
    int place = has_written() ? find_own_place(NULL) : -1;

    lenient.output.keep_size = 0;
    if (place < 0 && (!alone || !rings_hold_something()))
        return true;
    if (place < 0 && (place = make_substitute()) < 0)
        return false;
    own_directory(home);
    place_directory(place, RECORDER_SUFFIX, home);
    say("moving what an earlier collector left in the rings into %s", home);
    return recover_into(&lenient, place, home) || session.damage;
}

/* The place where the old segment's stream goes on, if that is this collector's to write. */
static int place_to_continue(const char *directory, bool resumes)
{
    char own[PATH_MAX];

    if (resumes)
        return find_or_make_own_place(directory);
    own_directory(own);
    /* Its first collector was killed before it wrote anything. */
    if (!has_written() && strcmp(own, directory) == 0)
        return make_place(directory);
    return if_own(place_open(directory));
}

/* Afterwards the session has either no segment, or one to go on with. */
static enum session_hold deal_with_old_segment(const struct config *config, const char *directory,
                                               int place)
{
    bool suits = geometry_suits(config, &session.segment.geometry);

    if (place >= 0 && suits)
        return SESSION_HELD;
    bool alone = shut_everyone_out();
    if (place < 0 ? !save_leftovers(config, alone)
                  : alone && !recover_into(config, fcntl(place, F_DUPFD_CLOEXEC, 0), directory))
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
        say("another collector holds session \"%s\"", session.name);
    return EXIT_FAILURE;
}

static struct recorder *start(const struct config *config, const char *directory, int place)
{
    bool is_new = !session.segment.header;

    if (is_new && !session_create(&session, config, directory)) {
        session_retire(&session);
        return NULL;
    }
    if (place < 0)
        place = make_place(directory);
    struct recorder *recorder =
        place < 0 ? NULL : recorder_open(&session, config, place, directory);
    if (!recorder) {
        if (is_new)
            session_retire(&session);
        return NULL;
    }
    session_configure(&session, config, recorder->stream.directory);
    recorder_start(recorder);
    if (filters_differ(&session.segment, config))
        control_reload(recorder, config);
    return recorder;
}

static void announce(const char *directory, int run_fd)
{
    if (run_fd < 0) {
        /* [alarm] Pairs with await_collector() in libproducer/attachment.c. */
        shm_alarm_ring();
        say("ready: session \"%s\", writing to %s", session.name, directory);
        sd_notify(0, "READY=1");
        return;
    }
    /* It hangs up once it holds its lease. */
    if (write(run_fd, "", 1) == 1)
        for (int step = 0; step < LEASE_WAIT_STEPS; step++)
            if (poll(&(struct pollfd){.fd = run_fd, .events = POLLIN}, 1, LEASE_STEP_MS) != 0)
                break;
    close(run_fd);
}

static int leave(bool drained, bool alone)
{
    bool damaged = session.damage;
    /* No later collector could find it, so programs must not wait for one. */
    bool is_lost = drained && !alone && session_is_removed(&session);

    if (is_lost)
        say("programs are still attached to the removed segment: they go on untraced, until "
            "another collector starts");
    if (session.segment.header) {
        atomic_store(&session.segment.header->served_ticks, 0);
        session_call_in(&session);
    }
    if (damaged || is_lost || (drained && alone))
        session_retire(&session);
    else if (drained)
        say("programs are still attached: their events wait in the segment for the next "
            "collector, or for `corering recover -s %s`",
            session.name);
    session_release(&session);
    return drained && !damaged ? EXIT_SUCCESS : EXIT_FAILURE;
}

int life_collect(const struct config *config, const char *config_path, int run_fd, bool resumes)
{
    char directory[PATH_MAX];
    int place = -1;

    serve_catch_signals();
    make_absolute(config->output.directory, directory);
    session.impatient = run_fd >= 0;
    enum session_hold hold = session_hold(&session, config->session);
    if (hold == SESSION_HELD && session.segment.header) {
        place = place_to_continue(directory, resumes);
        hold = deal_with_old_segment(config, directory, place);
    }
    /* The path may be another job's by now. */
    if (hold == SESSION_HELD && resumes && place < 0)
        hold = SESSION_FAILED;
    if (hold != SESSION_HELD)
        return refuse(hold, run_fd >= 0);

    struct recorder *recorder = start(config, directory, place);
    if (!recorder)
        return EXIT_FAILURE;
    /* The sampler of an earlier collector has that one's settings, and maybe another folder. */
    if (!resumes)
        sampling_stop(recorder);
    sampling_tend(recorder);
    triggers_tend(recorder);
    announce(config->output.directory, run_fd);
    serve(recorder, config_path, run_fd >= 0);
    sd_notify(0, "STOPPING=1");
    bool alone = session_shut_out(&session, SHM_LOCK_ATTACHED);
    return leave(finish(recorder, config->output.directory), alone);
}

/* Another run of the same session may have left its trace there. */
static int open_elsewhere(const char *directory)
{
    int place = if_own(place_open(directory));

    if (place >= 0 || (place = make_place(directory)) < 0 || !has_written() ||
        !place_segment_id(place))
        return place;
    close(place);
    say("%s holds the trace of another run: give a new folder, or none", directory);
    return -1;
}

int life_recover(const struct config *config, bool elsewhere)
{
    char directory[PATH_MAX];

    serve_catch_signals();
    enum session_hold hold = session_hold(&session, config->session);
    if (hold != SESSION_HELD)
        return refuse(hold, false);
    if (!session.segment.header) {
        say("session \"%s\" has nothing to recover", session.name);
        return leave(true, true);
    }
    make_absolute(config->output.directory, directory);
    int place = elsewhere ? open_elsewhere(directory) : find_or_make_own_place(directory);
    if (place < 0)
        return EXIT_FAILURE;
    bool alone = session_shut_out(&session, SHM_LOCK_ATTACHED);
    return leave(recover_into(config, place, directory), alone);
}
