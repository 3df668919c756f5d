/* Keeps a recorder off its disk's reserve, and with its folder when that is moved or deleted. */
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

#include "collectord/drain/recorder.h"
#include "collectord/say.h"
#include "libtrace/write/place.h"
#include "shm-layout/clock.h"

#define MIN_CHUNK_EVENTS 64
/* Near the reserve chunks get smaller, so that those under way do not reach into it. */
#define HEADROOM_PER_EVENT 128
#define LEAST_HEADROOM (32 << 10)
#define LONGEST_WARNING_S 3600
#define MOST_RESCUED_WHOLE (64 << 20)
/* A file that appeared while `rm -r` is at work would make it fail. */
#define REMOVAL_PATIENCE_NS 300000000ull

static bool is_for_lack_of_room(int error)
{
    return error == SHM_AT_RESERVE || error == ENOSPC || error == EDQUOT;
}

/* Room will not come within any wait that a program should bear. */
static void spare_programs_the_wait(struct recorder *recorder, bool spare)
{
    struct shm_segment *segment = &recorder->session->segment;

    segment->header->settings.drop_when_full = spare || recorder->config->rings.drop_when_full;
    for (uint32_t i = 0; spare && i < segment->ring_count; i++) {
        atomic_fetch_add(&segment->rings[i].ring->wake_count, 1);
        shm_futex_wake(&segment->rings[i].ring->wake_count, INT_MAX);
    }
}

void recorder_set_write_error(struct recorder *recorder, int error)
{
    const int before = recorder->write_error;

    error = error ?: recorder->rescue_error ?: recorder->is_at_reserve ? SHM_AT_RESERVE : 0;
    if (error == before)
        return;
    if (is_for_lack_of_room(error) != is_for_lack_of_room(before))
        spare_programs_the_wait(recorder, is_for_lack_of_room(error));
    recorder->write_error = error;
    atomic_store(&recorder->session->segment.header->write_error, error);
    if (error && error != SHM_AT_RESERVE)
        say("cannot write to %s: %s. Trying again; events that do not fit in the rings meanwhile "
            "are dropped and counted",
            recorder->store.directory, strerror(error));
    else if (!error && before != SHM_AT_RESERVE)
        say("writing to %s again", recorder->store.directory);
}

/* ---- The reserve ---- */

static uint64_t stream_size(const struct recorder *recorder)
{
    return recorder->store.kept + recorder->store.end;
}

/* What the finished files may take, or UINT64_MAX for all. */
static uint64_t room_for_old_files(const struct recorder *recorder)
{
    const uint64_t keep_size = recorder->config->output.keep_size;

    return keep_size ? keep_size - recorder->rotate_size : UINT64_MAX;
}

void recorder_retain(struct recorder *recorder)
{
    if (recorder->config->output.keep_size)
        store_retain(&recorder->store, room_for_old_files(recorder));
}

static const char *advice(const struct recorder *recorder)
{
    return recorder->config->output.keep_size
               ? "Make room, or lower output.keep_size or output.keep_free"
               : "Make room, set output.keep_size to keep only the newest events, or lower "
                 "output.keep_free";
}

/* A short job is not warned of an end that it is unlikely to reach. */
static void warn_of_reserve(struct recorder *recorder, uint64_t now)
{
    const struct space *space = &recorder->space;
    const uint64_t keep_size = recorder->config->output.keep_size;
    const uint64_t seconds_run = (now - recorder->started_ns) / 1000000000;
    char text[400];

    if (recorder->has_warned || space->seconds_left > LONGEST_WARNING_S ||
        (space->seconds_left >= 4 * seconds_run &&
         space->headroom > recorder->first_headroom - recorder->first_headroom / 5) ||
        (keep_size && stream_size(recorder) + space->headroom > keep_size + LEAST_HEADROOM))
        return;
    snprintf(text, sizeof text,
             "at this rate recording will stop in about %s, when only the reserve of %s is left of "
             "%s. %s",
             units_duration((int64_t)MAX(space->seconds_left, 1) * 1000000000).text,
             units_size(space->reserve).text, space->limit, advice(recorder));
    recorder_notice(recorder, text);
    recorder->has_warned = true;
}

static void set_at_reserve(struct recorder *recorder, bool is_at_reserve)
{
    char text[400] = "there is room again: recording goes on";

    if (is_at_reserve)
        snprintf(text, sizeof text,
                 "recording has stopped, to leave a reserve of %s of %s. Events that do not fit in "
                 "the rings are dropped and counted until there is room. %s",
                 units_size(recorder->space.reserve).text, recorder->space.limit, advice(recorder));
    recorder->is_at_reserve = is_at_reserve;
    if (!recorder->write_error || recorder->write_error == SHM_AT_RESERVE)
        recorder_set_write_error(recorder, 0);
    if (is_at_reserve) {
        recorder_notice_at_once(recorder, text);
    } else {
        recorder_notice(recorder, text);
        recorder->has_warned = false;
    }
}

static void look_at_space(struct recorder *recorder, uint64_t now)
{
    struct space *space = &recorder->space;
    const uint64_t room = room_for_old_files(recorder);

    space_look(space, recorder->store.fd, now);
    /* These would go at the next rotation, which the reserve would never let come. */
    if (space->headroom < LEAST_HEADROOM && !recorder->is_at_reserve && recorder->store.kept &&
        stream_size(recorder) > room) {
        store_retain(&recorder->store, room - MIN(room, recorder->store.end));
        space_look(space, recorder->store.fd, now);
    }
    recorder->first_headroom = MAX(recorder->first_headroom, space->headroom);

    /* It takes more to resume, or every little change would start and stop it. */
    int64_t needed = recorder->is_at_reserve
                         ? 2 * LEAST_HEADROOM + (int64_t)MIN(space->reserve / 16, 64u << 20)
                         : LEAST_HEADROOM;
    if ((space->headroom < needed) != recorder->is_at_reserve)
        set_at_reserve(recorder, !recorder->is_at_reserve);
    else if (!recorder->is_at_reserve)
        warn_of_reserve(recorder, now);
}

bool recorder_has_room(struct recorder *recorder)
{
    const uint64_t now = shm_read_ns(CLOCK_MONOTONIC);

    if (space_look_is_due(&recorder->space, now))
        look_at_space(recorder, now);
    uint64_t events = MIN(recorder->rotate_size / 32,
                          (uint64_t)MAX(recorder->space.headroom, 0) / HEADROOM_PER_EVENT);
    recorder->gather.max_events = MAX(MIN(events, FORMAT_MAX_EVENTS), MIN_CHUNK_EVENTS);
    return !recorder->rescue_error && (!recorder->is_at_reserve || recorder->may_overdraw);
}

bool recorder_has_inode(struct recorder *recorder)
{
    bool has_one =
        recorder->space.has_spare_inodes || stream_size(recorder) > room_for_old_files(recorder);

    if (!has_one && !recorder->lacked_inodes)
        recorder_notice(recorder, "few more files may be made on this disk, so the present one "
                                  "grows past output.rotate_size");
    recorder->lacked_inodes |= !has_one;
    return has_one;
}

/* ---- The folder ---- */

void recorder_publish_place(struct recorder *recorder)
{
    struct shm_header *header = recorder->session->segment.header;

    header->folder_inode = place_inode(recorder->store.place);
    strcpy(header->directory, recorder->store.directory);
}

static void follow_move(struct recorder *recorder)
{
    char directory[PATH_MAX];

    if (!place_directory(recorder->store.place, directory) ||
        strcmp(directory, recorder->store.directory) == 0)
        return;
    strcpy(recorder->store.directory, directory);
    recorder_publish_place(recorder);
    say("the trace has been moved; recording goes on in %s", directory);
}

static void rescue(struct recorder *recorder)
{
    struct store *store = &recorder->store;
    const uint64_t whole_up_to = MIN(MAX(recorder->space.headroom, 0) / 4, MOST_RESCUED_WHOLE);
    char text[PATH_MAX + 100];

    if (!recorder_settle(recorder, 0)) {
        store_shed(store);
        return;
    }
    recorder->rescue_error =
        store_rescue(store, recorder->session->name, whole_up_to, &recorder->next.key_offset);
    recorder_set_write_error(recorder, 0);
    if (recorder->rescue_error)
        return;
    recorder->removed_at_ns = recorder->space.look_at_ns = 0;
    if (store->end == 0) {
        recorder_write_key(recorder);
        recorder_settle(recorder, 0);
    }
    recorder_publish_place(recorder);
    snprintf(text, sizeof text, "the file being written was deleted; recording goes on in %s",
             store->directory);
    recorder_notice(recorder, text);
}

bool recorder_follow_folder(struct recorder *recorder, bool at_once)
{
    const uint64_t now = shm_read_ns(CLOCK_MONOTONIC), released = recorder->next.released;
    const uint64_t written = released == recorder->sealed
                                 ? recorder->store.end
                                 : recorder->jobs[released % WRITER_DEPTH].write.offset;

    follow_move(recorder);
    if (!store_is_removed(&recorder->store, written))
        return true;
    if (store_folder_has_changed(&recorder->store) || !recorder->removed_at_ns)
        recorder->removed_at_ns = now;
    if (at_once || now - recorder->removed_at_ns >= REMOVAL_PATIENCE_NS)
        rescue(recorder);
    return !recorder->removed_at_ns;
}
